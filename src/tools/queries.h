/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A tool's queries: the namespaces, and a job's table of processes. */
#ifndef PMIX_FAB_TOOLS_QUERIES_H
#define PMIX_FAB_TOOLS_QUERIES_H

#include <pmix_server.h>

#include "rpc/rpc.h"

/* `own` is the namespace that is meant if a query names none. */
pmix_status_t questions_ask(struct rpc *rpc, const char *own,
			    const pmix_query_t *queries, size_t count,
			    pmix_info_cbfunc_t done, void *arg);

#endif
