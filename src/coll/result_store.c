/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "coll/result_store.h"

#include <string.h>

#include "util/map.h"

struct item {
	/* First, so that a pointer to it is one to this. */
	struct stored_result result;
	TAILQ_ENTRY(item) entry;
	bool is_old;
	uint8_t key[];
};

struct result_store {
	struct map by_key;
	/* The newest first. */
	TAILQ_HEAD(item_list, item) items;
	size_t bytes, bytes_max;
};

struct result_store *result_store_create(size_t bytes_max)
{
	struct result_store *store = mem_new(struct result_store);

	TAILQ_INIT(&store->items);
	store->bytes_max = bytes_max;
	return store;
}

static size_t cost_of(const struct item *item)
{
	return 2 * (sizeof(*item) + item->result.key_len) +
	       item->result.data->len;
}

static void item_free(void *item)
{
	blob_unref(((struct item *) item)->result.data);
	free(item);
}

void result_store_destroy(struct result_store *store)
{
	map_clear(&store->by_key, item_free);
	free(store);
}

static void forget(struct result_store *store, struct item *item)
{
	store->bytes -= cost_of(item);
	TAILQ_REMOVE(&store->items, item, entry);
	item_free(map_remove(&store->by_key, item->key, item->result.key_len));
}

void result_store_forget(struct result_store *store, const void *key,
			 size_t key_len)
{
	struct item *item = map_get(&store->by_key, key, key_len);

	if (item)
		forget(store, item);
}

void result_store_keep(struct result_store *store, const void *key,
		       size_t key_len, uint32_t version, struct blob *data)
{
	struct item *item = mem_alloc(1, sizeof(*item) + key_len);

	memcpy(item->key, key, key_len);
	item->result = (struct stored_result){ version, blob_ref(data), key_len,
					       item->key };
	result_store_forget(store, key, key_len);
	store->bytes += cost_of(item);
	while (store->bytes > store->bytes_max && !TAILQ_EMPTY(&store->items))
		forget(store, TAILQ_LAST(&store->items, item_list));
	map_put(&store->by_key, item->key, key_len, item);
	TAILQ_INSERT_HEAD(&store->items, item, entry);
}

const struct stored_result *result_store_find(const struct result_store *store,
					      const void *key, size_t key_len)
{
	return map_get(&store->by_key, key, key_len);
}

const struct stored_result *result_store_next(const struct result_store *store,
					      const struct stored_result *newer)
{
	return (const struct stored_result
			*) (newer ? TAILQ_NEXT((const struct item *) newer,
					       entry) :
				    TAILQ_FIRST(&store->items));
}

void result_store_age(struct result_store *store)
{
	struct item *item, *next;

	TAILQ_FOREACH_SAFE (item, &store->items, entry, next) {
		if (item->is_old)
			forget(store, item);
		else
			item->is_old = true;
	}
}
