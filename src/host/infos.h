/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PMIx's types, through only those functions that all its releases have. */
#ifndef PMIX_FAB_HOST_INFOS_H
#define PMIX_FAB_HOST_INFOS_H

#include <pmix.h>

#include "proto/messages.h"
#include "util/blob.h"

/* A growing array. Starts zeroed. */
struct infos {
	pmix_info_t *items;
	size_t count, capacity;
};

/* Copies the value. */
void infos_add(struct infos *infos, const char *key, const void *value,
	       pmix_data_type_t type);
void infos_add_copy(struct infos *infos, const pmix_info_t *info);
void infos_add_u32(struct infos *infos, const char *key, uint32_t value);
void infos_add_rank(struct infos *infos, const char *key, pmix_rank_t rank);
void infos_add_bool(struct infos *infos, const char *key, bool value);
void infos_add_text(struct infos *infos, const char *key, const char *text);

/* What goes with PMIX_EVENT_JOB_END. */
void infos_add_job_end(struct infos *infos, const char *nspace, int exit_code);

/* These take over what they are given, which comes from malloc(). */
void infos_take_text(struct infos *infos, const char *key, char *text);
void infos_take_array(struct infos *infos, const char *key, void *items,
		      size_t count, pmix_data_type_t type);
void infos_take_infos(struct infos *infos, const char *key,
		      struct infos *inner);

void infos_free(struct infos *infos);

/* Moves them to the heap, for a callback to free with one of the next two. */
struct infos *infos_keep(struct infos *infos);
void infos_release(void *kept);
void infos_release_after(pmix_status_t status, void *kept);

bool info_is(const pmix_info_t *info, const char *key);

/* These look a key up in an array. NULL, false or `absent` if missing. */
const pmix_value_t *info_find(const pmix_info_t *info, size_t count,
			      const char *key);
const char *info_text(const pmix_info_t *info, size_t count, const char *key);
bool info_flag(const pmix_info_t *info, size_t count, const char *key);
int64_t info_number(const pmix_info_t *info, size_t count, const char *key,
		    int64_t absent);

/* PMIX_TIMEOUT in seconds, or 0. */
uint32_t info_timeout(const pmix_info_t *info, size_t count);

/* Whether all that are marked required are in `known`, which ends with NULL. */
bool info_is_supported(const pmix_info_t *info, size_t count,
		       const char *const *known);

pmix_proc_t proc_of(const char *nspace, pmix_rank_t rank);

pmix_status_t status_to_pmix(enum status status);

/* A byte string in OpenPMIx's encoding, which its other servers can read. */
pmix_status_t put_packed(struct writer *out, const void *items, size_t count,
			 pmix_data_type_t type);
pmix_status_t get_packed(struct reader *in, void *items, size_t count,
			 pmix_data_type_t type);

/* For unpacking; it borrows the bytes. */
pmix_data_buffer_t packed_buffer_of(char *bytes, size_t len);

#endif
