/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A debugger's daemons, which run beside a job's ranks as a step of their own.
 */
#ifndef PMIX_FAB_TOOLS_DAEMONS_H
#define PMIX_FAB_TOOLS_DAEMONS_H

#include <pmix_server.h>

#include "rpc/rpc.h"

/* `own` is the job that is meant if the directives name none. */
pmix_status_t daemons_spawn(struct rpc *rpc, const char *own,
			    const pmix_info_t *info, size_t count,
			    const pmix_app_t *app, pmix_spawn_cbfunc_t done,
			    void *arg);

#endif
