/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/stacks.h"

#include <spawn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conf/names.h"
#include "util/child.h"
#include "util/descriptor.h"

#define OUTPUT_MAX (16 << 20)

struct stacks {
	struct node *node;
	struct caller caller;
	/* While the program runs, which ends itself in time. */
	struct child_watch *exit_watch;
	int output;
};

static void on_taken(void *arg, int wait_status)
{
	struct stacks *stacks = arg;
	off_t len = lseek(stacks->output, 0, SEEK_END);
	struct blob *reply =
		blob_create(len > 0 && len <= OUTPUT_MAX ? (size_t) len : 0);
	bool whole = pread(stacks->output, reply->data, reply->len, 0) == len;

	child_watch_free(stacks->exit_watch);
	stacks->exit_watch = NULL;
	fd_close(&stacks->output);
	rpc_answer(stacks->node->rpc, &stacks->caller,
		   whole ? STATUS_OK : STATUS_LIMIT, reply);
	blob_unref(reply);
}

/* Returns its pid, or -1. */
static pid_t start(struct stacks *stacks)
{
	const struct node *node = stacks->node;
	char **argv = mem_alloc(node->rank_count + 2, sizeof(*argv)),
	     *no_env[] = { NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int error;

	argv[0] = mem_strdup(STACKS_PATH);
	for (uint32_t i = 0; i < node->rank_count; i++)
		argv[i + 1] = mem_printf(
			"%d", node->ranks[i].exited ?
				      0 :
				      node_rank_process(&node->ranks[i]));
	posix_spawn_file_actions_init(&actions);
	error = posix_spawn_file_actions_adddup2(&actions, stacks->output,
						 STDOUT_FILENO) ||
		posix_spawn(&pid, STACKS_PATH, &actions, NULL, argv, no_env);
	posix_spawn_file_actions_destroy(&actions);
	for (char **word = argv; *word; word++)
		free(*word);
	free(argv);
	return error ? -1 : pid;
}

static void on_wanted(void *arg, const struct envelope *call)
{
	struct stacks *stacks = arg;
	pid_t pid;

	stacks->caller = call->from;
	if (stacks->exit_watch)
		return;
	stacks->output = memfd_create("stacks", MFD_CLOEXEC);
	if ((pid = start(stacks)) > 0) {
		stacks->exit_watch = child_watch_new(stacks->node->base, pid,
						     on_taken, stacks);
		return;
	}
	fd_close(&stacks->output);
	rpc_refuse(stacks->node->rpc, &call->from, STATUS_NOT_STARTED);
}

struct stacks *stacks_create(struct node *node)
{
	struct stacks *stacks = mem_new(struct stacks);

	stacks->node = node;
	rpc_serve(node->rpc, CALL_STACKS, on_wanted, stacks);
	return stacks;
}
