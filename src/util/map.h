/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A map from byte strings to pointers. A zeroed struct map is empty. */
#ifndef PMIX_FAB_UTIL_MAP_H
#define PMIX_FAB_UTIL_MAP_H

#include <stddef.h>

struct map {
	void *root;
	size_t count;
};

void *map_get(const struct map *map, const void *key, size_t len);

/* Copies the key. Returns the value that it had before, or NULL. */
void *map_put(struct map *map, const void *key, size_t len, void *value);

/* Returns the value that the key had, or NULL. */
void *map_remove(struct map *map, const void *key, size_t len);

/* Empties the map. `destroy` may be NULL, and must not use the map. */
void map_clear(struct map *map, void (*destroy)(void *value));

#endif
