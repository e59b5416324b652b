/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What links.h and the parts behind it have in common. */
#ifndef PMIX_FAB_LINK_TYPES_H
#define PMIX_FAB_LINK_TYPES_H

#include "conf/settings.h"
#include "util/blob.h"
#include "util/clock.h"

#define LINK_HEAD UINT32_MAX
/* Linux itself gives up on unanswered data after about as long. */
#define LINK_SILENCE_MAX SECONDS(15 * 60)
#define LINK_KEY_BYTES 32
#define LINK_MESSAGE_MAX ((size_t) 4095 << 20)
/* Message types below this are the caller's. */
#define LINK_TYPE_LIMIT 192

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
	 * with fabric trouble under TRANSPORT_FABRIC.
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

/* Returns whether it has taken over `fd`, which has just been accepted. */
typedef bool link_divert_f(void *arg, int fd);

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

#endif
