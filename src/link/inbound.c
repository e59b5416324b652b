/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Nothing is changed or kept for a frame until its tag has been checked, and
 * it has proved new: by its sequence number if it is data, else by its nonce.
 */
#include "link/inbound.h"

#include <errno.h>

#include "link/control_receive.h"
#include "link/dial.h"
#include "link/outbound.h"
#include "link/reachability.h"
#include "link/relay.h"
#include "util/log.h"

/* An acknowledgement waits this long for a message to ride on... */
#define ACK_DELAY MILLISECONDS(200)
/* ...unless the sender's window is filling... */
#define ACK_WINDOW_CHUNKS (CHANNEL_WINDOW_CHUNKS / 4)
#define ACK_WINDOW_BYTES ((size_t) 512 << 10)
/* ...or it could free this much. */
#define ACK_MESSAGE_BYTES ((size_t) 128 << 10)

/* A frame as it came. */
struct arrival {
	struct frame frame;
	const uint8_t *header;
	const uint8_t *payload;
	/* A blob of just the payload, or NULL. */
	struct blob *holder;
};

/* Returns the peer that sealed the frame for us, or NULL. */
static struct peer *authenticate(struct mesh *mesh, struct peer *peer,
				 const struct arrival *arrival)
{
	const struct frame *frame = &arrival->frame;
	struct frame_key key;

	if (frame->target != mesh->config.self)
		return NULL;
	if (!peer) {
		if (!mesh_is_other_node(mesh, frame->source))
			return NULL;
		peer = mesh_find_peer(mesh, frame->source);
	}
	if (!peer)
		frame_key_derive(&key, mesh->config.key, frame->source,
				 frame->target);
	else if (peer->id != frame->source)
		return NULL;

	if (!frame_is_authentic(frame, arrival->header, arrival->payload,
				peer ? &peer->key_in : &key))
		return NULL;
	return peer ? peer : mesh_peer(mesh, frame->source);
}

static void report_nonsense(struct peer *peer)
{
	mesh_trouble(
		peer->mesh, peer, LINK_TROUBLE_FATAL,
		"it sent a malformed message; is the same release of pmix_fab installed on all nodes?");
}

static void end_timing(struct peer *peer, uint64_t acknowledged)
{
	struct timed_message *timed = &peer->timed;
	bool preferred;

	if (!timed->began_at || !timed->end || acknowledged < timed->end)
		return;
	preferred = way_choice_prefers_fabric(&peer->choice, timed->len);
	way_choice_note_time(&peer->choice, timed->len, timed->by_fabric,
			     timed->began_at, mesh_now(peer->mesh));
	timed->began_at = 0;
	timed->ended_at = mesh_now(peer->mesh);
	if (preferred != way_choice_prefers_fabric(&peer->choice, timed->len))
		log_debug("link to %u: %s is faster for messages of %u bytes",
			  peer->id, preferred ? "TCP" : "the fabric",
			  timed->len);
}

static void take_acks(struct peer *peer, const struct frame *frame)
{
	struct channel *channel = &peer->channel;
	struct mesh *mesh = peer->mesh;
	size_t before = channel_backlog(channel);

	if (!channel_acknowledge(channel, frame->acks))
		return;
	mesh->backlog -= before - channel_backlog(channel);
	end_timing(peer, frame->acks[LANE_NORMAL]);
	if (frame->way == LINK_WAY_FABRIC)
		probe_note_traffic(&peer->probe);
	if (peer->probe.state == PROBE_UP)
		probe_note_backlog(&peer->probe, !channel_is_settled(channel),
				   true, mesh_now(mesh));
	if (channel_next(channel, SIZE_MAX) || mesh->phase != MESH_RUNNING)
		peer_touch(peer);
}

static void owe_ack(struct peer *peer, const struct frame *frame)
{
	peer->acks_owed |= WAY_BIT(frame->way);
	peer->owed_bytes += frame->len;
	if (++peer->owed_chunks >= ACK_WINDOW_CHUNKS || frame->is_timed ||
	    peer->owed_bytes >= ACK_WINDOW_BYTES)
		peer->ack_now = true;
}

static void schedule_ack(struct peer *peer)
{
	if (!peer->acks_owed || peer->has_ended)
		return;
	if (peer->ack_now || peer->is_hurried) {
		peer->ack_now = true;
		peer_touch(peer);
	} else if (!peer->ack_at) {
		peer->ack_at = mesh_now(peer->mesh) + ACK_DELAY;
		peer_schedule(peer);
	}
}

static void deliver_messages(struct peer *peer)
{
	struct mesh *mesh = peer->mesh;
	struct blob *message;
	uint8_t type;

	while ((message = channel_take(&peer->channel, &type))) {
		if (peer->acks_owed &&
		    MAX(message->len, peer->owed_bytes) >= ACK_MESSAGE_BYTES)
			peer->ack_now = true;
		if (type >= LINK_TYPE_LIMIT) {
			if (!control_receive(peer, type, message))
				report_nonsense(peer);
		} else if (mesh->phase != MESH_LEFT) {
			mesh->ops->receive(mesh->arg, peer->id, type, message);
		}
		blob_unref(message);
	}
}

/* Returns whether the chunk is new. */
static bool take_chunk(struct peer *peer, const struct arrival *arrival)
{
	uint64_t before[LANES], after[LANES];
	enum lane_id lane = arrival->frame.lane;
	int rc;

	channel_get_acks(&peer->channel, before);
	rc = channel_accept(&peer->channel, &arrival->frame, arrival->payload,
			    arrival->holder);
	if (rc == -EPROTO)
		report_nonsense(peer);

	/* Closing a gap may open the sender's whole window. */
	channel_get_acks(&peer->channel, after);
	if (after[lane] - before[lane] > 1)
		peer->ack_now = true;
	return !rc;
}

static void take_ping(struct peer *peer, const struct arrival *arrival)
{
	if (arrival->frame.way == LINK_WAY_FABRIC) {
		struct reader in =
			reader_of(arrival->payload, arrival->frame.len);

		if (reach_read_contact(peer->mesh, &in) != peer) {
			report_nonsense(peer);
			return;
		}
		/* It means to send, so we are likely to reply. */
		peer->is_wanted = true;
		reach_review(peer);
	}
	outbound_pong(peer, &arrival->frame);
}

static void take_pong(struct peer *peer, const struct frame *frame)
{
	if (frame->way == LINK_WAY_FABRIC)
		reach_note_pong(peer, frame->sequence);
	else if (frame->type == PING_CROSS_CHECK)
		probe_note_cross_check(&peer->probe, frame->sequence,
				       mesh_now(peer->mesh));
	else
		dial_note_relay_pong(peer);
	peer_touch(peer);
}

static void note_way(struct peer *peer, const struct frame *frame)
{
	if (frame->way == LINK_WAY_TCP)
		peer->unanswered_dials = 0;
	if (frame->way == LINK_WAY_FABRIC && frame->kind == FRAME_DATA)
		probe_note_traffic(&peer->probe);
	if (frame->way == LINK_WAY_RELAY && frame->kind == FRAME_DATA)
		dial_note_relayed_data(peer);
}

static void take_frame(struct peer *peer, const struct arrival *arrival)
{
	const struct frame *frame = &arrival->frame;
	struct mesh *mesh = peer->mesh;
	bool is_new;

	if (peer->has_ended)
		return;
	is_new = replay_filter_admit(&peer->filters[frame->way], frame->nonce);
	if (frame->kind == FRAME_DATA && take_chunk(peer, arrival))
		is_new = true;
	if (!is_new)
		return;

	note_way(peer, frame);
	take_acks(peer, frame);
	peer->is_hurried |= frame->hurry;
	if (frame->wakes && mesh->provider)
		mesh->io->fabric_wake(mesh->io_arg);
	if (frame->kind == FRAME_DATA)
		owe_ack(peer, frame);
	else if (frame->kind == FRAME_PING)
		take_ping(peer, arrival);
	else if (frame->kind == FRAME_PONG)
		take_pong(peer, frame);

	if (peer == mesh->head && !peer->has_joined) {
		peer->has_joined = true;
		mesh->ops->joined(mesh->arg, LINK_HEAD);
	}
	deliver_messages(peer);
	schedule_ack(peer);
}

/* Only a hello that is newer than all the peer's frames can be its own. */
static void take_hello(struct mesh *mesh, struct conn *conn,
		       const struct arrival *arrival)
{
	struct peer *peer = authenticate(mesh, NULL, arrival);
	uint64_t nonce = arrival->frame.nonce;

	if (!peer || peer->has_ended ||
	    nonce <= peer->filters[LINK_WAY_TCP].newest ||
	    (mesh_is_head(mesh) &&
	     (peer->has_joined || mesh->phase >= MESH_SAID_GOODBYE))) {
		log_debug("refused a connection that claims to be from node %u",
			  arrival->frame.source);
		mesh->io->close(conn);
		return;
	}
	replay_filter_admit(&peer->filters[LINK_WAY_TCP], nonce);
	dial_accept(peer, conn);
}

ssize_t mesh_conn_measure(const struct conn *conn, const uint8_t *header)
{
	struct frame frame;
	int rc = frame_parse(&frame, header);

	if (rc)
		return rc;
	/* A hello has no payload, so a stranger can make us allocate none. */
	if (!conn->peer != (frame.kind == FRAME_HELLO))
		return -EPROTO;
	if (frame.way == LINK_WAY_TCP ||
	    (frame.way == LINK_WAY_RELAY && conn->peer &&
	     !peer_is_node(conn->peer)))
		return frame.len;
	return -EPROTO;
}

void mesh_conn_receive(struct mesh *mesh, struct conn *conn,
		       const uint8_t *header, struct blob *payload)
{
	struct arrival arrival = { .header = header,
				   .payload = payload ? payload->data : NULL,
				   .holder = payload };
	struct peer *peer;

	if (frame_parse(&arrival.frame, header))
		return;
	if (!conn->peer) {
		take_hello(mesh, conn, &arrival);
	} else if (arrival.frame.way == LINK_WAY_TCP) {
		peer = authenticate(mesh, conn->peer, &arrival);
		if (peer)
			take_frame(peer, &arrival);
		else
			mesh_conn_closed(mesh, conn, EBADMSG);
	} else if (mesh_is_head(mesh)) {
		relay_forward(conn->peer, &arrival.frame, header, payload);
	} else {
		peer = authenticate(mesh, NULL, &arrival);
		if (peer)
			take_frame(peer, &arrival);
	}
}

void mesh_fabric_receive(struct mesh *mesh, const void *data, size_t len)
{
	struct arrival arrival = { .header = data };
	const struct frame *frame = &arrival.frame;
	struct peer *peer;

	if (!mesh->provider || len < FRAME_HEADER_BYTES ||
	    frame_parse(&arrival.frame, data) ||
	    frame->way != LINK_WAY_FABRIC || frame->kind == FRAME_HELLO ||
	    frame->len != len - FRAME_HEADER_BYTES)
		return;
	arrival.payload = arrival.header + FRAME_HEADER_BYTES;
	peer = authenticate(mesh, NULL, &arrival);
	if (peer)
		take_frame(peer, &arrival);
}
