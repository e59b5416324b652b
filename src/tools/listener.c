/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pmix_version.h>
#include <spawn.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "failure/step_end.h"
#include "io/listen.h"
#include "io/user_listener.h"
#include "proto/control.h"
#include "proto/tool_file.h"
#include "rpc/pipe.h"
#include "util/descriptor.h"
#include "util/watch.h"

struct tools {
	struct view *view;
	struct router *router;
	/* srun's; 0 unless the file is there. */
	pid_t pid;
	/* Until the first tool comes; and from then on. */
	struct event *listener;
	struct pipe *server;
	uint32_t held_count;
};

void tools_shut_out(struct tools *tools)
{
	watch_close(&tools->listener);
	if (tools->pid)
		tool_file_withdraw(tools->pid);
	tools->pid = 0;
}

static void on_envelope(void *arg, const struct envelope *envelope)
{
	router_post(((struct tools *) arg)->router, envelope);
}

static void on_server_gone(void *tools, int error)
{
	tools_shut_out(tools);
}

/* It outlives us by a moment, and must not hold srun's output open. */
static int start_server(const struct tools *tools, int listener, int line)
{
	char *argv[] = { (char *) TOOLS_PATH, tools->view->job->nspace, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, listener, STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, line, CONTROL_FD);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
					 O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO,
					 STDERR_FILENO);
	error = posix_spawn(&pid, TOOLS_PATH, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	return error;
}

static bool all_are_held(const struct tools *tools)
{
	return tools->held_count == tools->view->job->node_count;
}

static void on_first_tool(evutil_socket_t listener, short events, void *arg)
{
	struct tools *tools = arg;
	int ours = -1, theirs = -1;
	int error = socket_pair(SOCK_STREAM, &ours, &theirs) ?
			    start_server(tools, listener, theirs) :
			    errno;

	fd_close(&theirs);
	watch_close(&tools->listener);
	if (error) {
		srun_say(tools->view->srun,
			 "warning: a tool cannot connect, as " TOOLS_PATH
			 " does not start: %s",
			 strerror(error));
		fd_close(&ours);
		tools_shut_out(tools);
		return;
	}
	tools->server = pipe_create(tools->view->base, ours, on_envelope,
				    on_server_gone, tools);
	if (all_are_held(tools))
		rpc_tell(tools->view->rpc, NODE_TOOLS, CALL_HELD, NULL);
}

static void open_listener(struct tools *tools)
{
	int fd = user_listener_open();
	pid_t srun = getppid();
	char *text;

	if (fd < 0)
		return;
	tools->listener =
		watch_open(tools->view->base, fd, on_first_tool, tools);
	text = mem_printf("%s" TOOLS_NSPACE_END
			  ".0;tcp4://127.0.0.1:%u\n%ld.%ld.%ld\n%d\n",
			  tools->view->job->nspace, tcp_port(fd),
			  (long) PMIX_VERSION_MAJOR, (long) PMIX_VERSION_MINOR,
			  (long) PMIX_VERSION_RELEASE, srun);
	if (tool_file_publish(srun, text))
		tools->pid = srun;
	else
		tools_shut_out(tools);
	free(text);
}

static void on_held(void *arg, const struct envelope *call)
{
	struct tools *tools = arg;
	const struct view *view = tools->view;

	tools->held_count++;
	if (!all_are_held(tools))
		return;
	srun_say(
		view->srun,
		"the ranks wait in PMIx_Init for up to %u s: attach a tool to process %d",
		view->step->settings.number[SETTING_HOLD], getppid());
	rpc_tell(view->rpc, NODE_TOOLS, CALL_HELD, NULL);
}

void tools_post(struct tools *tools, const struct envelope *envelope)
{
	if (tools && tools->server)
		pipe_post(tools->server, envelope);
}

void tools_tell_of_end(struct tools *tools, int exit_code)
{
	struct msg_job_end end = { .notifies = true, .exit_code = exit_code };
	const struct view *view;

	if (!tools)
		return;
	view = tools->view;
	tools_shut_out(tools);
	for (uint32_t rank = 0;
	     tools->server && !exit_code && rank < view->job->rank_count;
	     rank++)
		if (view->processes[rank].wait_status)
			end.exit_code =
				MAX(end.exit_code,
				    exit_code_for(
					    view->processes[rank].wait_status));
	memcpy(end.nspace, view->job->nspace, sizeof(end.nspace));
	rpc_tell(view->rpc, NODE_TOOLS, CALL_JOB_ENDED, &end);
}

struct tools *tools_create(struct view *view, struct router *router)
{
	struct tools *tools = mem_new(struct tools);

	tools->view = view;
	tools->router = router;
	rpc_serve(view->rpc, CALL_HELD, on_held, tools);
	if (view->step->settings.number[SETTING_TOOLS])
		open_listener(tools);
	return tools;
}

void tools_destroy(struct tools *tools)
{
	if (!tools)
		return;
	tools_shut_out(tools);
	pipe_destroy(tools->server);
	free(tools);
}
