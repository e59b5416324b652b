/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's own life, and its clients': connect, finalise, abort, vanish. */
#include "host/host.h"

#include <string.h>

#include "host/answers.h"
#include "host/any_rank_reads.h"
#include "host/collective.h"
#include "host/debugger_hold.h"
#include "host/environment.h"
#include "host/heartbeat.h"
#include "host/locality.h"
#include "host/modex.h"
#include "host/notify.h"
#include "host/openpmix/clients.h"
#include "host/openpmix/embed.h"
#include "host/openpmix/openpmix.h"
#include "host/ping.h"
#include "host/programs.h"
#include "host/registry.h"
#include "host/server.h"
#include "host/values.h"
#include "io/listen.h"
#include "io/owner.h"
#include "io/user_listener.h"
#include "node/socket_task.h"
#include "util/log.h"

struct aborter {
	struct aborter *next;
	pmix_op_cbfunc_t done;
	void *arg;
};

enum openpmix_state {
	OPENPMIX_NOT_NEEDED,
	OPENPMIX_RUNS,
	OPENPMIX_FAILED,
};

struct host {
	enum openpmix_state state;
	const char *directory;
	int socket;
	/* NULL until a first connection has come. */
	struct user_listener *listener;
	struct clients *clients;
	struct aborter *aborters;
	void (*finished)(void *arg);
	void *finished_arg;
};

/* Looking takes longer than the rest of a connection, so only if need be. */
static pid_t find_program(const struct rank *rank, int fd)
{
	struct tcp_owner owner;

	if (!socket_task_has_children(rank->pid))
		return rank->pid;
	if (tcp_owner_of(fd, &owner))
		return 0;
	return socket_task_holder(rank->pid, owner.inode);
}

static bool is_descendant(const struct rank *rank, int fd)
{
	struct tcp_owner owner;

	return rank->connection_count && !tcp_owner_of(fd, &owner) &&
	       socket_task_holder(rank->program, owner.inode);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object,
				  pmix_info_t info[], size_t count,
				  pmix_op_cbfunc_t done, void *done_arg)
{
	struct server *server = server_of_upcalls();
	struct rank *rank = server_rank(server, proc);
	uint32_t connection = 0;
	int fd = rank ? clients_connected(server->host->clients, rank->rank,
					  &connection) :
			-1;

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	if (!rank->connection_count &&
	    values_forget_program(server->values, rank->rank))
		collectives_collect_next(server->collectives);
	programs_add(server->programs, connection, rank,
		     is_descendant(rank, fd));
	node_rank_joined(server->node, rank, find_program(rank, fd), false);
	return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object,
				  pmix_op_cbfunc_t done, void *done_arg)
{
	struct server *server = server_of_upcalls();
	struct rank *rank = server_rank(server, proc);

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	node_rank_parted(server->node, rank, true);
	return PMIX_OPERATION_SUCCEEDED;
}

/* The caller waits, so that its peers do not fail before the head has heard. */
static pmix_status_t on_abort(const pmix_proc_t *proc, void *object, int code,
			      const char text[], pmix_proc_t targets[],
			      size_t target_count, pmix_op_cbfunc_t done,
			      void *done_arg)
{
	struct server *server = server_of_upcalls();
	struct rank *rank = server_rank(server, proc);
	struct aborter *aborter;

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	aborter = mem_new(struct aborter);
	*aborter = (struct aborter){ server->host->aborters, done, done_arg };
	server->host->aborters = aborter;
	server->node->ops->failure(server->node->arg, FAILURE_ABORT, rank, code,
				   text ? text : "");
	return PMIX_SUCCESS;
}

void host_release_aborters(struct server *server)
{
	struct aborter *aborter;

	while ((aborter = server->host->aborters)) {
		server->host->aborters = aborter->next;
		aborter->done(PMIX_SUCCESS, aborter->arg);
		free(aborter);
	}
}

/* Without this upcall, OpenPMIx lets in a tool that brings its own name. */
static void on_tool(pmix_info_t *info, size_t count,
		    pmix_tool_connection_cbfunc_t done, void *done_arg)
{
	pmix_proc_t nobody = proc_of("", PMIX_RANK_UNDEF);

	done(PMIX_ERR_NOT_SUPPORTED, &nobody, done_arg);
}

static void on_client_registered(pmix_status_t status, void *arg)
{
	server_check(arg, status, "register a rank");
}

/* Returns NULL, or why not. */
static const char *start_openpmix(struct server *server)
{
	static pmix_server_module_t module = {
		.client_connected2 = on_connected,
		.client_finalized = on_finalized,
		.abort = on_abort,
		.tool_connected = on_tool,
	};
	/* OpenPMIx borrows it, and a copy would cost as much as loading it. */
	static pmix_topology_t borrowed = { .source = (char *) "hwloc" };
	const struct step *step = server->node->step;
	struct infos infos = { 0 };
	const char *problem;

	modex_install(&module);
	publish_install(&module);
	spawn_install(&module);
	notify_install(&module);
	query_install(&module);
	control_install(&module);
	heartbeat_install(&module);
	server_take_upcalls(server);
	environment_set_for_server();

	borrowed.topology = server->topology->loaded;
	infos_add_text(&infos, PMIX_SERVER_NSPACE, SERVER_NSPACE);
	infos_add_rank(&infos, PMIX_SERVER_RANK, 0);
	infos_add_text(&infos, PMIX_SERVER_TMPDIR, server->host->directory);
	infos_add_text(&infos, PMIX_SYSTEM_TMPDIR, step->tmp_base);
	infos_add_text(&infos, PMIX_HOSTNAME, node_name(server->node));
	infos_add_bool(&infos, PMIX_HOSTNAME_KEEP_FQDN, true);
	infos_add_bool(&infos, PMIX_SERVER_SHARE_TOPOLOGY,
		       step->settings.number[SETTING_SHARE_TOPOLOGY]);
	infos_add_bool(&infos, PMIX_TOPOLOGY2, false);
	infos.items[infos.count - 1].value =
		(pmix_value_t){ .type = PMIX_TOPO, .data.topo = &borrowed };

	problem = embed_start(server->node->base, &module, infos.items,
			      infos.count);
	infos.count--;
	infos_free(&infos);
	return problem;
}

static void register_job(struct server *server)
{
	const struct node *node = server->node;

	embed_take_any_credential();
	notify_start();
	server->host->clients = answers_start(server->answers);
	registry_start(server->registry);
	for (uint32_t i = 0; i < node->rank_count; i++) {
		pmix_proc_t proc =
			proc_of(node->job->nspace, node->ranks[i].rank);

		on_client_registered(PMIx_server_register_client(
					     &proc, node->step->uid,
					     node->step->gid, NULL,
					     on_client_registered, server),
				     server);
	}
}

static bool need_openpmix(struct server *server, bool task_waits)
{
	struct host *host = server->host;
	struct node *node = server->node;
	const char *problem;
	char *text;

	if (host->state != OPENPMIX_NOT_NEEDED)
		return host->state == OPENPMIX_RUNS;
	host->state = OPENPMIX_FAILED;
	log_debug("starting OpenPMIx");
	problem = topology_load(server->topology) ? start_openpmix(server) :
						    TOPOLOGY_UNREADABLE_TEXT;
	if (!problem) {
		host->state = OPENPMIX_RUNS;
		register_job(server);
		return true;
	}
	text = mem_printf(
		"OpenPMIx could not start its server in %s: %s; set PMIxDebug=1 and see slurmd's log",
		host->directory, problem);
	node->is_needed |= task_waits;
	node->ops->failure(node->arg, FAILURE_NODE, NULL, 0, text);
	free(text);
	return false;
}

bool host_need_openpmix(struct server *server)
{
	return need_openpmix(server, false);
}

static void on_accepted(void *arg, int fd, uint32_t inode)
{
	embed_take_connection(fd);
}

static void on_refused(void *arg, int64_t owner)
{
	const struct server *server = arg;

	node_refused(server->node, "PMIx", owner);
}

/*
 * If the start fails or crashes, the connection stays queued. So the task is
 * ended before it can take itself for a whole job.
 */
static void on_first_connection(evutil_socket_t fd, short events, void *arg)
{
	static const struct user_listener_ops ops = { on_accepted, on_refused };
	struct server *server = arg;

	if (need_openpmix(server, true))
		server->host->listener = user_listener_create(
			server->node->base, fd, &ops, server);
}

/* A rank that initialises later must still learn of these. */
static void on_event(void *arg, const struct envelope *call)
{
	if (host_need_openpmix(arg))
		notify_deliver(arg, call);
}

static void on_introduction(void *arg, const struct envelope *call)
{
	struct server *server = arg;

	if (host_need_openpmix(server))
		registry_introduce(server->registry, call->message);
}

static void on_job_ended(void *arg, const struct envelope *call)
{
	const struct msg_job_end *end = call->message;
	struct server *server = arg;

	if (end->notifies && host_need_openpmix(server))
		notify_job_end(server, end->nspace, end->exit_code);
	registry_job_ended(server->registry, end->nspace);
}

struct server *host_create(struct node *node, struct topology *topology,
			   const char *directory, int listener)
{
	struct server *server = mem_new(struct server);

	server->node = node;
	server->topology = topology;
	server->host = mem_new(struct host);
	server->host->socket = listener;
	server->host->directory = directory;
	server->answers = answers_create(server);
	server->collectives = collectives_create(server);
	server->heartbeats = heartbeats_create(server);
	server->holds = holds_create(node);
	server->locality = locality_create(server);
	server->modex = modex_create(server);
	server->programs = programs_create(node);
	server->registry = registry_create(server);
	server->groups = groups_create(server->registry);
	ping_attach(server);
	any_rank_attach(server);
	rpc_serve(node->rpc, CALL_EVENT, on_event, server);
	rpc_serve(node->rpc, CALL_INTRODUCE, on_introduction, server);
	rpc_serve(node->rpc, CALL_JOB_ENDED, on_job_ended, server);
	if (event_base_once(node->base, listener, EV_READ, on_first_connection,
			    server, NULL))
		mem_exhausted();
	return server;
}

void host_put_environment(struct server *server, const struct rank *rank,
			  struct writer *out)
{
	environment_put_for_rank(server, rank, tcp_port(server->host->socket),
				 out);
}

static void on_job_deregistered(pmix_status_t status, void *arg)
{
	const struct host *host = arg;

	host->finished(host->finished_arg);
}

void host_finish(struct server *server, void (*done)(void *arg), void *arg)
{
	const struct node *node = server->node;
	struct host *host = server->host;

	if (host->state != OPENPMIX_RUNS) {
		done(arg);
		return;
	}
	host->finished = done;
	host->finished_arg = arg;
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (node->ranks[i].state == RANK_INITIALIZED)
			server_deregister(server, &node->ranks[i]);
	clients_clean_up();
	PMIx_server_deregister_nspace(node->job->nspace, on_job_deregistered,
				      host);
}
