/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One ordered, authenticated, exactly-once channel to each peer, over the
 * fabric, TCP, or a relay through the head, whichever works.
 *
 * The peers are one head, which listens, and numbered nodes, which dial it and
 * hand in a card with their addresses. Only peers in use take memory, so node
 * numbers may be sparse. A message may be sent to a peer that has yet to
 * start, or to oneself.
 */
#ifndef PMIX_FAB_LINKS_H
#define PMIX_FAB_LINKS_H

#include <event2/event.h>
#include <sys/socket.h>

#include "common/blob.h"
#include "common/clock.h"
#include "io/tcp.h"

#define LINK_HEAD UINT32_MAX
/* Linux itself gives up on unanswered data after about as long. */
#define LINK_SILENCE_MAX SECONDS(15 * 60)
#define LINK_KEY_BYTES 32
#define LINK_MESSAGE_MAX ((size_t) 4095 << 20)
/* Message types below this are the caller's. */
#define LINK_TYPE_LIMIT 192

struct links;

enum link_transport {
	LINK_TRANSPORT_AUTO,
	LINK_TRANSPORT_FABRIC,
	LINK_TRANSPORT_TCP,
	/* Nodes talk through the head alone, and open no port. */
	LINK_TRANSPORT_RELAY,
};

struct links_config {
	/* A number below node_count, or LINK_HEAD. */
	uint32_t self;
	uint32_t node_count;
	uint8_t key[LINK_KEY_BYTES];
	/* A listening socket, which the links take over, or -1. */
	int listener;
	/* How long the head or a node may be cut off. 0: LINK_SILENCE_MAX. */
	usec_t silence_limit;

	/* The rest is for nodes. */
	struct sockaddr_storage head;
	/* Where other nodes reach the listener; the port is ignored. */
	struct sockaddr_storage address;
	enum link_transport transport;
	const char *provider;
	const char *domain;
};

enum link_end {
	/* It closed its links, after all that it sent had arrived. */
	LINK_END_LEFT,
	/* Its connection with the head closed without that. */
	LINK_END_DIED,
	/* Its machine stopped answering. A stopped process is not silent. */
	LINK_END_SILENT,
};

enum link_trouble {
	/* Our own endpoint could not be opened, or broke. */
	LINK_TROUBLE_NO_FABRIC,
	/* The fabric does not reach the peer, or no longer. */
	LINK_TROUBLE_FABRIC_PEER,
	/* No TCP connection can be made: the head relays. */
	LINK_TROUBLE_TCP_PEER,
	/* We cannot go on with the peer: descriptors ran out, or the like. */
	LINK_TROUBLE_FATAL,
};

/*
 * Called from the event loop, and never from within a links_ function. They
 * may call any of those but links_destroy().
 */
struct links_ops {
	/* Take a reference to keep `message`. */
	void (*receive)(void *arg, uint32_t peer, uint8_t type,
			struct blob *message);
	/* On the head, a node has dialled in; on a node, the head answered. */
	void (*joined)(void *arg, uint32_t peer);
	/*
	 * Once for each peer. The head hears of every node; a node hears of
	 * the head, and of nodes that it sends to or watches.
	 */
	void (*ended)(void *arg, uint32_t peer, enum link_end end,
		      const char *why);
	/*
	 * Once for each peer and kind. The links go on by another way, except
	 * with fabric trouble under LINK_TRANSPORT_FABRIC.
	 */
	void (*trouble)(void *arg, uint32_t peer, enum link_trouble trouble,
			const char *why);
	/*
	 * May be NULL. After links_leave(): other nodes have all that was sent
	 * to them, so the statistics are final. The head can still be told.
	 */
	void (*drained)(void *arg);
	/* After links_leave(): all that was sent has arrived, or never can. */
	void (*left)(void *arg);
};

struct links_stats {
	/* Payload sent to other nodes, by the way that it took. */
	uint64_t fabric_bytes, tcp_bytes, relayed_bytes;
	/* Peers for which a way was given up. */
	uint32_t fallbacks;
	/* NULL unless an endpoint is open. */
	const char *provider;
};

/* The ways to a peer. */
enum link_way {
	LINK_WAY_NONE,
	LINK_WAY_RELAY,
	LINK_WAY_TCP,
	LINK_WAY_FABRIC
};

/* Copies the configuration. A node starts dialling the head. */
struct links *links_create(struct event_base *base,
			   const struct links_config *config,
			   const struct links_ops *ops, void *arg);
void links_destroy(struct links *links);

/* Start loading libfabric, if the transport and this node call for it. */
void links_open_fabric(struct links *links);

/* Fetch the cards of `nodes` and open links to them, ahead of their use. */
void links_prepare(struct links *links, const uint32_t *nodes, size_t count);

/* Hear of `node`'s end, even if that is past, without sending to it. */
void links_watch(struct links *links, uint32_t node);

/*
 * Send `parts`, one after another, as one message; the links take their own
 * references. What is sent to a peer that has ended is dropped.
 */
void links_send(struct links *links, uint32_t peer, uint8_t type,
		struct blob *const *parts, size_t count);

/* The same, but it overtakes all that links_send() has queued. */
void links_send_urgent(struct links *links, uint32_t peer, uint8_t type,
		       struct blob *const *parts, size_t count);

/* Cards that travel by other means spare the head a question. */
void links_put_card(const struct links *links, struct writer *out);
void links_get_card(struct links *links, struct reader *in);

/* Say whether messages are expected soon. */
void links_set_busy(struct links *links, bool busy);

/* Bytes that wait to be acknowledged, for all peers together. */
size_t links_backlog(const struct links *links);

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
