/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packing for a client, perhaps of another release. For this folder only. */
#ifndef PMIX_FAB_HOST_OPENPMIX_CODEC_H
#define PMIX_FAB_HOST_OPENPMIX_CODEC_H

#include "host/openpmix/private_api.h"

#include "host/openpmix/pairs.h"

struct codec {
	const pmix_bfrops_module_t *module;
	pmix_bfrop_buffer_type_t type;
};

struct codec codec_of(const pmix_peer_t *peer);
struct codec codec_native(void);
bool codec_equals(struct codec a, struct codec b);

/* For unpacking; it borrows the bytes. */
pmix_buffer_t codec_input(struct codec codec, const void *bytes, size_t len);
bool codec_take(struct codec codec, pmix_buffer_t *in, void *item,
		pmix_data_type_t type);

/* A count, and that many infos. Free them even after a failure. */
bool codec_take_directives(struct codec codec, pmix_buffer_t *in,
			   pmix_info_t **directives, size_t *count);
void codec_free_directives(pmix_info_t *directives, size_t count);

/* These add nothing and fail if that release lacks the type. */
bool codec_put(struct codec codec, struct writer *out, const void *item,
	       pmix_data_type_t type);
bool codec_put_many(struct codec codec, struct writer *out, const void *items,
		    size_t count, pmix_data_type_t type);
bool codec_put_pair(struct codec codec, struct writer *out,
		    const struct pair *pair);

/* Adds a client's packed keys and values to `pairs`. False if malformed. */
bool codec_take_pairs(struct codec codec, pmix_buffer_t *in,
		      struct writer *pairs);

/* NULL if there is none. Else set its `nprocs` back to `size` after use. */
pmix_namespace_t *namespace_without_ranks(const char *nspace,
					  pmix_rank_t *size);

#endif
