/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Published names, and the lookups that wait for them. */
#ifndef PMIX_FAB_SESSION_NAME_STORE_H
#define PMIX_FAB_SESSION_NAME_STORE_H

#include "rpc/rpc.h"

/* For names and waiting lookups together, with their bookkeeping. */
#define NAME_STORE_BYTES_MAX ((size_t) 1024 << 20)

struct name_store;

/* Serves CALL_PUBLISH, CALL_LOOKUP, CALL_UNPUBLISH and CALL_FORGET. */
struct name_store *name_store_create(struct rpc *rpc);
void name_store_destroy(struct name_store *store);

void name_store_withdraw(struct name_store *store, const struct caller *caller);

void name_store_job_ended(struct name_store *store, const char *nspace);

#endif
