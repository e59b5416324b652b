/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A network in virtual time, on which the links' real logic (link/mesh.h) runs
 * for a head and any number of nodes. Everything follows from the seed.
 *
 * Its TCP keeps order and pushes back; its fabric reorders and duplicates. Use
 * the mesh_ functions on a host's mesh, and the fields below to make faults.
 */
#ifndef PMIX_FAB_LINK_NET_H
#define PMIX_FAB_LINK_NET_H

#include "link/mesh.h"

struct link_net;

struct link_net_config {
	uint32_t node_count;
	uint64_t seed;
	/* Each frame takes a random time up to these. */
	usec_t tcp_delay, fabric_delay;
	unsigned duplicate_percent;
	/* If set, it sees each frame that is sent. */
	void (*tap)(void *arg, uint32_t from, struct blob *frame);
	void *tap_arg;
};

enum firewall {
	FIREWALL_OPEN,
	FIREWALL_REJECTS,
	FIREWALL_DROPS,
};

/* What becomes of the fabric messages that a host sends. */
enum fabric_fault {
	FABRIC_FAULT_NONE,
	FABRIC_FAULT_LOSES,
	FABRIC_FAULT_LOSES_LONG,
	/* Loses them, and reports that. */
	FABRIC_FAULT_REPORTS,
	/* Takes none: -EAGAIN, again and again. */
	FABRIC_FAULT_JAMS,
	FABRIC_FAULTS
};

struct link_host {
	/* NULL before its start and after its death. */
	struct mesh *mesh;
	/* For dials to this host. */
	enum firewall firewall;
	enum fabric_fault fabric_fault;
	/* Its fabric has no wait descriptor. Set it before that opens. */
	bool is_polled;

	/* Counted by the network. */
	size_t frames_sent, frames_received, writes;
	size_t open_conns, peak_backlog;
};

struct link_start {
	enum transport transport;
	/* NULL for no fabric. It must outlive the network. */
	const char *provider;
	usec_t fabric_opens_after;
	const struct links_ops *ops;
	void *arg;
};

/* The step's key. */
extern const uint8_t link_net_key[LINK_KEY_BYTES];

struct link_net *link_net_create(const struct link_net_config *config);
void link_net_destroy(struct link_net *net);

/* `id` is a node's number, or LINK_HEAD, which must start first. */
struct link_host *link_net_host(struct link_net *net, uint32_t id);
struct mesh *link_net_start(struct link_net *net, uint32_t id,
			    const struct link_start *start);

/* Its process exits. Not from within a callback. */
void link_net_kill(struct link_net *net, uint32_t id);

/* Its process is stopped, or goes on. */
void link_net_stop(struct link_net *net, uint32_t id, bool stopped);

/* Reset its connections with other nodes, losing what is on the way. */
void link_net_reset_conns(struct link_net *net, uint32_t id);

/* A stranger connects and sends `frames`. Returns whether it is kept. */
bool link_net_intrude(struct link_net *net, uint32_t id,
		      struct blob *const *frames, size_t count);

/* From now on, each frame takes a random time up to these. */
void link_net_set_delays(struct link_net *net, usec_t tcp, usec_t fabric);

usec_t link_net_now(const struct link_net *net);

/* Run one event. Returns false if there is none: all hosts are idle. */
bool link_net_step(struct link_net *net);
void link_net_run_for(struct link_net *net, usec_t span);

#endif
