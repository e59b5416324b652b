/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keys and their values as text, under a limit on memory. */
#ifndef PMIX_FAB_PMI_PROTOCOL_STORE_H
#define PMIX_FAB_PMI_PROTOCOL_STORE_H

#include <stdbool.h>

#include "util/map.h"

/* Starts zeroed, but for `bytes_max`. */
struct store {
	struct map values;
	size_t bytes, bytes_max;
};

/* A later value replaces an earlier one. Returns false if there is no room. */
bool store_set(struct store *store, const char *key, const char *value);

/* NULL if it is missing. */
const char *store_get(const struct store *store, const char *key);

void store_clear(struct store *store);

#endif
