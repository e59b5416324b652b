/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A map that counts what it holds. */
#include "pmi/protocol/store.h"

#include <string.h>

#include "util/mem.h"

/* About what the map and the allocator add to each pair. */
#define PAIR_OVERHEAD 128

static size_t cost(const char *key, const char *value)
{
	return value ? strlen(key) + strlen(value) + PAIR_OVERHEAD : 0;
}

bool store_set(struct store *store, const char *key, const char *value)
{
	size_t bytes = store->bytes - cost(key, store_get(store, key)) +
		       cost(key, value);

	if (bytes > store->bytes_max)
		return false;
	store->bytes = bytes;
	free(map_put(&store->values, key, strlen(key), mem_strdup(value)));
	return true;
}

const char *store_get(const struct store *store, const char *key)
{
	return map_get(&store->values, key, strlen(key));
}

void store_clear(struct store *store)
{
	map_clear(&store->values, free);
	store->bytes = 0;
}
