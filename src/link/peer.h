/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A mesh's peers, on which its other parts stand. From the bottom up, those are
 * control, then reach, relay and dial, then outbound, inbound and mesh itself.
 *
 * A peer lasts as long as its mesh, so a pointer to one never dangles, and an
 * ended peer's old frames stay refused.
 */
#ifndef PMIX_FAB_PEER_H
#define PMIX_FAB_PEER_H

#include "link/channel.h"
#include "link/contact.h"
#include "link/mesh_io.h"
#include "link/notices.h"
#include "link/probe.h"
#include "link/spare_contacts.h"
#include "link/way_choice.h"
#include "util/map.h"

#define WAYS (LINK_WAY_FABRIC + 1)
#define WAY_BIT(way) (1U << (way))

/* The type of a ping, and of its answer. */
enum ping_purpose {
	PING_FABRIC,
	PING_CROSS_CHECK,
	/* After a failed dial: is the peer there at all? */
	PING_RELAY,
};

enum watch_state {
	WATCH_NONE,
	/* In the mesh's next question to the head. */
	WATCH_QUEUED,
	WATCH_ASKED,
};

struct timed_message {
	/* 0 if there is none. */
	usec_t began_at;
	/* Of the one before. */
	usec_t ended_at;
	/* The acknowledgement that ends it, or 0 until all has been sent. */
	uint64_t end;
	uint32_t len;
	bool by_fabric;
};

struct peer {
	struct mesh *mesh;
	SLIST_ENTRY(peer) all_entry, timed_entry, blocked_entry;
	STAILQ_ENTRY(peer) dirty_entry;
	uint32_t id;
	bool is_timed, is_blocked, is_dirty;

	struct channel channel;
	struct frame_key key_out, key_in;
	uint64_t nonces[WAYS];
	struct replay_filter filters[WAYS];

	/* Data that we have yet to acknowledge, and the ways it came by. */
	size_t owed_bytes;
	uint32_t owed_chunks;
	unsigned acks_owed;
	usec_t ack_at;
	bool ack_now, is_hurried, hurry_due;

	/* We mean to send to it, so ways to it are worth opening. */
	bool is_wanted;
	enum watch_state watch;
	struct blob *contact;
	uint8_t edition;
	bool listens;

	bool dial_due, dial_is_ready, has_relayed, relay_ping_due;
	uint8_t unanswered_dials;
	/* Both exist only until simultaneous dials have been resolved. */
	struct conn *dialled, *accepted;
	usec_t dial_at;
	/* Why the last dial failed, or 0. */
	int dial_error;
	/* When the relay first reached it, though dials went unanswered. */
	usec_t unreached_since;

	bool has_fabric_address, pong_due, cross_check_pong_due, wake_due;
	/* Until when our last frame has it poll the fabric quickly. */
	usec_t alert_until;
	fabric_addr_t fabric_address;
	struct probe probe;
	struct way_choice choice;
	/* For the message that is being sent in the normal lane. */
	struct way_plan plan;
	usec_t message_began_at;
	struct timed_message timed;
	/* The last of the peer's tests, by fabric ping and by cross-check. */
	uint64_t pong_epoch, cross_check_epoch;
	char *fabric_error;

	/* On the head: news for this node, and senders that it has held up. */
	struct writer news;
	struct map held_up;
	STAILQ_HEAD(, held_sender) held_order;
	usec_t resume_at;

	/* An end that waits for the peer's last frames. */
	usec_t end_at;
	enum link_end coming_end;
	unsigned troubles_told;
	bool has_joined, was_told_goodbye, has_ended, has_fallen_back;
};

enum mesh_phase {
	MESH_RUNNING,
	MESH_LEAVING,
	MESH_SAID_GOODBYE,
	MESH_LEFT,
};

struct mesh {
	struct mesh_config config;
	const struct mesh_io *io;
	void *io_arg;
	const struct links_ops *ops;
	void *arg;
	enum mesh_phase phase;
	uint64_t first_nonce;

	struct map peers;
	SLIST_HEAD(peer_list, peer) all;
	/* Those with a deadline, and those that wait for room on the fabric. */
	struct peer_list timed, blocked;
	/* Those that may have something to send. */
	STAILQ_HEAD(, peer) dirty;
	struct notices *notices;
	bool is_deferred;
	usec_t timer_at;
	unsigned troubles_told;

	size_t backlog;
	uint64_t bytes_by_way[WAYS];
	uint32_t fallbacks;

	/* On a node. */
	struct peer *head;
	struct blob *contact;
	uint8_t edition;
	/* NULL unless the endpoint is open. */
	char *provider;
	bool fabric_is_polled, avoids_fabric;
	/* Each link takes the way that it has found to be faster. */
	bool chooses_way;
	struct map peers_by_address;
	struct spare_contacts spare_contacts;
	/* Some dial has failed, so the head relays while others are pending. */
	bool suspects_firewall;
	struct writer questions;
	usec_t ask_at;
	/* While leaving: the peer that was last seen to hold us up. */
	struct peer *awaited;

	/* On the head. */
	struct directory *directory;
	size_t connected_nodes;
};

static inline usec_t mesh_now(const struct mesh *mesh)
{
	return mesh->io->now(mesh->io_arg);
}

static inline bool mesh_is_head(const struct mesh *mesh)
{
	return mesh->config.self == LINK_HEAD;
}

/* Whether the link joins two nodes, rather than a node and the head. */
static inline bool peer_is_node(const struct peer *peer)
{
	return peer->id != LINK_HEAD && !mesh_is_head(peer->mesh);
}

bool mesh_is_other_node(const struct mesh *mesh, uint32_t id);
struct peer *mesh_find_peer(const struct mesh *mesh, uint32_t id);
struct peer *mesh_peer(struct mesh *mesh, uint32_t id);
void mesh_defer(struct mesh *mesh);
void mesh_wake_by(struct mesh *mesh, usec_t when);
/* `peer` is NULL for trouble of our own. */
void mesh_trouble(struct mesh *mesh, struct peer *peer,
		  enum link_trouble trouble, const char *format, ...)
	PRINTF_LIKE(4, 5);
/* Have outbound_pump() called before the loop next waits. */
void peer_touch(struct peer *peer);
/* Call after setting one of the peer's deadlines. */
void peer_schedule(struct peer *peer);
void peer_queue(struct peer *peer, enum lane_id lane, uint8_t type,
		struct blob *const *parts, size_t count);
void peer_count_fallback(struct peer *peer);
void peer_end(struct peer *peer, enum link_end end, const char *why);
/* The head says that it has ended. */
void peer_end_as_told(struct peer *peer, enum link_end end);

void peer_destroy(void *peer);

/* Takes over `bytes`, which are that contact in wire form. */
void peer_take_contact(struct peer *peer, const struct contact *contact,
		       struct blob *bytes);

/* The connection to send on, or NULL. */
struct conn *peer_conn(const struct peer *peer);
void peer_close_conn(struct peer *peer, struct conn **slot);
void peer_hang_up(struct peer *peer);

/* Frames may have been lost: send again all that is unanswered. */
void peer_resend(struct peer *peer);
/* Acknowledge by `way` at once, whether or not data came by it. */
void peer_force_ack(struct peer *peer, enum link_way way);

#endif
