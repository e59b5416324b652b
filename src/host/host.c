/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's own life, and its clients': connect, finalise, abort, vanish. */
#include "host/host.h"

#include <string.h>

#include "conf/names.h"
#include "conf/own_openpmix.h"
#include "host/answers.h"
#include "host/any_rank.h"
#include "host/collective.h"
#include "host/description.h"
#include "host/heartbeat.h"
#include "host/modex.h"
#include "host/openpmix/guard.h"
#include "host/openpmix/openpmix.h"
#include "host/ping.h"
#include "host/registry.h"
#include "host/server.h"
#include "io/owner.h"
#include "node/lineage.h"
#include "proto/hook.h"
#include "util/log.h"
#include "util/text.h"

static struct aborter {
	struct aborter *next;
	pmix_op_cbfunc_t done;
	void *arg;
} * aborters;

/* From 6.1 on, OpenPMIx hangs up on a message of more than 32 MiB. */
#define MESSAGE_MIB_MAX "4096"

/* For OpenPMIx in the agent, unless PMIxEnv says otherwise. */
static const char *const server_variables[][2] = {
	/* Else it loads the user's parameters and components from ~/.pmix. */
	{ "HOME", "/nonexistent" },
	/* guard.c has the kernel vouch for a client. Old scripts ask for
	   native. */
	{ "PMIX_MCA_psec", "native,none" },
	/* Logs come to us. The component for that has no lasting name. */
	{ "PMIX_MCA_plog", "^stdfd,syslog,smtp" },
	/* Its own count paused time, and keep every request from us. */
	{ "PMIX_MCA_psensor", "^heartbeat,file" },
	/* That one is for a server within a step, such as mpirun's. */
	{ "PMIX_MCA_prm", "^slurm" },
	/* Else a client's death is kept from us for a second. */
	{ "PMIX_MCA_pmix_event_caching_window", "0" },
	{ "PMIX_MCA_ptl_base_max_msg_size", MESSAGE_MIB_MAX },
};

/* For OpenPMIx in the ranks, unless the job says otherwise. */
static const char *const client_variables[] = {
	("PMIX_MCA_psec=" CLIENT_SECURITY_MODULES),
	("PMIX_MCA_ptl_base_max_msg_size=" MESSAGE_MIB_MAX),
};

void host_prepare_environment(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(server_variables); i++)
		setenv(server_variables[i][0], server_variables[i][1], false);
	own_openpmix_use();
	/* What ranks share, we write ourselves. */
	setenv("PMIX_MCA_gds", "hash", true);
}

/* Looking takes longer than the rest of a connection, so only if need be. */
static pid_t find_program(const struct rank *rank, int fd)
{
	struct tcp_owner owner;

	if (!lineage_has_children(rank->pid))
		return rank->pid;
	if (tcp_owner_of(fd, &owner))
		return 0;
	return lineage_holder(rank->pid, owner.inode);
}

static bool is_heir(const struct rank *rank, int fd)
{
	struct tcp_owner owner;

	return rank->connection_count && !tcp_owner_of(fd, &owner) &&
	       lineage_holder(rank->program, owner.inode);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object,
				  pmix_info_t info[], size_t count,
				  pmix_op_cbfunc_t done, void *done_arg)
{
	struct rank *rank = server_rank(proc);
	uint32_t connection = 0;
	int fd = rank ? clients_connected(rank->rank, &connection) : -1;

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	if (!guard_has_vetted(fd)) {
		/* Some releases ignore what we return. */
		shutdown(fd, SHUT_RDWR);
		node_fail_caller(
			server.node,
			"this OpenPMIx takes connections past the check of their user, so none is let in: use one that calls accept()");
		return PMIX_ERR_NO_PERMISSIONS;
	}
	programs_add(server.programs, connection, rank, is_heir(rank, fd));
	node_rank_joined(server.node, rank, find_program(rank, fd), false);
	return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object,
				  pmix_op_cbfunc_t done, void *done_arg)
{
	struct rank *rank = server_rank(proc);

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	node_rank_parted(server.node, rank, true);
	return PMIX_OPERATION_SUCCEEDED;
}

/* The caller waits, so that its peers do not fail before the head has heard. */
static pmix_status_t on_abort(const pmix_proc_t *proc, void *object, int code,
			      const char text[], pmix_proc_t targets[],
			      size_t target_count, pmix_op_cbfunc_t done,
			      void *done_arg)
{
	struct rank *rank = server_rank(proc);
	struct aborter *aborter;

	if (!rank)
		return PMIX_ERR_NOT_FOUND;
	aborter = mem_new(struct aborter);
	*aborter = (struct aborter){ aborters, done, done_arg };
	aborters = aborter;
	server.node->ops->failure(server.node->arg, FAILURE_ABORT, rank, code,
				  text ? text : "");
	return PMIX_SUCCESS;
}

void host_release_aborters(void)
{
	struct aborter *aborter;

	while ((aborter = aborters)) {
		aborters = aborter->next;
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

struct event_base *host_start(const struct step *step, const char *directory,
			      const struct topology *topology)
{
	static pmix_server_module_t module = {
		.client_connected2 = on_connected,
		.client_finalized = on_finalized,
		.abort = on_abort,
		.tool_connected = on_tool,
	};
	/* OpenPMIx borrows it, and a copy would cost as much as loading it. */
	static pmix_topology_t borrowed = { .source = (char *) "hwloc" };
	struct infos infos = { 0 };
	pmix_status_t status;

	modex_install(&module);
	publish_install(&module);
	spawn_install(&module);
	notify_install(&module);
	query_install(&module);
	control_install(&module);
	heartbeat_install(&module);

	server.topology = topology;
	borrowed.topology = topology->loaded;
	infos_add_text(&infos, PMIX_SERVER_TMPDIR, directory);
	infos_add_text(&infos, PMIX_SYSTEM_TMPDIR, step->tmp_base);
	infos_add_text(&infos, PMIX_HOSTNAME, step->node_names[step->node]);
	infos_add_bool(&infos, PMIX_HOSTNAME_KEEP_FQDN, true);
	infos_add_bool(&infos, PMIX_SERVER_SHARE_TOPOLOGY,
		       step->settings.number[SETTING_SHARE_TOPOLOGY]);
	infos_add_bool(&infos, PMIX_TOPOLOGY2, false);
	infos.items[infos.count - 1].value =
		(pmix_value_t){ .type = PMIX_TOPO, .data.topo = &borrowed };

	status = PMIx_server_init(&module, infos.items, infos.count);
	infos.count--;
	infos_free(&infos);
	if (status == PMIX_SUCCESS)
		return openpmix_event_base();
	log_error(
		"OpenPMIx could not start its server in %s: %s; set PMIxDebug=1 and see slurmd's log",
		directory, PMIx_Error_string(status));
	return NULL;
}

/* NULL after failing the step. The caller frees it with free_variables(). */
static char **rank_variables(uint32_t rank)
{
	pmix_proc_t proc = proc_of(server.node->job->nspace, rank);
	char **env = NULL;

	server_check(PMIx_server_setup_fork(&proc, &env),
		     "set a rank's environment");
	return env;
}

static void free_variables(char **env)
{
	for (char **variable = env; variable && *variable; variable++)
		free(*variable);
	free(env);
}

static void put_store_variables(struct writer *out)
{
	char *directory = step_store_dir(server.node->step->client_dir);
	char *variable =
		mem_printf(STORE_VARIABLE "=%s", (char *) mem_check(directory));

	if (answers_are_shared()) {
		hook_put_variable(out, HOOK_SET, variable);
		/* enroot copies it to PMIX_MCA_gds, where a name must exist. */
		hook_put_variable(out, HOOK_SET, "PMIX_GDS_MODULE=^ds12");
	} else {
		hook_put_variable(out, HOOK_UNSET, STORE_VARIABLE);
	}
	/* Each store that a client has takes time to start. */
	hook_put_variable(out, HOOK_SET_IF_UNSET,
			  answers_are_shared() ?
				  "PMIX_MCA_gds=^ds12,shmem,shmem2" :
				  "PMIX_MCA_gds=hash");
	/* It reads where every rank is, which clients do not ask the server. */
	if (!description_is_full())
		hook_put_variable(out, HOOK_SET_IF_UNSET,
				  "OMPI_MCA_topo=^treematch");
	free(variable);
	free(directory);
}

bool host_put_environment(const struct rank *rank, struct writer *out)
{
	char **env = rank_variables(rank->rank);
	bool any = env;

	for (char **variable = env; variable && *variable; variable++)
		hook_put_variable(out, HOOK_SET, *variable);
	for (size_t i = 0; i < ARRAY_SIZE(client_variables); i++)
		hook_put_variable(out, HOOK_SET_IF_UNSET, client_variables[i]);
	put_store_variables(out);
	free_variables(env);
	return any;
}

static void on_refused(int64_t owner)
{
	node_refused(server.node, "PMIx", owner);
}

/* OpenPMIx names its port only in the ranks' environment. */
static void narrow_guard(void)
{
	char **env = rank_variables(server.node->ranks[0].rank);

	for (char **variable = env; variable && *variable; variable++) {
		const char *port = strrchr(*variable, ':');

		if (port && text_starts_with(*variable, "PMIX_SERVER_URI")) {
			guard_narrow((uint16_t) strtoul(port + 1, NULL, 10),
				     server.node->base, on_refused);
			break;
		}
	}
	free_variables(env);
}

int host_listener(void)
{
	return guard_listener();
}

static void on_client_registered(pmix_status_t status, void *arg)
{
	server_check(status, "register a rank");
}

void host_attach(struct node *node)
{
	server.node = node;
	narrow_guard();
	guard_take_any_credential();
	server.groups = groups_create();
	server.programs = programs_create(node);
	server.collectives =
		collectives_create(node, server.groups, server.programs);
	modex_attach();
	notify_attach();
	ping_attach();
	any_rank_attach();
	answers_attach();
	registry_attach();
	for (uint32_t i = 0; i < node->rank_count; i++) {
		pmix_proc_t proc =
			proc_of(node->job->nspace, node->ranks[i].rank);

		on_client_registered(
			PMIx_server_register_client(&proc, node->step->uid,
						    node->step->gid, NULL,
						    on_client_registered, NULL),
			NULL);
	}
}

static struct {
	void (*done)(void *arg);
	void *arg;
} finishing;

static void on_job_deregistered(pmix_status_t status, void *arg)
{
	finishing.done(finishing.arg);
}

void host_finish(void (*done)(void *arg), void *arg)
{
	const struct node *node = server.node;

	finishing.done = done;
	finishing.arg = arg;
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (node->ranks[i].state == RANK_INITIALIZED)
			server_deregister(&node->ranks[i]);
	clients_clean_up();
	PMIx_server_deregister_nspace(node->job->nspace, on_job_deregistered,
				      NULL);
}
