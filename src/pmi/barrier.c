/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The barrier, which carries each node's new pairs to all. Every node applies
 * them in the same order, so all agree on a key that was put twice.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "pmi/pmi_server.h"
#include "pmi/state.h"

#define RING_KEY_SIZE sizeof("PMI_ring_right_4294967295")

bool barrier_put(const struct caller *caller, const char *key,
		 const char *value)
{
	struct pmi_server *server = caller->client->server;

	if (server->fresh.len > PMI_NODE_BYTES_MAX) {
		caller_fail(caller,
			    "this node put more than %zu MiB without a barrier",
			    PMI_NODE_BYTES_MAX >> 20);
		return false;
	}
	if (!store_set(&server->values, key, value)) {
		caller_fail(caller, "the key-value space is full at %zu bytes",
			    server->values.bytes_max);
		return false;
	}
	put_text(&server->fresh, key);
	put_text(&server->fresh, value);
	if (server->fresh.failed)
		mem_exhausted();
	return true;
}

static void fence_if_all_entered(struct pmi_server *server)
{
	struct blob *pairs;

	if (!server->barrier_entered || server->barrier_missing ||
	    server->fencing)
		return;
	server->fencing = true;
	server->fresh_fenced = server->fresh.len;
	pairs = blob_copy(server->fresh.data, server->fresh.len);
	server->ops.fence(server->arg, pairs);
	blob_unref(pairs);
}

void barrier_enter(const struct caller *caller)
{
	struct client *client = caller->client;
	struct pmi_server *server = client->server;

	if (client->in_barrier) {
		caller_fail(caller, "it entered a barrier that it was in");
		return;
	}
	client->in_barrier = true;
	client->barrier_caller = *caller;
	server->barrier_missing--;
	if (!server->barrier_entered++)
		server->ops.barrier_opened(server->arg);
	fence_if_all_entered(server);
}

void pmi_server_excuse(struct pmi_server *server, uint32_t local)
{
	struct client *client = &server->clients[local];

	pmi_server_close(server, local);
	if (!client->excused && !client->in_barrier)
		server->barrier_missing--;
	client->excused = true;
	fence_if_all_entered(server);
}

static const char *ring_key(char key[RING_KEY_SIZE], const char *side,
			    uint32_t rank)
{
	snprintf(key, RING_KEY_SIZE, "PMI_ring_%s_%u", side, rank);
	return key;
}

void barrier_enter_ring(const struct caller *caller, const char *left,
			const char *right)
{
	uint32_t rank = caller->client->rank;
	char key[RING_KEY_SIZE];

	if (barrier_put(caller, ring_key(key, "left", rank), left) &&
	    barrier_put(caller, ring_key(key, "right", rank), right))
		barrier_enter(caller);
}

static void answer_ring(const struct caller *caller)
{
	const struct pmi_server *server = caller->client->server;
	uint32_t rank = caller->client->rank, size = server->size;
	char key[RING_KEY_SIZE];
	const char *left, *right;
	struct reply reply;

	left = store_get(&server->values,
			 ring_key(key, "right", (rank ? rank : size) - 1));
	right = store_get(&server->values,
			  ring_key(key, "left", (rank + 1) % size));
	if (!left || !right) {
		caller_refuse(caller, "a neighbour did not join the ring");
		return;
	}
	reply = caller_begin(caller, NULL);
	reply_add_number(&reply, "ring-count", rank);
	reply_add(&reply, "ring-left", left);
	reply_add(&reply, "ring-right", right);
	caller_send(caller, &reply);
}

static void release(struct pmi_server *server, const char *why)
{
	for (uint32_t i = 0; i < server->client_count; i++) {
		struct client *client = &server->clients[i];

		if (!client->in_barrier)
			continue;
		client->in_barrier = false;
		server->barrier_missing += !client->excused;
		if (why)
			caller_refuse(&client->barrier_caller, why);
		else if (client->barrier_caller.kind == ANSWER_RING)
			answer_ring(&client->barrier_caller);
		else
			caller_answer(&client->barrier_caller, NULL);
	}
	server->barrier_entered = 0;
	server->fencing = false;
}

static int apply(struct pmi_server *server, struct reader in)
{
	while (in.left) {
		const char *key = get_text(&in);
		const char *value = get_text(&in);

		if (in.failed || strlen(key) > PMI_KEY_MAX ||
		    strlen(value) > PMI_VALUE_MAX)
			return -EPROTO;
		if (!store_set(&server->values, key, value))
			return -ENOSPC;
	}
	return 0;
}

/* What other threads put during the fence goes with the next one. */
static void forget_fenced(struct pmi_server *server)
{
	struct writer old = server->fresh;

	server->fresh = (struct writer){ 0 };
	if (old.len > server->fresh_fenced)
		put_raw(&server->fresh, old.data + server->fresh_fenced,
			old.len - server->fresh_fenced);
	free(old.data);
}

int pmi_server_fence_done(struct pmi_server *server, const struct blob *all)
{
	int rc;

	if (!server->fencing)
		return 0;
	rc = apply(server, blob_reader(all));
	if (rc) {
		release(server, rc == -ENOSPC ?
					"the key-value space is full" :
					"another node sent unsound pairs");
		return rc;
	}
	forget_fenced(server);
	release(server, NULL);
	return 0;
}

void pmi_server_fence_failed(struct pmi_server *server, const char *why)
{
	release(server, why ? why : "");
}

bool pmi_server_in_barrier(const struct pmi_server *server, uint32_t local)
{
	return server->clients[local].in_barrier;
}
