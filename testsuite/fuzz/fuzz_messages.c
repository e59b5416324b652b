/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A head with its hub, or an agent's node, gets a series of messages from peers
 * that have the key. Whatever they hold, srun must be given harmless text.
 */
#include <assert.h>
#include <sodium.h>
#include <unistd.h>

#include "fence/inquiry_answers.h"
#include "fence/rank_coll.h"
#include "fuzz.h"
#include "head/head.h"
#include "proto/control.h"
#include "sample.h"
#include "util/descriptor.h"

enum action {
	ACTION_MESSAGE,
	/* With a valid header, which chance would rarely find. */
	ACTION_ENVELOPE,
	ACTION_BEGIN,
	ACTION_END,
	ACTION_COUNT,
};

struct move {
	enum action action;
	uint32_t peer;
	uint8_t type;
	struct blob *message;
};

static int srun_end;

static struct address get_address(struct reader *in)
{
	static const char *const nspaces[] = { "", "slurm.pmix.1@0", "other" };
	uint8_t choice = get_u8(in);

	/* The last two numbers are NODE_ALL and NODE_HEAD. */
	return address_of(nspaces[choice % ARRAY_SIZE(nspaces)],
			  (uint32_t) (choice >> 5) - 2);
}

static struct move get_move(struct reader *in)
{
	struct move move = { .action = get_u8(in) % ACTION_COUNT };
	struct writer out = { 0 };
	size_t len;

	move.peer = get_u8(in) % SAMPLE_NODES;
	move.type = get_u8(in);
	if (move.action == ACTION_ENVELOPE) {
		struct envelope envelope = { .call = move.type % CALL_COUNT };

		envelope.to = get_address(in);
		envelope.from.address = get_address(in);
		envelope.from.number = get_u8(in);
		put_record(&out, TYPE_OF(envelope), &envelope);
		move.type = MESSAGE_ENVELOPE;
	}
	len = get_u8(in);
	if ((len = MIN(len, in->left)))
		put_raw(&out, get_raw(in, len), len);
	move.message = blob_from_writer(&out);
	return move;
}

static void check_output(void)
{
	struct control message;

	while (!control_read(srun_end, &message, NULL))
		assert(is_harmless(message.text));
}

static void drive_head(struct event_base *base, struct reader *in)
{
	struct head *head;
	int head_end, report;

	if (!socket_pair(SOCK_SEQPACKET, &srun_end, &head_end) ||
	    dup2(head_end, CONTROL_FD) < 0)
		abort();
	close(head_end);
	head = head_create(base, sample_step(),
			   job_create(sample_step(), NULL, 0), NULL);

	while (in->left && !in->failed) {
		struct move move = get_move(in);

		if (move.action == ACTION_BEGIN)
			head_links_ops.joined(head, move.peer);
		else if (move.action == ACTION_END)
			head_links_ops.ended(head, move.peer,
					     move.type % (LINK_END_SILENT + 1),
					     "");
		else
			head_links_ops.receive(head, move.peer, move.type,
					       move.message);
		blob_unref(move.message);
		check_output();
	}
	/*
	 * As srun goes, the head says all that it has held back, and lets go of
	 * the standard error, where findings are reported.
	 */
	report = dup(STDERR_FILENO);
	shutdown(srun_end, SHUT_WR);
	event_base_loop(base, EVLOOP_NONBLOCK);
	dup2(report, STDERR_FILENO);
	close(report);
	check_output();
	head_destroy(head);
	close(srun_end);
}

static void on_done(void *arg, const struct rank_coll_result *result)
{
	assert(result->status < STATUS_COUNT);
}

static void on_failure(void *arg, enum failure_kind kind, struct rank *rank,
		       int code, const char *text)
{
	assert(kind == FAILURE_NODE && is_harmless(text));
}

static bool has_arrived(void *arg, uint32_t rank)
{
	return rank % 2;
}

static void open_rank_coll(struct node *node, const struct move *move)
{
	static const struct rank_coll_ops ops = { .done = on_done,
						  .has_arrived = has_arrived };
	struct member all = { node->job->nspace, RANK_ALL };
	struct rank_coll *rank_coll;
	struct proc_set proc_set;

	proc_set_init(&proc_set, node->job, move->type % PROC_SET_KIND_COUNT,
		      NULL, &all, 1);
	rank_coll = rank_coll_open(node->rank_colls, &proc_set, 0, &ops, NULL);
	if (move->peer)
		rank_coll_enter(rank_coll, move->message);
}

static void deliver(struct node *node, struct blob *message)
{
	struct envelope envelope;

	if (!envelope_open(&envelope, message))
		return;
	rpc_receive(node->rpc, &envelope);
	blob_unref(envelope.body);
}

/* The links have no head and the loop never runs, so nothing leaves. */
static void drive_node(struct event_base *base, struct reader *in)
{
	static const struct links_ops no_links_ops;
	static const struct node_ops node_ops = { .failure = on_failure };
	struct links_config config = { .self = sample_step()->node,
				       .node_count = SAMPLE_NODES,
				       .listener = -1,
				       .transport = TRANSPORT_RELAY };
	struct job *job = job_create(sample_step(), NULL, 0);
	struct node node;

	node_init(&node, base, sample_step(), job, &node_ops, NULL);
	node.rank_colls = rank_colls_create(&node);
	inquiry_answers_serve(&node);
	node.links = links_create(base, &config, &no_links_ops, NULL);
	while (in->left && !in->failed) {
		struct move move = get_move(in);

		if (move.action == ACTION_BEGIN)
			open_rank_coll(&node, &move);
		else if (move.action == ACTION_END && move.type % 2)
			membership_mark(node.members, move.peer, FATE_LOST);
		else if (move.action == ACTION_END && move.peer != node.self)
			membership_mark(node.members, move.peer, FATE_LEFT);
		else if (move.type != MESSAGE_ENVELOPE)
			rank_colls_receive(node.rank_colls, move.peer,
					   move.message);
		else
			deliver(&node, move.message);
		blob_unref(move.message);
	}
	rank_colls_destroy(node.rank_colls);
	links_destroy(node.links);
	node_fini(&node);
	job_destroy(job);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct reader in = reader_of(data, len);
	uint8_t flags = get_u8(&in);
	struct event_base *base;

	/* The head closes CONTROL_FD, which nothing else may then take. */
	if (sodium_init() < 0 || dup2(STDERR_FILENO, CONTROL_FD) < 0)
		abort();
	sample_step()->settings.number[SETTING_RECOVERY] = flags & 2;
	sample_step()->node = (flags >> 2) % SAMPLE_NODES;

	base = event_base_new();
	(flags & 1 ? drive_head : drive_node)(base, &in);
	event_base_free(base);
	return 0;
}
