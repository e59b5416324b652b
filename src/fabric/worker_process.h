/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A worker's child, and what passes between it and its parent. Messages go
 * through shared memory. All that is rare goes in datagrams.
 */
#ifndef PMIX_FAB_FABRIC_WORKER_PROCESS_H
#define PMIX_FAB_FABRIC_WORKER_PROCESS_H

#include "fabric/ring.h"

/* The child is woken for no fewer, as it has the other half posted. */
#define REPOST_BATCH (SLOTS_TO_RECEIVE / 2)

/* Mapped by both. */
struct worker_rings {
	/* To the child: messages to send, and receive slots that it may reuse.
	 */
	struct ring to_send, to_repost;
	/* From it. */
	struct ring sent, received;
	/* As fabric_set_busy(); and fabric_wake() is wanted. */
	atomic_uint is_busy, is_woken;
};

struct worker_channel {
	struct slots slots;
	struct worker_rings *rings;
	/* Each an eventfd that is watched for edges, and so never read. */
	int child_wake, parent_wake;
};

enum worker_word {
	/* To the child. */
	WORKER_SERVICE,
	/* From it. */
	WORKER_OPENED,
	WORKER_FAILED,
	WORKER_PEER_FAILED,
};

struct worker_header {
	uint32_t word, peer;
};

#define WORKER_BODY_MAX 8192

struct worker_datagram {
	struct worker_header header;
	/* With room to end any text. */
	char body[WORKER_BODY_MAX + 1];
};

_Noreturn void worker_process_run(int socket,
				  const struct worker_channel *channel,
				  const struct worker_plan *plan);

/* The length of the body, which a NUL then follows, or -errno. */
ssize_t worker_read(int socket, struct worker_datagram *datagram, int flags);

/* Returns 0 or -errno. */
int worker_write(int socket, struct worker_header header, const void *body,
		 size_t len, int flags);

#endif
