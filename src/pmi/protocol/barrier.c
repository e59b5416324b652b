/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/protocol/barrier.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define RING_KEY_SIZE sizeof("PMI_ring_right_4294967295")

struct barrier_member {
	bool has_entered, is_excused;
	struct caller caller;
};

struct barrier {
	struct pmi_server *server;
	/* By local rank. */
	struct barrier_member *members;
	uint32_t entered_count, missing_count;
	bool fencing;
	/* The pairs put here since the last barrier that succeeded. */
	struct writer fresh;
	/* How many of those bytes the open fence carries. */
	size_t fresh_fenced;
};

struct barrier *barrier_create(struct pmi_server *server)
{
	struct barrier *barrier = mem_new(struct barrier);

	barrier->server = server;
	barrier->members =
		mem_alloc(server->client_count, sizeof(*barrier->members));
	barrier->missing_count = server->client_count;
	return barrier;
}

void barrier_destroy(struct barrier *barrier)
{
	free(barrier->fresh.data);
	free(barrier->members);
	free(barrier);
}

void barrier_reset(struct barrier *barrier)
{
	free(barrier->fresh.data);
	*barrier = (struct barrier){ .server = barrier->server,
				     .members = barrier->members };
	for (uint32_t i = 0; i < barrier->server->client_count; i++) {
		barrier->members[i].has_entered = false;
		barrier->missing_count += !barrier->members[i].is_excused;
	}
}

bool barrier_put(const struct caller *caller, const char *key,
		 const char *value)
{
	struct pmi_server *server = caller->client->server;
	struct barrier *barrier = server->barrier;

	if (barrier->fresh.len > PMI_NODE_BYTES_MAX) {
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
	put_text(&barrier->fresh, key);
	put_text(&barrier->fresh, value);
	if (barrier->fresh.failed)
		mem_exhausted();
	return true;
}

static void fence_if_all_entered(struct barrier *barrier)
{
	struct blob *pairs;

	if (!barrier->entered_count || barrier->missing_count ||
	    barrier->fencing)
		return;
	barrier->fencing = true;
	barrier->fresh_fenced = barrier->fresh.len;
	pairs = blob_copy(barrier->fresh.data, barrier->fresh.len);
	barrier->server->ops.fence(barrier->server->arg, pairs);
	blob_unref(pairs);
}

void barrier_enter(const struct caller *caller)
{
	struct pmi_server *server = caller->client->server;
	struct barrier *barrier = server->barrier;
	struct barrier_member *member =
		&barrier->members[caller->client->local];

	if (member->has_entered) {
		caller_fail(caller, "it entered a barrier that it was in");
		return;
	}
	member->has_entered = true;
	member->caller = *caller;
	barrier->missing_count--;
	if (!barrier->entered_count++)
		server->ops.barrier_opened(server->arg);
	fence_if_all_entered(barrier);
}

void barrier_excuse(struct barrier *barrier, uint32_t local)
{
	struct barrier_member *member = &barrier->members[local];

	if (!member->is_excused && !member->has_entered)
		barrier->missing_count--;
	member->is_excused = true;
	fence_if_all_entered(barrier);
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

static void release(struct barrier *barrier, const char *why)
{
	for (uint32_t i = 0; i < barrier->server->client_count; i++) {
		struct barrier_member *member = &barrier->members[i];

		if (!member->has_entered)
			continue;
		member->has_entered = false;
		barrier->missing_count += !member->is_excused;
		if (why)
			caller_refuse(&member->caller, why);
		else if (member->caller.kind == ANSWER_RING)
			answer_ring(&member->caller);
		else
			caller_answer(&member->caller, NULL);
	}
	barrier->entered_count = 0;
	barrier->fencing = false;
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
static void forget_fenced(struct barrier *barrier)
{
	struct writer old = barrier->fresh;

	barrier->fresh = (struct writer){ 0 };
	if (old.len > barrier->fresh_fenced)
		put_raw(&barrier->fresh, old.data + barrier->fresh_fenced,
			old.len - barrier->fresh_fenced);
	free(old.data);
}

int barrier_fence_done(struct barrier *barrier, const struct blob *all)
{
	int rc;

	if (!barrier->fencing)
		return 0;
	rc = apply(barrier->server, blob_reader(all));
	if (rc) {
		release(barrier, rc == -ENOSPC ?
					 "the key-value space is full" :
					 "another node sent unsound pairs");
		return rc;
	}
	forget_fenced(barrier);
	release(barrier, NULL);
	return 0;
}

void barrier_fence_failed(struct barrier *barrier, const char *why)
{
	release(barrier, why ? why : "");
}

bool barrier_has(const struct barrier *barrier, uint32_t local)
{
	return barrier->members[local].has_entered;
}

bool barrier_is_excused(const struct barrier *barrier, uint32_t local)
{
	return barrier->members[local].is_excused;
}
