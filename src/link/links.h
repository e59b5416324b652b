/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ordered, authenticated, exactly-once channel to each peer, over the
 * fabric, TCP, or a relay through the head, whichever works.
 *
 * The peers are one head, which listens, and numbered nodes, which dial it and
 * hand in a contact with their addresses. Only peers in use take memory, so
 * node numbers may be sparse. A message may be sent to a peer that has yet to
 * start, or to oneself.
 */
#ifndef PMIX_FAB_LINKS_H
#define PMIX_FAB_LINKS_H

#include <event2/event.h>
#include <sys/socket.h>

#include "io/tcp.h"
#include "link/types.h"

struct worker;
struct links;

struct links_config {
	/* A number below node_count, or LINK_HEAD. */
	uint32_t self;
	uint32_t node_count;
	uint8_t key[LINK_KEY_BYTES];
	/* A listening socket, which the links take over, or -1. */
	int listener;
	/* How long the head or a node may be cut off. 0: LINK_SILENCE_MAX. */
	usec_t silence_limit;
	/* A node gives up before the head does, rather than after. */
	bool nodes_yield;

	/* The rest is for nodes. */
	struct sockaddr_storage head;
	/* Where other nodes reach the listener; the port is ignored. */
	struct sockaddr_storage address;
	enum transport transport;
	/* The links take it over. NULL for no fabric. */
	struct worker *worker;
};

/* Copies the configuration. A node starts dialling the head. */
struct links *links_create(struct event_base *base,
			   const struct links_config *config,
			   const struct links_ops *ops, void *arg);
void links_destroy(struct links *links);

/*
 * Share the listener with another protocol. A connection is offered once its
 * first bytes have come, or after some seconds without any.
 */
void links_divert_strangers(struct links *links, link_divert_f *divert,
			    void *arg);

/* Use the worker, if there is one, as soon as its endpoint is open. */
void links_open_fabric(struct links *links);

/* As their namesakes in fabric/worker.h. They accept NULL. */
void links_give_service(struct links *links, const char *variables);
void links_end_service(struct links *links);

/* To compare them: have messages take TCP, though the fabric works. */
void links_avoid_fabric(struct links *links, bool avoid);

/* What is open, or why it is not. NULL if there is nothing to say. */
const char *links_describe_fabric(const struct links *links);

/* Fetch the contacts of `nodes` and open links to them, ahead of their use. */
void links_prepare(struct links *links, const uint32_t *nodes, size_t count);

/* Hear of `node`'s end, even if that is past, without sending to it. */
void links_watch(struct links *links, uint32_t node);

/* End the link with `node` for good, as if its machine had fallen silent. */
void links_ban(struct links *links, uint32_t node);

/*
 * Send `parts`, one after another, as one message; the links take their own
 * references. What is sent to a peer that has ended is dropped.
 */
void links_send(struct links *links, uint32_t peer, uint8_t type,
		struct blob *const *parts, size_t count);

/* The same, but it overtakes all that links_send() has queued. */
void links_send_urgent(struct links *links, uint32_t peer, uint8_t type,
		       struct blob *const *parts, size_t count);

/* Contacts that travel by other means spare the head a question. */
void links_put_contact(const struct links *links, struct writer *out);
void links_get_contact(struct links *links, struct reader *in);

/* Say whether messages are expected soon. */
void links_set_busy(struct links *links, bool busy);

/* Bytes that wait to be acknowledged, for all peers together. */
size_t links_backlog(const struct links *links);

/* What the settings and this node's devices call for. */
enum link_way links_best_way(const struct links *links);

/* The way that the next message to `peer` would take. */
enum link_way links_way(const struct links *links, uint32_t peer);

/*
 * Between the head and a node: whether the other's machine has taken all that
 * was sent, or has left it unanswered for `limit`.
 */
enum tcp_health links_health(const struct links *links, uint32_t peer,
			     usec_t limit);

void links_get_stats(const struct links *links, struct links_stats *stats);

/* Deliver what was sent, say goodbye, then call ops->left. */
void links_leave(struct links *links);

#endif
