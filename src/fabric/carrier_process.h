/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A carrier's child, and the datagrams that pass between it and its parent. */
#ifndef PMIX_FAB_FABRIC_CARRIER_PROCESS_H
#define PMIX_FAB_FABRIC_CARRIER_PROCESS_H

#include <sys/uio.h>

#include "fabric/types.h"

/*
 * The messages to one peer that the child may have to hold. It tells of every
 * half as many that the provider has taken.
 */
#define CARRIER_WINDOW 8

enum carrier_word {
	/* To the child. */
	CARRIER_SERVICE,
	CARRIER_ADD_PEER,
	CARRIER_SEND,
	CARRIER_WAKE,
	/* From it. */
	CARRIER_OPENED,
	CARRIER_FAILED,
	CARRIER_RECEIVED,
	CARRIER_ROOM,
	CARRIER_PEER_FAILED,
};

struct carrier_header {
	uint16_t word;
	/* In each datagram to the child. */
	uint16_t is_busy;
	uint32_t peer;
};

struct carrier_datagram {
	struct carrier_header header;
	/* With room to end any text. */
	char body[FABRIC_MESSAGE_MAX + 1];
};

_Noreturn void carrier_process_run(int socket, const struct carrier_plan *plan);

/* The length of the body, which a NUL then follows, or -errno. */
ssize_t carrier_read(int socket, struct carrier_datagram *datagram, int flags);

/* Returns 0 or -errno. */
int carrier_write(int socket, struct carrier_header header,
		  const struct iovec *parts, size_t count, int flags);

#endif
