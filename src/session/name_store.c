/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A lookup finds a name if each side lies within the other's range. A key is a
 * duplicate if it stands in the same range already, and the new publisher lies
 * within that.
 */
#include "session/name_store.h"

#include <string.h>

#include "util/map.h"

/* About what the structures around a name or an awaited key take. */
#define ITEM_COST 256

struct process {
	char nspace[NSPACE_BYTES];
	uint32_t rank;
};

/* A process that has published or waits. */
struct owner {
	LIST_ENTRY(owner) entry;
	struct process process;
	char *host;
	TAILQ_HEAD(, published) names;
	TAILQ_HEAD(, lookup) lookups;
};

/* All that is known under one key. */
struct slot {
	TAILQ_HEAD(, published) names;
	TAILQ_HEAD(interest_list, interest) interests;
	char key[];
};

struct published {
	TAILQ_ENTRY(published) of_slot, of_owner;
	struct slot *slot;
	struct owner *owner;
	enum name_range range;
	enum name_life life;
	struct blob *value;
};

/* A waiting lookup's place in the queue for one of its keys. */
struct interest {
	TAILQ_ENTRY(interest) entry;
	struct slot *slot;
	struct lookup *lookup;
};

struct lookup {
	TAILQ_ENTRY(lookup) entry;
	struct owner *owner;
	struct caller caller;
	struct blob *call;
	struct name_request request;
	struct interest *interests;
};

struct name_store {
	struct rpc *rpc;
	LIST_HEAD(, owner) owners;
	struct map slots, by_process, by_caller;
	size_t bytes;
};

static size_t request_cost(const struct blob *call,
			   const struct name_request *request)
{
	return call->len + ((size_t) request->count + 1) * ITEM_COST;
}

static size_t name_cost(const struct published *name)
{
	return ITEM_COST + strlen(name->slot->key) + name->value->len;
}

static struct slot *slot_find(const struct name_store *store, const char *key)
{
	return map_get(&store->slots, key, strlen(key));
}

static struct slot *slot_get(struct name_store *store, const char *key)
{
	struct slot *slot = slot_find(store, key);
	size_t len = strlen(key);

	if (!slot) {
		slot = mem_alloc(1, sizeof(*slot) + len + 1);
		memcpy(slot->key, key, len + 1);
		TAILQ_INIT(&slot->names);
		TAILQ_INIT(&slot->interests);
		map_put(&store->slots, key, len, slot);
	}
	return slot;
}

static void slot_tidy(struct name_store *store, struct slot *slot)
{
	if (TAILQ_EMPTY(&slot->names) && TAILQ_EMPTY(&slot->interests))
		free(map_remove(&store->slots, slot->key, strlen(slot->key)));
}

static struct process process_of(const struct caller *caller, uint32_t rank)
{
	struct process process = { .rank = rank };

	memcpy(process.nspace, caller->address.nspace, sizeof(process.nspace));
	return process;
}

static struct owner *owner_get(struct name_store *store,
			       const struct caller *caller,
			       const struct name_request *request)
{
	struct process process = process_of(caller, request->rank);
	struct owner *owner =
		map_get(&store->by_process, &process, sizeof(process));

	if (!owner) {
		owner = mem_new(struct owner);
		owner->process = process;
		owner->host = mem_strdup(request->host);
		TAILQ_INIT(&owner->names);
		TAILQ_INIT(&owner->lookups);
		map_put(&store->by_process, &process, sizeof(process), owner);
		LIST_INSERT_HEAD(&store->owners, owner, entry);
	}
	return owner;
}

static bool are_within(enum name_range range, const struct owner *a,
		       const struct owner *b)
{
	switch (range) {
	case RANGE_PROCESS:
		return a == b;
	case RANGE_NODE:
		return !strcmp(a->host, b->host);
	case RANGE_JOB:
		return !strcmp(a->process.nspace, b->process.nspace);
	default:
		return true;
	}
}

static void name_destroy(struct name_store *store, struct published *name)
{
	store->bytes -= name_cost(name);
	TAILQ_REMOVE(&name->slot->names, name, of_slot);
	TAILQ_REMOVE(&name->owner->names, name, of_owner);
	slot_tidy(store, name->slot);
	blob_unref(name->value);
	free(name);
}

/* The one of the narrowest range, or NULL. */
static struct published *name_find(const struct name_store *store,
				   const char *key, const struct owner *seeker,
				   enum name_range range)
{
	const struct slot *slot = slot_find(store, key);
	struct published *name, *best = NULL;

	if (!slot)
		return NULL;
	TAILQ_FOREACH (name, &slot->names, of_slot)
		if (are_within(range, seeker, name->owner) &&
		    are_within(name->range, seeker, name->owner) &&
		    (!best || name->range < best->range))
			best = name;
	return best;
}

static void lookup_destroy(struct name_store *store, struct lookup *lookup)
{
	for (uint32_t i = 0; i < lookup->request.count; i++) {
		struct interest *interest = &lookup->interests[i];

		if (!interest->slot)
			continue;
		TAILQ_REMOVE(&interest->slot->interests, interest, entry);
		slot_tidy(store, interest->slot);
	}
	store->bytes -= request_cost(lookup->call, &lookup->request);
	map_remove(&store->by_caller, &lookup->caller, sizeof(lookup->caller));
	TAILQ_REMOVE(&lookup->owner->lookups, lookup, entry);
	blob_unref(lookup->call);
	free(lookup->request.names);
	free(lookup->interests);
	free(lookup);
}

static uint32_t collect(const struct name_store *store,
			const struct owner *seeker,
			const struct name_request *request, struct name *found)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < request->count; i++) {
		const char *key = request->names[i].key;
		const struct published *name =
			name_find(store, key, seeker, request->range);

		if (name)
			found[count++] = (struct name){
				key,
				name->value->data,
				name->value->len,
				name->owner->process.nspace,
				name->owner->process.rank,
			};
	}
	return count;
}

static void reply_with(const struct name_store *store,
		       const struct caller *caller, struct name *found,
		       uint32_t count)
{
	size_t bytes = 0;

	for (uint32_t i = 0; i < count; i++)
		bytes += found[i].value_len;
	if (!count || bytes > NAME_STORE_BYTES_MAX)
		rpc_refuse(store->rpc, caller,
			   count ? STATUS_LIMIT : STATUS_NOT_FOUND);
	else
		rpc_reply(store->rpc, caller, CALL_LOOKUP,
			  &(struct msg_names){ found, count });
}

/* Returns whether it found enough, and so has answered. */
static bool try_lookup(struct name_store *store, const struct caller *caller,
		       const struct owner *seeker,
		       const struct name_request *request)
{
	struct name *found = mem_alloc(request->count, sizeof(*found));
	uint32_t count = collect(store, seeker, request, found);
	bool enough = count >= request->wait_for;

	if (enough)
		reply_with(store, caller, found, count);
	for (uint32_t i = 0; enough && i < count; i++) {
		struct published *name =
			name_find(store, found[i].key, seeker, request->range);

		if (name && name->life == LIFE_FIRST_READ)
			name_destroy(store, name);
	}
	free(found);
	return enough;
}

/* Takes over request->names. */
static void hold_lookup(struct name_store *store, const struct envelope *call,
			struct owner *seeker, struct name_request *request)
{
	struct lookup *lookup = mem_new(struct lookup);

	*lookup = (struct lookup){
		.owner = seeker,
		.caller = call->from,
		.call = blob_ref(call->body),
		.request = *request,
		.interests =
			mem_alloc(request->count, sizeof(*lookup->interests)),
	};
	for (uint32_t i = 0; i < request->count; i++) {
		struct slot *slot = slot_get(store, request->names[i].key);
		const struct interest *first = TAILQ_FIRST(&slot->interests);

		/* A lookup that names a key twice stands in its queue once. */
		if (first && first->lookup == lookup)
			continue;
		lookup->interests[i] =
			(struct interest){ .slot = slot, .lookup = lookup };
		TAILQ_INSERT_HEAD(&slot->interests, &lookup->interests[i],
				  entry);
	}
	request->names = NULL;
	store->bytes += request_cost(lookup->call, &lookup->request);
	map_put(&store->by_caller, &lookup->caller, sizeof(lookup->caller),
		lookup);
	TAILQ_INSERT_TAIL(&seeker->lookups, lookup, entry);
}

/* The oldest first, as a name may be for its first reader alone. */
static void wake_lookups(struct name_store *store, const char *key)
{
	struct slot *slot = slot_find(store, key);
	struct interest *interest =
		slot ? TAILQ_LAST(&slot->interests, interest_list) : NULL;

	while (interest) {
		struct lookup *lookup = interest->lookup;

		interest = TAILQ_PREV(interest, interest_list, entry);
		if (try_lookup(store, &lookup->caller, lookup->owner,
			       &lookup->request))
			lookup_destroy(store, lookup);
	}
}

static bool is_duplicate(const struct name_store *store, const char *key,
			 const struct owner *owner, enum name_range range)
{
	const struct slot *slot = slot_find(store, key);
	const struct published *name;

	if (!slot)
		return false;
	TAILQ_FOREACH (name, &slot->names, of_slot)
		if (name->range == range &&
		    are_within(range, owner, name->owner))
			return true;
	return false;
}

static void add_name(struct name_store *store, struct owner *owner,
		     const struct name_request *request,
		     const struct name *given)
{
	struct published *name = mem_new(struct published);

	*name = (struct published){
		.slot = slot_get(store, given->key),
		.owner = owner,
		.range = request->range,
		.life = request->life,
		.value = blob_copy(given->value, given->value_len),
	};
	store->bytes += name_cost(name);
	TAILQ_INSERT_TAIL(&name->slot->names, name, of_slot);
	TAILQ_INSERT_TAIL(&owner->names, name, of_owner);
}

/* All or none. */
static enum status publish(struct name_store *store, struct owner *owner,
			   const struct name_request *request)
{
	for (uint32_t i = 0; i < request->count; i++)
		if (is_duplicate(store, request->names[i].key, owner,
				 request->range))
			return STATUS_DUPLICATE;
	for (uint32_t i = 0; i < request->count; i++)
		if (!is_duplicate(store, request->names[i].key, owner,
				  request->range))
			add_name(store, owner, request, &request->names[i]);
	for (uint32_t i = 0; i < request->count; i++)
		wake_lookups(store, request->names[i].key);
	return STATUS_OK;
}

static enum status unpublish(struct name_store *store, struct owner *owner,
			     const struct name_request *request)
{
	bool any = !request->count;
	struct published *name, *next;

	if (!request->count)
		TAILQ_FOREACH_SAFE (name, &owner->names, of_owner, next)
			name_destroy(store, name);
	for (uint32_t i = 0; i < request->count; i++) {
		while ((name = name_find(store, request->names[i].key, owner,
					 RANGE_PROCESS))) {
			name_destroy(store, name);
			any = true;
		}
	}
	return any ? STATUS_OK : STATUS_NOT_FOUND;
}

/* Drops its lookups, and its names that last as long as it or its job. */
static void owner_ended(struct name_store *store, struct owner *owner,
			bool job_too)
{
	struct published *name, *next_name;
	struct lookup *lookup, *next_lookup;

	TAILQ_FOREACH_SAFE (lookup, &owner->lookups, entry, next_lookup) {
		rpc_refuse(store->rpc, &lookup->caller, STATUS_UNREACHABLE);
		lookup_destroy(store, lookup);
	}
	TAILQ_FOREACH_SAFE (name, &owner->names, of_owner, next_name)
		if (name->life == LIFE_PROCESS ||
		    (job_too && name->life == LIFE_JOB))
			name_destroy(store, name);
	if (!TAILQ_EMPTY(&owner->names))
		return;
	map_remove(&store->by_process, &owner->process, sizeof(owner->process));
	LIST_REMOVE(owner, entry);
	free(owner->host);
	free(owner);
}

static void on_forget(void *arg, const struct envelope *call)
{
	struct name_store *store = arg;
	const struct msg_forget *ended = call->message;
	struct process process = process_of(&call->from, ended->rank);
	struct owner *owner =
		map_get(&store->by_process, &process, sizeof(process));

	if (owner)
		owner_ended(store, owner, false);
}

static bool is_sound(const struct name_request *request)
{
	for (uint32_t i = 0; i < request->count; i++)
		if (!*request->names[i].key ||
		    strlen(request->names[i].key) > NAME_KEY_MAX)
			return false;
	return request->wait_for <= request->count;
}

/* STATUS_COUNT if it has been answered, or will be later. */
static enum status serve(struct name_store *store, const struct envelope *call,
			 struct name_request *request)
{
	bool fits = store->bytes + request_cost(call->body, request) <=
		    NAME_STORE_BYTES_MAX;
	struct owner *owner = owner_get(store, &call->from, request);

	if (call->call == CALL_UNPUBLISH)
		return unpublish(store, owner, request);
	if (call->call == CALL_PUBLISH)
		return fits ? publish(store, owner, request) : STATUS_LIMIT;
	if (try_lookup(store, &call->from, owner, request))
		return STATUS_COUNT;
	if (!fits)
		return STATUS_LIMIT;
	name_store_withdraw(store, &call->from);
	hold_lookup(store, call, owner, request);
	return STATUS_COUNT;
}

static void on_request(void *arg, const struct envelope *call)
{
	struct name_store *store = arg;
	enum status status = is_sound(call->message) ?
				     serve(store, call, call->message) :
				     STATUS_BAD_REQUEST;

	if (status != STATUS_COUNT)
		rpc_answer(store->rpc, &call->from, status, NULL);
}

void name_store_withdraw(struct name_store *store, const struct caller *caller)
{
	struct lookup *lookup =
		map_get(&store->by_caller, caller, sizeof(*caller));

	if (lookup)
		lookup_destroy(store, lookup);
}

void name_store_job_ended(struct name_store *store, const char *nspace)
{
	struct owner *owner, *next;

	for (owner = LIST_FIRST(&store->owners); owner; owner = next) {
		next = LIST_NEXT(owner, entry);
		if (!strcmp(owner->process.nspace, nspace))
			owner_ended(store, owner, true);
	}
}

struct name_store *name_store_create(struct rpc *rpc)
{
	struct name_store *store = mem_new(struct name_store);

	store->rpc = rpc;
	rpc_serve(rpc, CALL_PUBLISH, on_request, store);
	rpc_serve(rpc, CALL_LOOKUP, on_request, store);
	rpc_serve(rpc, CALL_UNPUBLISH, on_request, store);
	rpc_serve(rpc, CALL_FORGET, on_forget, store);
	return store;
}

void name_store_destroy(struct name_store *store)
{
	struct owner *owner, *next;

	for (owner = LIST_FIRST(&store->owners); owner; owner = next) {
		next = LIST_NEXT(owner, entry);
		unpublish(store, owner, &(struct name_request){ 0 });
		owner_ended(store, owner, true);
	}
	free(store);
}
