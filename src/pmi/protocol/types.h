/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What pmi_server.h and the parts behind it have in common. */
#ifndef PMIX_FAB_PMI_PROTOCOL_TYPES_H
#define PMIX_FAB_PMI_PROTOCOL_TYPES_H

#include "util/blob.h"

/* Limits in bytes. A rank that passes one gets a protocol error. */
#define PMI_LINE_MAX (64 << 10)
/* A PMI-2 message, or all lines of a PMI-1 spawn. */
#define PMI_MESSAGE_MAX (512 << 10)
/* A key, or the name of a service. */
#define PMI_KEY_MAX 256
/* A value, or a port. */
#define PMI_VALUE_MAX 1024
/* What a node's ranks put between two barriers; also its node attributes. */
#define PMI_NODE_BYTES_MAX ((size_t) 256 << 20)
#define PMI_STORE_MAX ((size_t) 4000 << 20)
/* A count: the requests of one rank's threads that wait for an answer. */
#define PMI_WAITING_MAX 64

#define PMI_JOB_NAME_MAX 255

struct pmi_pair {
	const char *key, *value;
};

struct pmi_app {
	const char *command;
	uint32_t process_count;
	/* Without the command. */
	const char **args;
	size_t arg_count;
	/* MPI_Info, such as "wdir", "host" and "path". */
	struct pmi_pair *info;
	size_t info_count;
};

struct pmi_spawn {
	struct pmi_app *apps;
	size_t app_count;
	/* For pmi_server_set() on each node of the new job. */
	struct pmi_pair *preset;
	size_t preset_count;
};

/*
 * Their arguments last for the call. All but `write` and `node_of` may call any
 * function here but pmi_server_receive() and pmi_server_destroy(). A `ticket`
 * is for pmi_server_answer(), then or later.
 */
struct pmi_ops {
	/* One whole answer for the rank's socket. */
	void (*write)(void *arg, uint32_t local, const void *bytes, size_t len);
	/* Asked of every rank of the job, when the first here initialises. */
	uint32_t (*node_of)(void *arg, uint32_t rank);

	/* Its answer has been written. */
	void (*finalised)(void *arg, uint32_t local);
	/*
	 * `text` may be empty. `code` is NULL if the client sent none, as
	 * libpmi2 does; that one exits with its code straight afterwards.
	 */
	void (*aborted)(void *arg, uint32_t local, const int *code,
			const char *text);
	/* A protocol error. The rank has been told, and is now ignored. */
	void (*failed)(void *arg, uint32_t local, const char *why);

	/* The first rank of this node has entered a barrier. */
	void (*barrier_opened)(void *arg);
	/*
	 * The last has. `pairs`, which may be empty, is this node's share in
	 * pmi_server_fence_done(). Take a reference to keep it.
	 */
	void (*fence)(void *arg, struct blob *pairs);

	/*
	 * A rank waits for a node attribute. The server answers when that is
	 * put; the ticket is for refusing at a deadline.
	 */
	void (*attribute_awaited)(void *arg, uint32_t local, uint64_t ticket,
				  const char *key);
	void (*publish)(void *arg, uint32_t local, uint64_t ticket,
			const char *service, const char *port);
	/* Its answer is the port. It does not wait for the service. */
	void (*lookup)(void *arg, uint32_t local, uint64_t ticket,
		       const char *service);
	void (*unpublish)(void *arg, uint32_t local, uint64_t ticket,
			  const char *service);
	/* Its answer is the name of the new job. */
	void (*spawn)(void *arg, uint32_t local, uint64_t ticket,
		      const struct pmi_spawn *spawn);
};

#endif
