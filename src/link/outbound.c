/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/outbound.h"

#include <errno.h>
#include <string.h>

#include "link/dial.h"
#include "link/reachability.h"

/* Bytes of one lane in flight. The head holds those that it relays. */
#define WINDOW_BYTES ((size_t) 4 << 20)
#define RELAY_WINDOW_BYTES ((size_t) 1 << 20)
/* Start writing a long message before all of it has been sealed. */
#define FLUSH_BYTES ((size_t) 256 << 10)
/* Of two nodes that prepare for each other, the lower waits to be dialled. */
#define DIAL_COURTESY MILLISECONDS(200)

_Static_assert(FRAME_HEADER_BYTES + FRAME_PAYLOAD_MAX <= FABRIC_MESSAGE_MAX,
	       "a frame must fit in one fabric message");

static struct conn *conn_of_way(const struct peer *peer, enum link_way way)
{
	const struct peer *head = peer->mesh->head;

	if (way == LINK_WAY_TCP)
		return peer_conn(peer);
	return way == LINK_WAY_RELAY && head ? peer_conn(head) : NULL;
}

/* The best way other than the fabric. */
static enum link_way plain_way(const struct peer *peer)
{
	if (peer_conn(peer))
		return LINK_WAY_TCP;
	if (!peer_is_node(peer) || !conn_of_way(peer, LINK_WAY_RELAY))
		return LINK_WAY_NONE;
	/* Either sign shows that the head knows the peer. */
	if (peer->has_relayed ||
	    (peer->contact &&
	     (peer->mesh->suspects_firewall || !dial_is_possible(peer))))
		return LINK_WAY_RELAY;
	return LINK_WAY_NONE;
}

static bool is_fabric_only(const struct peer *peer)
{
	return peer_is_node(peer) &&
	       peer->mesh->config.transport == TRANSPORT_FABRIC &&
	       !peer->mesh->avoids_fabric;
}

static bool takes_fabric(const struct peer *peer)
{
	return peer->probe.state == PROBE_UP && !peer->mesh->avoids_fabric;
}

enum link_way outbound_way(const struct peer *peer)
{
	if (peer->has_ended)
		return LINK_WAY_NONE;
	if (takes_fabric(peer))
		return LINK_WAY_FABRIC;
	return is_fabric_only(peer) ? LINK_WAY_NONE : plain_way(peer);
}

static void seal(struct peer *peer, struct frame *frame, uint8_t *header,
		 const struct span *spans, size_t count)
{
	frame->source = peer->mesh->config.self;
	frame->target = peer->id;
	frame->nonce = ++peer->nonces[frame->way];
	frame->hurry = peer->mesh->phase != MESH_RUNNING && peer_is_node(peer);
	channel_get_acks(&peer->channel, frame->acks);
	frame_seal(header, frame, &peer->key_out, spans, count);
}

/* Half of the peer's alert spell is left for the frame to get there. */
static void note_fabric_frame(struct peer *peer)
{
	usec_t now = mesh_now(peer->mesh);

	peer->wake_due |= now >= peer->alert_until;
	peer->alert_until = now + FABRIC_ALERT / 2;
}

static bool send_on_fabric(struct peer *peer, struct frame *frame,
			   const struct span *spans, size_t count)
{
	struct mesh *mesh = peer->mesh;
	uint8_t header[FRAME_HEADER_BYTES];
	struct iovec parts[1 + FRAME_SPANS_MAX];
	int rc;

	if (!peer->has_fabric_address || peer->is_blocked)
		return false;
	seal(peer, frame, header, spans, count);
	parts[0] = (struct iovec){ header, sizeof(header) };
	for (size_t i = 0; i < count; i++)
		parts[1 + i] =
			(struct iovec){ (void *) spans[i].data, spans[i].len };

	rc = mesh->io->fabric_send(mesh->io_arg, peer->fabric_address, parts,
				   1 + count);
	if (!rc && mesh->fabric_is_polled)
		note_fabric_frame(peer);
	if (!rc)
		return true;
	if (rc != -EAGAIN) {
		reach_note_error(peer, strerror(-rc));
	} else if (peer->probe.state != PROBE_DOWN &&
		   !peer->probe.awaits_cross_check) {
		/* Not for a peer that may be gone, or we would never rest. */
		peer->is_blocked = true;
		SLIST_INSERT_HEAD(&mesh->blocked, peer, blocked_entry);
		return false;
	}
	/* Any other frame is simply lost, as it may be on the way. */
	return frame->kind != FRAME_DATA;
}

static bool queue_on_conn(struct peer *peer, struct conn *conn,
			  struct frame *frame, const struct span *spans,
			  size_t count)
{
	uint8_t header[FRAME_HEADER_BYTES];
	struct engine_message message = {
		.header = header,
		.spans = spans,
		.span_count = count,
		.urgent =
			frame->kind != FRAME_DATA || frame->lane == LANE_URGENT,
	};

	if (!conn)
		return false;
	seal(peer, frame, header, spans, count);
	peer->mesh->io->queue(conn, &message);
	return true;
}

static void clear_acks_owed(struct peer *peer, enum link_way way)
{
	peer->acks_owed &= ~WAY_BIT(way);
	if (peer->acks_owed)
		return;
	peer->owed_chunks = 0;
	peer->owed_bytes = 0;
	peer->ack_now = false;
	peer->ack_at = 0;
}

/* Returns whether it is on its way, or will be after flush(). */
static bool transmit(struct peer *peer, struct frame *frame,
		     const struct span *spans, size_t count)
{
	bool sent = frame->way == LINK_WAY_FABRIC ?
			    send_on_fabric(peer, frame, spans, count) :
			    queue_on_conn(peer, conn_of_way(peer, frame->way),
					  frame, spans, count);

	if (sent)
		clear_acks_owed(peer, frame->way);
	return sent;
}

static bool transmit_bare(struct peer *peer, enum link_way way,
			  enum frame_kind kind, uint8_t type, uint64_t sequence)
{
	struct frame frame = {
		.kind = kind, .way = way, .type = type, .sequence = sequence
	};

	return transmit(peer, &frame, NULL, 0);
}

static void flush(struct peer *peer, enum link_way way)
{
	struct conn *conn = conn_of_way(peer, way);

	if (conn)
		peer->mesh->io->flush(conn);
}

/*
 * It carries our contact, which the peer needs to answer. Once data has gone
 * missing it is as long as a chunk, since a network may drop only long ones.
 */
static bool ping_fabric(struct peer *peer)
{
	static uint8_t padding[FRAME_PAYLOAD_MAX];
	struct frame frame = { .kind = FRAME_PING,
			       .way = LINK_WAY_FABRIC,
			       .type = PING_FABRIC,
			       .sequence = peer->probe.epoch };
	struct writer contact = { 0 };
	struct span spans[2];
	bool sent;

	mesh_put_contact(peer->mesh, &contact);
	if (contact.failed)
		mem_exhausted();
	spans[0] = (struct span){ NULL, contact.data, contact.len };
	spans[1] = (struct span){ NULL, padding, 0 };
	if (peer->probe.was_up)
		spans[1].len = sizeof(padding) - contact.len;
	frame.len = (uint32_t) (spans[0].len + spans[1].len);
	sent = transmit(peer, &frame, spans, ARRAY_SIZE(spans));
	free(contact.data);
	return sent;
}

static void send_pings(struct peer *peer)
{
	struct probe *probe = &peer->probe;

	if (peer->pong_due && transmit_bare(peer, LINK_WAY_FABRIC, FRAME_PONG,
					    PING_FABRIC, peer->pong_epoch))
		peer->pong_due = false;
	if (peer->cross_check_pong_due &&
	    transmit_bare(peer, LINK_WAY_TCP, FRAME_PONG, PING_CROSS_CHECK,
			  peer->cross_check_epoch))
		peer->cross_check_pong_due = false;
	if (probe->ping_due && ping_fabric(peer))
		probe->ping_due = false;
	if (probe->cross_check_due &&
	    transmit_bare(peer,
			  is_fabric_only(peer) ? LINK_WAY_RELAY :
						 plain_way(peer),
			  FRAME_PING, PING_CROSS_CHECK, probe->epoch))
		probe->cross_check_due = false;
	if (peer->relay_ping_due &&
	    transmit_bare(peer, LINK_WAY_RELAY, FRAME_PING, PING_RELAY, 0))
		peer->relay_ping_due = false;
}

/* A chunk that is sent again counts for its last way alone. */
static void count_payload(struct peer *peer, struct chunk *chunk,
			  enum link_way way)
{
	uint64_t *bytes = peer->mesh->bytes_by_way;

	if (!peer_is_node(peer))
		return;
	if (chunk->way != LINK_WAY_NONE)
		bytes[chunk->way] -= chunk->len;
	bytes[way] += chunk->len;
	chunk->way = way;
}

static bool has_choice(const struct peer *peer, enum link_way way)
{
	return way == LINK_WAY_FABRIC && peer->mesh->chooses_way &&
	       peer_conn(peer);
}

/* Whether the wake-up that a polled peer needs could carry the whole message.
 */
static bool fits_in_wake_up(const struct peer *peer, const struct chunk *chunk,
			    usec_t now)
{
	return peer->mesh->fabric_is_polled && now >= peer->alert_until &&
	       chunk->total < WAY_SMALL_BYTES &&
	       way_choice_tcp_latency(&peer->choice) < FABRIC_ALERT / 2;
}

/* Sets the frame's way. Returns whether the peer's plan is for this chunk. */
static bool choose_way(struct peer *peer, const struct chunk *chunk,
		       struct frame *frame)
{
	bool is_planned =
		chunk->lane == LANE_NORMAL && chunk->way == LINK_WAY_NONE;
	bool by_fabric = way_choice_prefers_fabric(&peer->choice, chunk->total);
	usec_t now = mesh_now(peer->mesh);

	if (is_planned && chunk->is_first) {
		peer->plan = way_choice_plan(&peer->choice, chunk->total, now);
		if (peer->timed.began_at)
			peer->plan =
				(struct way_plan){ .by_fabric = by_fabric };
	}
	if (is_planned ? !peer->plan.by_fabric : !by_fabric) {
		frame->way = LINK_WAY_TCP;
	} else if (fits_in_wake_up(peer, chunk, now)) {
		frame->way = LINK_WAY_TCP;
		/* Quick polling is of use only if another message follows soon.
		 */
		frame->wakes = by_fabric ||
			       now < peer->message_began_at + FABRIC_ALERT / 2;
		if (frame->wakes)
			peer->alert_until = now + FABRIC_ALERT / 2;
		/* The fabric's turn is put off, but TCP's time must stay fresh.
		 */
		is_planned &= !peer->timed.began_at &&
			      now >= peer->timed.ended_at + SECONDS(1);
		if (is_planned)
			peer->plan = (struct way_plan){ .is_timed = true };
	}
	if (chunk->is_first)
		peer->message_began_at = now;
	frame->is_timed = is_planned && peer->plan.is_timed && chunk->is_last;
	return is_planned;
}

static void follow_plan(struct peer *peer, const struct chunk *chunk)
{
	if (chunk->is_first && !peer->timed.began_at) {
		way_choice_count(&peer->choice, chunk->total);
		if (peer->plan.is_timed)
			peer->timed = (struct timed_message){
				.began_at = peer->message_began_at,
				.len = chunk->total,
				.by_fabric = peer->plan.by_fabric
			};
	}
	if (chunk->is_last && peer->plan.is_timed) {
		peer->timed.end = chunk->sequence + 1;
		peer->plan.is_timed = false;
	}
}

static void send_chunks(struct peer *peer, enum link_way way)
{
	size_t window =
		way == LINK_WAY_RELAY ? RELAY_WINDOW_BYTES : WINDOW_BYTES;
	size_t unflushed = 0;
	struct chunk *chunk;

	while ((chunk = channel_next(&peer->channel, window))) {
		struct frame frame = { .kind = FRAME_DATA,
				       .way = way,
				       .lane = chunk->lane,
				       .type = chunk->type,
				       .len = chunk->len,
				       .total = chunk->total,
				       .sequence = chunk->sequence };
		bool is_planned = has_choice(peer, way) &&
				  choose_way(peer, chunk, &frame);

		if (!transmit(peer, &frame, chunk->spans, chunk->span_count))
			return;
		if (is_planned)
			follow_plan(peer, chunk);
		count_payload(peer, chunk, frame.way);
		channel_mark_sent(&peer->channel, chunk);
		peer->hurry_due = false;
		unflushed += chunk->len;
		if (unflushed >= FLUSH_BYTES) {
			flush(peer, frame.way);
			unflushed = 0;
		}
	}
}

/*
 * Data is acknowledged by each way that it came by. That way works as far as
 * the sender knows, and it is the sender who notices if not.
 */
static void send_acks(struct peer *peer)
{
	for (int way = LINK_WAY_RELAY; way < WAYS; way++) {
		if (!peer->ack_now || !(peer->acks_owed & WAY_BIT(way)))
			continue;
		if (!transmit_bare(peer, way, FRAME_ACK, 0, 0) &&
		    !(way == LINK_WAY_FABRIC && peer->is_blocked))
			clear_acks_owed(peer, way);
	}
	if (!peer->acks_owed)
		peer->ack_now = false;
}

/* Polling fast enough to do without this would take a share of a core. */
static void send_wake(struct peer *peer)
{
	struct frame wake = { .kind = FRAME_ACK,
			      .way = plain_way(peer),
			      .wakes = true };

	if (!peer->wake_due)
		return;
	if (!channel_is_settled(&peer->channel))
		dial_ensure(peer);
	if (transmit(peer, &wake, NULL, 0))
		peer->wake_due = false;
}

static void dial_if_needed(struct peer *peer)
{
	const struct mesh *mesh = peer->mesh;

	if (!peer_is_node(peer) || is_fabric_only(peer) || !peer->contact ||
	    peer_conn(peer))
		return;
	if (peer->probe.cross_check_due ||
	    (!takes_fabric(peer) && !channel_is_settled(&peer->channel))) {
		dial_ensure(peer);
	} else if (peer->dial_due) {
		if (mesh->config.self > peer->id)
			dial_ensure(peer);
		else
			peer->dial_at = mesh_now(mesh) + DIAL_COURTESY;
	}
	peer->dial_due = false;
}

void outbound_pump(struct peer *peer)
{
	enum link_way way;
	uint64_t relayed = peer->nonces[LINK_WAY_RELAY];

	if (peer->has_ended)
		return;
	dial_if_needed(peer);
	send_pings(peer);

	way = outbound_way(peer);
	if (way != LINK_WAY_NONE) {
		send_chunks(peer, way);
		if (peer->hurry_due &&
		    transmit_bare(peer,
				  has_choice(peer, way) &&
						  !way_choice_prefers_fabric(
							  &peer->choice, 0) ?
					  LINK_WAY_TCP :
					  way,
				  FRAME_ACK, 0, 0))
			peer->hurry_due = false;
	}
	send_acks(peer);
	send_wake(peer);

	flush(peer, LINK_WAY_TCP);
	if (relayed != peer->nonces[LINK_WAY_RELAY])
		flush(peer, LINK_WAY_RELAY);
	if (way == LINK_WAY_FABRIC)
		probe_note_backlog(&peer->probe,
				   peer->is_blocked ||
					   !channel_is_settled(&peer->channel),
				   false, mesh_now(peer->mesh));
	peer_schedule(peer);
}

void outbound_hello(struct peer *peer, struct conn *conn)
{
	struct frame frame = { .kind = FRAME_HELLO, .way = LINK_WAY_TCP };

	queue_on_conn(peer, conn, &frame, NULL, 0);
}

void outbound_pong(struct peer *peer, const struct frame *ping)
{
	if (ping->way == LINK_WAY_FABRIC) {
		peer->pong_due = true;
		peer->pong_epoch = MAX(peer->pong_epoch, ping->sequence);
	} else if (ping->way == LINK_WAY_TCP) {
		peer->cross_check_pong_due = true;
		peer->cross_check_epoch = ping->sequence;
	} else if (transmit_bare(peer, ping->way, FRAME_PONG, ping->type,
				 ping->sequence)) {
		flush(peer, ping->way);
	}
	peer_touch(peer);
}
