/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What ranks commit and read goes to us, not to OpenPMIx's store. That would
 * hand each rank a record of every other, and keep 2 KiB for each beside its
 * data. So do their collectives, of which OpenPMIx would tell us only when the
 * last local member has come, and whose messages it knows only for its own
 * release.
 */
#ifndef PMIX_FAB_HOST_OPENPMIX_CLIENTS_H
#define PMIX_FAB_HOST_OPENPMIX_CLIENTS_H

#include "host/openpmix/collective_wire.h"

struct question {
	uint32_t asker;
	/* It may be of another job, or no single rank. */
	pmix_proc_t proc;
	/* NULL for all keys. */
	const char *key;
	/* They last only for the callback. */
	const pmix_info_t *directives;
	size_t directive_count;
	/* It has a value already, and wants the latest. */
	bool is_refresh;
};

struct clients_ops {
	/* If not, the rank waits in its init until clients_resume(). */
	bool (*may_initialise)(void *arg);
	/*
	 * A rank initialises, and gets what OpenPMIx holds of its job. These
	 * add to that: for all ranks alike, which is kept; and then for this
	 * one, after which response_send() must follow.
	 */
	void (*describe_job)(void *arg, struct response *response);
	void (*describe_rank)(void *arg, struct response *response,
			      uint32_t rank);
	/* For its own node and for others. Take references to keep them. */
	void (*committed)(void *arg, uint32_t rank, uint32_t connection,
			  struct blob *local, struct blob *remote);
	void (*heartbeat)(void *arg, uint32_t rank);
	/* A rank enters one. An answer must follow. */
	void (*collective)(void *arg, const struct collective_request *request,
			   struct response *response);
	/* False leaves it to OpenPMIx. Else response_send() must follow. */
	bool (*asked)(void *arg, const struct question *question,
		      struct response *response);
};

struct clients *clients_create(const char *nspace,
			       const struct clients_ops *ops,
			       void *arg) NEVER_NULL;

/* `arg` is the clients, so that this can serve as a callback. */
void clients_resume(void *arg);

/*
 * A local rank has just connected. Returns our end of its socket, or -1. A
 * later client may get the number `connection` once this one has gone.
 */
int clients_connected(struct clients *clients, uint32_t rank,
		      uint32_t *connection);
bool clients_is_connected(uint32_t connection);

/* Remove the files that they registered. */
void clients_clean_up(void);

#endif
