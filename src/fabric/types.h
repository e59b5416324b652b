/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What fabric.h and the parts behind it have in common. */
#ifndef PMIX_FAB_FABRIC_TYPES_H
#define PMIX_FAB_FABRIC_TYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "util/clock.h"

/* Room for 64 KiB of payload and a frame's header. */
#define FABRIC_MESSAGE_MAX (65536 + 256)

/* For this long after a message or a wake-up, polling is quick. */
#define FABRIC_ALERT MILLISECONDS(20)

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
	/* The process opens no other, so it need not look at all devices. */
	bool is_sole;
};

struct worker_plan {
	struct fabric_config config;
	/* A node without a device that could be used is no failure. */
	bool is_optional;
	/* May be NULL. The child calls it first, and exits if it is false. */
	bool (*prepare)(struct fabric_config *config);
};

#endif
