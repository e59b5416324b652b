/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PMI-1.1 and PMI-2.0 wire protocols for the ranks of one node, as MPICH
 * and Slurm's libpmi2 speak them. It has no I/O or clock: deadlines are the
 * caller's, and so is not reading from a rank that leaves its answers unread.
 *
 * Ranks are named by `local`, their index on this node. Each learns its rank
 * and the size in the handshake, but needs PMI_SPAWNED=1 in its environment if
 * it was spawned. Text from ranks is passed on as it came, so escape it to
 * print it.
 */
#ifndef PMIX_FAB_PMI_PROTOCOL_PMI_SERVER_H
#define PMIX_FAB_PMI_PROTOCOL_PMI_SERVER_H

#include "pmi/protocol/types.h"

struct pmi_server;

struct pmi_config {
	/* Names the key-value space. Letters, digits and ".-_@:" are safe. */
	const char *job_name;
	/* The job that spawned this one, or NULL. */
	const char *parent_name;
	uint32_t size;
	uint32_t universe_size;
	uint32_t local_count;
	/* By local index. `app_numbers` may be NULL, for all 0. */
	const uint32_t *ranks;
	const uint32_t *app_numbers;
	/* The most memory for the key-value space. 0: PMI_STORE_MAX. */
	size_t store_max;
};

/* Copies the configuration. Costs little until a rank speaks. */
struct pmi_server *pmi_server_create(const struct pmi_config *config,
				     const struct pmi_ops *ops,
				     void *arg) NEVER_NULL;

/* Makes no callback. Accepts NULL. */
void pmi_server_destroy(struct pmi_server *server);

/* Forget the job, as the tasks start another. Tickets lapse. */
void pmi_server_restart(struct pmi_server *server, const char *job_name);

/* Sets a key on this node alone. Returns false if it passes a limit. */
bool pmi_server_set(struct pmi_server *server, const char *key,
		    const char *value);

/* What was read from a rank's socket, cut anywhere. */
void pmi_server_receive(struct pmi_server *server, uint32_t local,
			const void *bytes, size_t len);

/* The rank has gone: nothing more is written to it, and its tickets lapse. */
void pmi_server_close(struct pmi_server *server, uint32_t local);

/* The same, and open and later barriers go on without it. */
void pmi_server_excuse(struct pmi_server *server, uint32_t local);

/*
 * Ends the barrier with all nodes' `pairs`, end to end. Returns 0, or fails the
 * barrier and returns -ENOSPC for a full store or -EPROTO for unsound pairs.
 */
int pmi_server_fence_done(struct pmi_server *server, const struct blob *all);

/* Fails the open barrier, whether or not ops->fence has been called. */
void pmi_server_fence_failed(struct pmi_server *server, const char *why);

/* Whether that rank has entered a barrier that is still open. */
bool pmi_server_in_barrier(const struct pmi_server *server, uint32_t local);

/*
 * Both return whether the ticket was still open. `value` is NULL for a request
 * whose answer has none.
 */
bool pmi_server_answer(struct pmi_server *server, uint64_t ticket,
		       const char *value);
bool pmi_server_refuse(struct pmi_server *server, uint64_t ticket,
		       const char *why);

#endif
