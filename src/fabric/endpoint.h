/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The libfabric objects behind one RDM endpoint. One thread at a time uses
 * them. Opening and closing can block.
 */
#ifndef PMIX_FAB_ENDPOINT_H
#define PMIX_FAB_ENDPOINT_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "common/util.h"
#include "fabric/fabric.h"
#include "fabric/library.h"

struct endpoint {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_eq *eq;
	struct fid_wait *wait_set;
	struct fid_cq *cq;
	struct fid_av *av;
	size_t av_size;
	struct fid_ep *ep;
	/* -1 if the provider has to be polled. */
	int wait_fd;
	void *name;
	size_t name_len;

	LIST_HEAD(, buffer) buffers;
	/* Send buffers not in use, and receive buffers not posted. */
	SLIST_HEAD(, buffer) spare, unposted;
	SLIST_HEAD(, operation) failed;
	uint64_t last_key;
};

/* Returns NULL and sets `why`, to be freed, if it cannot be opened. */
struct endpoint *endpoint_open(const struct fabric_config *config, char **why);

/* Accepts NULL. efa spins in here until the device has finished its sends. */
void endpoint_close(struct endpoint *endpoint);

/* Whether it is safe to sleep until wait_fd is readable. */
bool endpoint_may_wait(struct endpoint *endpoint);

/* Adds a peer's name to the address vector. Returns 0 or -errno. */
int endpoint_insert(struct endpoint *endpoint, const void *name, size_t len,
		    fi_addr_t *address);

/* A name of this endpoint's format as text, to be freed. */
char *endpoint_describe(const struct endpoint *endpoint, const void *name,
			size_t len);

#endif
