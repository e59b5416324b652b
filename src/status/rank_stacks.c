/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/rank_stacks.h"

#include <errno.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/watch.h"

#define OUTPUT_MAX (32 << 20)

struct stacks {
	struct node *node;
	struct stepds *stepds;
	struct caller caller;
	/* While the program runs, which ends itself in time. */
	struct event *input;
	struct writer reply;
};

static void on_input(evutil_socket_t fd, short events, void *arg)
{
	struct stacks *stacks = arg;
	uint8_t piece[65536];
	ssize_t got = recv(fd, piece, sizeof(piece), MSG_DONTWAIT);
	struct blob *reply;

	put_raw(&stacks->reply, piece, (size_t) MAX(got, 0));
	if (got > 0 ? stacks->reply.len <= OUTPUT_MAX : got && errno == EAGAIN)
		return;
	watch_close(&stacks->input);
	reply = blob_from_writer(&stacks->reply);
	if (!got && reply->len)
		rpc_answer(stacks->node->rpc, &stacks->caller, STATUS_OK,
			   reply);
	else
		rpc_refuse(stacks->node->rpc, &stacks->caller,
			   STATUS_NOT_STARTED);
	blob_unref(reply);
}

static bool send_targets(const struct node *node, int socket)
{
	struct stack_targets targets = { mem_alloc(node->rank_count,
						   sizeof(struct stack_target)),
					 node->rank_count };
	struct blob *bytes;
	bool sent;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (!rank->exited)
			targets.by_rank[i] = (struct stack_target){
				(uint32_t) rank->pid,
				rank->connection_count ?
					(uint32_t) rank->program :
					0
			};
	}
	bytes = blob_from_record(TYPE_OF(stack_targets), &targets);
	sent = send(socket, bytes->data, bytes->len,
		    MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t) bytes->len;
	blob_unref(bytes);
	free(targets.by_rank);
	return sent && !shutdown(socket, SHUT_WR);
}

static void on_wanted(void *arg, const struct envelope *call)
{
	struct stacks *stacks = arg;
	int ours = -1, theirs = -1;

	stacks->caller = call->from;
	if (stacks->input)
		return;
	if (socket_pair(SOCK_STREAM, &ours, &theirs) &&
	    send_targets(stacks->node, ours) &&
	    stepds_take_stacks(stacks->stepds, theirs)) {
		stacks->reply = (struct writer){ 0 };
		stacks->input =
			watch_open(stacks->node->base, ours, on_input, stacks);
	} else {
		fd_close(&ours);
		rpc_refuse(stacks->node->rpc, &call->from, STATUS_NOT_STARTED);
	}
	fd_close(&theirs);
}

struct stacks *stacks_create(struct node *node, struct stepds *stepds)
{
	struct stacks *stacks = mem_new(struct stacks);

	stacks->node = node;
	stacks->stepds = stepds;
	rpc_serve(node->rpc, CALL_STACKS, on_wanted, stacks);
	return stacks;
}
