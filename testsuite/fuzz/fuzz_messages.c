/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A head with its hub, or an agent's node, gets a series of messages from peers
 * that have the key. Whatever they hold, srun must be given harmless text.
 *
 * Neither has a destructor, as each lasts as long as its process. So the
 * allocator's hooks note what an input leaves, and it is freed afterwards.
 */
#include <assert.h>
#include <sanitizer/allocator_interface.h>
#include <sodium.h>
#include <unistd.h>

#include "fuzz.h"
#include "head/inquiry.h"
#include "head/session.h"
#include "head/srun.h"
#include "head/trouble.h"
#include "head/verdict.h"
#include "node/meeting.h"
#include "node/rpc.h"
#include "sample.h"

#define BLOCKS_MAX (1U << 16)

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

static const volatile void *blocks[BLOCKS_MAX];
static size_t block_count;
static _Thread_local bool noting;
static int srun_end;

static void on_malloc(const volatile void *block, size_t size)
{
	if (!noting)
		return;
	assert(block_count < BLOCKS_MAX);
	blocks[block_count++] = block;
}

static void on_free(const volatile void *block)
{
	for (size_t i = noting ? block_count : 0; i--;) {
		if (blocks[i] == block) {
			blocks[i] = blocks[--block_count];
			return;
		}
	}
}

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
		struct blob *header;

		envelope.to = get_address(in);
		envelope.from.address = get_address(in);
		envelope.from.number = get_u8(in);
		header = envelope_header(&envelope);
		put_raw(&out, header->data, header->len);
		move.type = MESSAGE_ENVELOPE;
	}
	len = get_u8(in);
	if ((len = MIN(len, in->left)))
		put_raw(&out, get_raw(in, len), len);
	move.message = blob_copy(out.data, out.len);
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
	struct head *head = head_create(
		base, sample_step(), job_create(sample_step(), NULL, 0), NULL);

	session_create(head);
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
	troubles_flush(head->troubles);
	inquiries_flush(head->inquiries);
	verdict_note(head->verdict, EVENT_FINISHED);
	check_output();
}

static void on_done(void *arg, const struct meeting_result *result)
{
	assert(result->status < STATUS_COUNT);
}

static bool has_arrived(void *arg, uint32_t rank)
{
	return rank % 2;
}

static void open_meeting(struct node *node, const struct move *move)
{
	static const struct meeting_ops ops = { .done = on_done,
						.has_arrived = has_arrived };
	struct member all = { node->job->nspace, RANK_ALL };
	struct meeting *meeting;
	struct party party;

	party_init(&party, node->job, move->type % PARTY_KIND_COUNT, NULL, &all,
		   1);
	meeting = meeting_open(node->meetings, &party, 0, &ops, NULL);
	if (move->peer)
		meeting_enter(meeting, move->message);
}

/* The links have no head and the loop never runs, so nothing leaves. */
static void drive_node(struct event_base *base, struct reader *in)
{
	static const struct links_ops no_links_ops;
	static const struct node_ops no_node_ops;
	struct links_config config = { .self = sample_step()->node,
				       .node_count = SAMPLE_NODES,
				       .listener = -1,
				       .transport = LINK_TRANSPORT_RELAY };
	struct node node;

	node_init(&node, base, sample_step(),
		  job_create(sample_step(), NULL, 0), &no_node_ops, NULL);
	node.links = links_create(base, &config, &no_links_ops, NULL);
	while (in->left && !in->failed) {
		struct move move = get_move(in);

		if (move.action == ACTION_BEGIN)
			open_meeting(&node, &move);
		else if (move.action == ACTION_END && move.type % 2)
			meetings_node_lost(node.meetings, move.peer);
		else if (move.action == ACTION_END && move.peer != node.self)
			meetings_peer_ended(node.meetings, move.peer);
		else if (move.type == MESSAGE_ENVELOPE)
			rpc_receive(node.rpc, move.message);
		else
			meetings_receive(node.meetings, move.peer, move.type,
					 move.message);
		blob_unref(move.message);
	}
	links_destroy(node.links);
}

static void set_up(void)
{
	int pair[2];
	bool ready = sodium_init() >= 0 &&
		     !socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair) &&
		     (srun_end = dup2(pair[0], FIRST_FREE_FD + 1)) > 0 &&
		     dup2(pair[1], CONTROL_FD) > 0;

	assert(ready);
	/* Whatever libevent sets up once must not be noted. */
	event_base_free(event_base_new());
	__sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct reader in = reader_of(data, len);
	uint8_t flags = get_u8(&in);
	struct event_base *base;

	if (!srun_end)
		set_up();
	sample_step()->settings.number[SETTING_RECOVERY] = flags & 2;
	sample_step()->node = (flags >> 2) % SAMPLE_NODES;

	noting = true;
	base = event_base_new();
	(flags & 1 ? drive_head : drive_node)(base, &in);
	event_base_free(base);
	noting = false;
	while (block_count)
		free((void *) blocks[--block_count]);
	return 0;
}
