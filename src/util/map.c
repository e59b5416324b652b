/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The C library's balanced tree: no choice of keys can make it slow. */
#include "util/map.h"

#include <search.h>
#include <string.h>

#include "util/mem.h"

struct map_entry {
	const void *key;
	size_t len;
	void *value;
	unsigned char stored_key[];
};

static int entry_compare(const void *left, const void *right)
{
	const struct map_entry *a = left, *b = right;

	if (a->len != b->len)
		return a->len < b->len ? -1 : 1;
	return memcmp(a->key, b->key, a->len);
}

static struct map_entry *entry_find(const struct map *map, const void *key,
				    size_t len)
{
	struct map_entry wanted = { .key = key, .len = len };
	struct map_entry **node = tfind(&wanted, &map->root, entry_compare);

	return node ? *node : NULL;
}

static void *entry_remove(struct map *map, struct map_entry *entry)
{
	void *value = entry->value;

	tdelete(entry, &map->root, entry_compare);
	map->count--;
	free(entry);
	return value;
}

void *map_get(const struct map *map, const void *key, size_t len)
{
	const struct map_entry *entry = entry_find(map, key, len);

	return entry ? entry->value : NULL;
}

void *map_put(struct map *map, const void *key, size_t len, void *value)
{
	struct map_entry *entry = entry_find(map, key, len);
	void *old = entry ? entry->value : NULL;

	if (!entry) {
		entry = mem_alloc(1, sizeof(*entry) + len);
		entry->key = memcpy(entry->stored_key, key, len);
		entry->len = len;
		if (!tsearch(entry, &map->root, entry_compare))
			mem_exhausted();
		map->count++;
	}
	entry->value = value;
	return old;
}

void *map_remove(struct map *map, const void *key, size_t len)
{
	struct map_entry *entry = entry_find(map, key, len);

	return entry ? entry_remove(map, entry) : NULL;
}

void map_clear(struct map *map, void (*destroy)(void *value))
{
	while (map->root) {
		/* POSIX: a node begins with a pointer to its element. */
		void *value =
			entry_remove(map, *(struct map_entry **) map->root);

		if (destroy)
			destroy(value);
	}
}
