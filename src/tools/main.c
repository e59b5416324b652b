/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-tools NAMESPACE: the PMIx server for a step's debuggers, on srun's
 * host. The head starts it when the first has come, with the listening socket
 * as stdin.
 */
#include <pmix_server.h>
#include <stdio.h>
#include <unistd.h>

#include "conf/names.h"
#include "conf/own_openpmix.h"
#include "host/infos.h"
#include "host/openpmix/embed.h"
#include "io/user_listener.h"
#include "proto/control.h"
#include "rpc/pipe.h"
#include "tools/daemons.h"
#include "tools/queries.h"
#include "util/descriptor.h"
#include "util/timer.h"

#define CALL_SECONDS 60
/* For the tools to be sent the last events. */
#define FAREWELL SECONDS(1)

/* Only its namespace, by which calls find the head. */
static struct job job;
static struct membership *members;
static struct rpc *rpc;
static struct pipe *head;
static struct user_listener *listener;
static struct timer *farewell;
static bool end_told;

static void tell_tools(pmix_status_t code, struct infos *infos)
{
	struct infos *kept = infos_keep(infos);

	if (PMIx_Notify_event(code, NULL, PMIX_RANGE_LOCAL, kept->items,
			      kept->count, infos_release_after, kept))
		infos_release(kept);
}

static void tell_of_end(int exit_code)
{
	struct infos infos = { 0 };

	infos_add_job_end(&infos, job.nspace, exit_code);
	tell_tools(PMIX_EVENT_JOB_END, &infos);
	end_told = true;
}

static void on_job_ended(void *arg, const struct envelope *call)
{
	tell_of_end(((const struct msg_job_end *) call->message)->exit_code);
}

static void on_held(void *arg, const struct envelope *call)
{
	pmix_proc_t all = proc_of(job.nspace, PMIX_RANK_WILDCARD);
	struct infos infos = { 0 };

	infos_add_bool(&infos, PMIX_EVENT_NON_DEFAULT, true);
	infos_add(&infos, PMIX_EVENT_AFFECTED_PROC, &all, PMIX_PROC);
	infos_add_text(&infos, PMIX_NSPACE, job.nspace);
	tell_tools(PMIX_READY_FOR_DEBUG, &infos);
}

static void leave(void *arg)
{
	_exit(EXIT_SUCCESS);
}

static void on_head_gone(void *arg, int error)
{
	if (!end_told)
		tell_of_end(EXIT_FAILURE);
	membership_mark(members, NODE_HEAD, FATE_LEFT);
	timer_start(farewell, FAREWELL);
}

static void on_envelope(void *arg, const struct envelope *envelope)
{
	rpc_receive(rpc, envelope);
}

static void on_post(void *arg, uint32_t peer, const struct envelope *envelope)
{
	pipe_post(head, envelope);
}

static void on_nonsense(void *arg, uint32_t peer)
{
}

static void on_accepted(void *arg, int fd, uint32_t inode)
{
	embed_take_connection(fd);
}

static void on_stranger(void *arg, int64_t owner)
{
}

static void attach(struct event_base *base)
{
	static const struct rpc_ops ops = { .post = on_post,
					    .nonsense = on_nonsense };
	static const struct user_listener_ops listener_ops = { on_accepted,
							       on_stranger };

	listener =
		user_listener_create(base, STDIN_FILENO, &listener_ops, NULL);
	farewell = timer_new(base, leave, NULL);
	members = membership_create(0, 0);
	rpc = rpc_create(
		&(struct rpc_config){ base, deadlines_create(base, NULL, NULL),
				      &job, NODE_TOOLS, CALL_SECONDS, members },
		&ops, NULL);
	rpc_serve(rpc, CALL_HELD, on_held, NULL);
	rpc_serve(rpc, CALL_JOB_ENDED, on_job_ended, NULL);
	head = pipe_create(base, CONTROL_FD, on_envelope, on_head_gone, NULL);
}

struct welcome {
	pmix_proc_t tool;
	struct infos job;
	pmix_tool_connection_cbfunc_t done;
	void *arg;
};

static void on_tool_registered(pmix_status_t status, void *arg)
{
	struct welcome *welcome = arg;

	welcome->done(status, &welcome->tool, welcome->arg);
	infos_free(&welcome->job);
	free(welcome);
}

/* The kernel has vouched for it. It will ask about its own job. */
static void on_tool(pmix_info_t *info, size_t count,
		    pmix_tool_connection_cbfunc_t done, void *arg)
{
	static unsigned tool_count;
	const char *chosen = info_text(info, count, PMIX_NSPACE);
	char *given = mem_printf("%s" TOOLS_NSPACE_END ".%u", job.nspace,
				 ++tool_count);
	struct welcome *welcome = mem_new(struct welcome);
	pmix_status_t status;

	*welcome = (struct welcome){
		proc_of(chosen ? chosen : given,
			(pmix_rank_t) info_number(info, count, PMIX_RANK, 0)),
		.done = done, .arg = arg
	};
	free(given);
	infos_add_text(&welcome->job, PMIX_JOBID, welcome->tool.nspace);
	status = PMIx_server_register_nspace(
		welcome->tool.nspace, 1, welcome->job.items, welcome->job.count,
		on_tool_registered, welcome);
	if (status != PMIX_SUCCESS)
		on_tool_registered(status, welcome);
}

static pmix_status_t on_query(pmix_proc_t *tool, pmix_query_t *queries,
			      size_t count, pmix_info_cbfunc_t done, void *arg)
{
	return questions_ask(rpc, job.nspace, queries, count, done, arg);
}

static pmix_status_t on_spawn(const pmix_proc_t *tool, const pmix_info_t info[],
			      size_t count, const pmix_app_t apps[],
			      size_t app_count, pmix_spawn_cbfunc_t done,
			      void *arg)
{
	return app_count == 1 ? daemons_spawn(rpc, job.nspace, info, count,
					      apps, done, arg) :
				PMIX_ERR_NOT_SUPPORTED;
}

static pmix_status_t on_event(pmix_status_t code, const pmix_proc_t *source,
			      pmix_data_range_t range, pmix_info_t info[],
			      size_t count, pmix_op_cbfunc_t done, void *arg)
{
	struct writer out = { 0 };
	pmix_status_t status = PMIX_SUCCESS;

	if (code == PMIX_DEBUGGER_RELEASE &&
	    !(status = put_packed(&out, info, count, PMIX_INFO)))
		rpc_tell(rpc, NODE_ALL, CALL_EVENT,
			 &(struct msg_event){ code, PMIX_RANK_UNDEF, range,
					      (uint32_t) count, out.data,
					      out.len });
	free(out.data);
	return status ? status : PMIX_OPERATION_SUCCEEDED;
}

int main(int argc, char **argv)
{
	static pmix_server_module_t module = {
		.tool_connected = on_tool,
		.query = on_query,
		.spawn = on_spawn,
		.notify_event = on_event,
	};
	struct infos infos = { 0 };
	struct event_base *base;

	if (argc != 2)
		return EXIT_FAILURE;
	fds_close_from(CONTROL_FD + 1);
	(void) snprintf(job.nspace, sizeof(job.nspace), "%s", argv[1]);
	own_openpmix_use();
	setenv("PMIX_MCA_gds", "hash", true);
	setenv("PMIX_MCA_prm", "^slurm", true);
	infos_take_text(&infos, PMIX_SERVER_NSPACE,
			mem_printf("%s" TOOLS_NSPACE_END, job.nspace));
	infos_add_rank(&infos, PMIX_SERVER_RANK, 0);
	base = mem_check(event_base_new());
	if (!embed_start(base, &module, infos.items, infos.count)) {
		attach(base);
		event_base_dispatch(base);
	}
	_exit(EXIT_FAILURE);
}
