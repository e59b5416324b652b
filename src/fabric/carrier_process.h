/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A carrier's child, and what passes between it and its parent. Messages go
 * through shared memory. All that is rare goes in datagrams.
 */
#ifndef PMIX_FAB_FABRIC_CARRIER_PROCESS_H
#define PMIX_FAB_FABRIC_CARRIER_PROCESS_H

#include "fabric/ring.h"

/* The child is woken for no fewer, as it has the other half posted. */
#define REPOST_BATCH (SLOTS_TO_RECEIVE / 2)

/* Mapped by both. */
struct carrier_rings {
	/* To the child: messages to send, and receive slots that it may reuse.
	 */
	struct ring to_send, to_repost;
	/* From it. */
	struct ring sent, received;
	/* As fabric_set_busy(); and fabric_wake() is wanted. */
	atomic_uint is_busy, is_woken;
};

struct carrier_channel {
	struct slots slots;
	struct carrier_rings *rings;
	/* Each an eventfd that is watched for edges, and so never read. */
	int child_wake, parent_wake;
};

enum carrier_word {
	/* To the child. */
	CARRIER_SERVICE,
	/* From it. */
	CARRIER_OPENED,
	CARRIER_FAILED,
	CARRIER_PEER_FAILED,
};

struct carrier_header {
	uint32_t word, peer;
};

#define CARRIER_BODY_MAX 8192

struct carrier_datagram {
	struct carrier_header header;
	/* With room to end any text. */
	char body[CARRIER_BODY_MAX + 1];
};

_Noreturn void carrier_process_run(int socket,
				   const struct carrier_channel *channel,
				   const struct carrier_plan *plan);

/* The length of the body, which a NUL then follows, or -errno. */
ssize_t carrier_read(int socket, struct carrier_datagram *datagram, int flags);

/* Returns 0 or -errno. */
int carrier_write(int socket, struct carrier_header header, const void *body,
		  size_t len, int flags);

#endif
