/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/server.h"

#include "host/infos.h"

#define BACKLOG_MAX ((size_t) 256 << 20)

static struct server *upcall_server;

void server_take_upcalls(struct server *server)
{
	upcall_server = server;
}

struct server *server_of_upcalls(void)
{
	return upcall_server;
}

struct rank *server_rank(const struct server *server, const pmix_proc_t *proc)
{
	if (!proc || strcmp(proc->nspace, server->node->job->nspace) != 0)
		return NULL;
	return node_rank(server->node, proc->rank);
}

bool server_is_flooded(const struct server *server)
{
	return server->node->links &&
	       links_backlog(server->node->links) > BACKLOG_MAX;
}

bool server_check(const struct server *server, pmix_status_t status,
		  const char *what)
{
	char *text;

	if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED)
		return true;
	text = mem_printf(
		"OpenPMIx could not %s: %s; set PMIxDebug=1 and see slurmd's log",
		what, PMIx_Error_string(status));
	server->node->ops->failure(server->node->arg, FAILURE_NODE, NULL, 0,
				   text);
	free(text);
	return false;
}

static void ignore_status(pmix_status_t status, void *arg)
{
}

void server_deregister(const struct server *server, const struct rank *rank)
{
	pmix_proc_t proc = proc_of(server->node->job->nspace, rank->rank);

	PMIx_server_deregister_client(&proc, ignore_status, NULL);
}

void server_set_local_count(const char *nspace, uint32_t local_count)
{
	struct infos infos = { 0 }, *kept;

	infos_add_bool(&infos, PMIX_REGISTER_NODATA, true);
	kept = infos_keep(&infos);
	if (PMIx_server_register_nspace(nspace, (int) local_count, kept->items,
					kept->count, infos_release_after,
					kept) != PMIX_SUCCESS)
		infos_release(kept);
}
