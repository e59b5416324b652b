/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What fabric.h and the parts behind it have in common. */
#ifndef PMIX_FAB_FABRIC_TYPES_H
#define PMIX_FAB_FABRIC_TYPES_H

#include <stdint.h>
#include <sys/socket.h>

/* Room for 64 KiB of payload and a frame's header. */
#define FABRIC_MESSAGE_MAX (65536 + 256)

typedef uint64_t fabric_addr_t;

struct fabric_config {
	/* NULL: whichever suits this node's RDMA device. */
	const char *provider;
	/* NULL: the one nearest to this process. */
	const char *domain;
	/* The address that a provider on top of IP binds to. */
	struct sockaddr_storage source;
	/* How many peers the endpoint may come to know. */
	uint32_t peer_count;
};

#endif
