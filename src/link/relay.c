/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The head passes frames on as they are; their target checks the tag.
 *
 * To bound its memory it drops data for a node that is not reading, and later
 * tells the senders to send again, a few at a time. Not reading from them
 * instead would also hold up what they have to say to the head.
 */
#include "link/relay.h"

#include "link/control.h"

#define BACKLOG_PER_NODE ((size_t) 4 << 20)
#define BACKLOG_IN_ALL ((size_t) 64 << 20)
#define SENDERS_PER_TURN 4
#define TURN_WAIT MILLISECONDS(25)

struct held_sender {
	STAILQ_ENTRY(held_sender) entry;
	struct peer *peer;
};

static size_t backlog_of(const struct mesh *mesh, const struct conn *conn)
{
	return mesh->io->backlog(mesh->io_arg, conn);
}

/* A node that keeps up is served, whatever others have piled up. */
static bool has_room(const struct mesh *mesh, const struct conn *conn)
{
	size_t backlog = backlog_of(mesh, conn);

	return !backlog || (backlog < BACKLOG_PER_NODE &&
			    backlog_of(mesh, NULL) < BACKLOG_IN_ALL);
}

static bool is_held_up(const struct peer *target, const struct peer *sender)
{
	return map_get(&target->held_up, &sender->id, sizeof(sender->id));
}

static void hold_up(struct peer *target, struct peer *sender)
{
	struct held_sender *held;

	if (is_held_up(target, sender))
		return;
	held = mem_new(struct held_sender);
	held->peer = sender;
	map_put(&target->held_up, &sender->id, sizeof(sender->id), held);
	STAILQ_INSERT_TAIL(&target->held_order, held, entry);
}

void relay_forward(struct peer *sender, const struct frame *frame,
		   const uint8_t *header, struct blob *payload)
{
	struct mesh *mesh = sender->mesh;
	struct peer *target = mesh_find_peer(mesh, frame->target);
	struct conn *conn = target ? peer_conn(target) : NULL;
	struct span span = { payload, payload ? payload->data : NULL,
			     frame->len };
	struct engine_message message = {
		.header = header,
		.spans = &span,
		.span_count = payload ? 1 : 0,
		.urgent =
			frame->kind != FRAME_DATA || frame->lane == LANE_URGENT,
	};

	if (!conn || frame->source != sender->id || target == sender)
		return;
	/* Other frames are short, and a sender has few of them unanswered. */
	if (frame->kind == FRAME_DATA && !has_room(mesh, conn)) {
		hold_up(target, sender);
		return;
	}
	mesh->io->queue(conn, &message);
	mesh->io->flush(conn);
}

void relay_resume(struct peer *target)
{
	struct mesh *mesh = target->mesh;
	struct held_sender *held;

	/* With a backlog, we are called again once it has gone. */
	if (!target->held_up.count || backlog_of(mesh, peer_conn(target)))
		return;
	for (int i = 0; i < SENDERS_PER_TURN; i++) {
		held = STAILQ_FIRST(&target->held_order);
		if (!held)
			return;
		STAILQ_REMOVE_HEAD(&target->held_order, entry);
		map_remove(&target->held_up, &held->peer->id,
			   sizeof(held->peer->id));
		if (!held->peer->has_ended)
			control_tell_resend(held->peer, target->id);
		free(held);
	}
	target->resume_at = mesh_now(mesh) + TURN_WAIT;
	peer_schedule(target);
}
