/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is particular to the efa provider: its names, codes and old faults. */
#ifndef PMIX_FAB_EFA_H
#define PMIX_FAB_EFA_H

#include <stdbool.h>

#include "fabric/device.h"
#include "fabric/library.h"

#define EFA_NAME_BYTES 32

bool is_efa(const struct fi_info *info);

/* A name as GID, QPN and QKEY, to be freed. */
char *efa_describe_name(const void *bytes);

/* What an error's prov_errno says of the peer, or NULL. */
const char *efa_describe_error(int code);

/* Before libfabric starts: have efa set up no device but the one in use. */
void efa_confine(const struct devices *devices, const char *domain);

/* Why efa offers nothing, if another device is the cause. To be freed. */
char *efa_explain_absence(const struct devices *devices);

/* Call it before fi_enable(). */
void efa_prepare(struct fid_ep *ep);

/* Whether an endpoint can still be closed after fi_enable() has failed. */
bool efa_survives_failed_enable(void);

/*
 * 1.17 makes a 16 MB file in /dev/shm even when told not to use it, and only
 * fi_close() would remove it.
 */
void efa_unlink_shared_memory(const void *bytes);

#endif
