/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The libfabric objects behind one RDM endpoint, for one thread at a time. */
#ifndef PMIX_FAB_FABRIC_HANDLES_H
#define PMIX_FAB_FABRIC_HANDLES_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "fabric/library.h"
#include "fabric/slots.h"
#include "fabric/types.h"
#include "util/macros.h"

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

	const struct slots *slots;
	/* By slot. */
	struct buffer *buffers;
	STAILQ_HEAD(buffer_queue, buffer) unposted;
	SLIST_HEAD(, operation) failed;
	uint64_t last_key;
};

#endif
