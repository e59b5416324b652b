/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/pairs.h"

#include <string.h>

#include "util/map.h"

void pairs_put(struct writer *pairs, const struct pair *pair)
{
	put_text(pairs, pair->key);
	put_u8(pairs, pair->qualified);
	put_bytes(pairs, pair->packed, pair->len);
}

bool pairs_next(struct reader *pairs, struct pair *pair)
{
	if (!pairs->left)
		return false;
	pair->key = get_text(pairs);
	pair->qualified = get_u8(pairs);
	pair->packed = get_bytes(pairs, &pair->len);
	return !pairs->failed;
}

bool pairs_have(const struct blob *pairs, const char *key, bool qualified)
{
	struct reader in = pairs ? blob_reader(pairs) : reader_of(NULL, 0);
	struct pair pair;

	while (pairs_next(&in, &pair))
		if (pair.qualified == qualified && !strcmp(pair.key, key))
			return true;
	return false;
}

/* Of two with qualifiers, a reader takes the later if those are the same. */
static const void *identity_of(const struct pair *pair, size_t *len)
{
	*len = pair->qualified ? pair->len : strlen(pair->key);
	return pair->qualified ? pair->packed : pair->key;
}

/* Adds the one of `pairs` that begins at `start`. */
static void put_one(struct writer *out, const struct blob *pairs,
		    const uint8_t *start)
{
	struct reader in =
		reader_of(start, (size_t) (pairs->data + pairs->len - start));
	struct pair pair;

	if (pairs_next(&in, &pair))
		pairs_put(out, &pair);
}

/* As a client's commits do, which repeat all that it has put. */
static bool renews_all(const struct blob *earlier, const struct blob *later)
{
	struct reader before = blob_reader(earlier), in = blob_reader(later);
	struct pair old, pair;

	while (pairs_next(&before, &old))
		if (!pairs_next(&in, &pair) || old.qualified ||
		    pair.qualified || strcmp(old.key, pair.key) != 0)
			return false;
	return true;
}

struct blob *pairs_merge(const struct blob *earlier, struct blob *later)
{
	/* Where each pair of `later` starts, until it has been taken. */
	struct map renewed = { 0 };
	struct writer merged = { 0 };
	const uint8_t *start;
	const void *identity;
	struct reader in;
	struct pair pair;
	size_t len;

	if (!earlier || renews_all(earlier, later))
		return blob_ref(later);
	for (in = blob_reader(later), start = later->data;
	     pairs_next(&in, &pair);
	     start = later->data + later->len - in.left) {
		identity = identity_of(&pair, &len);
		map_put(&renewed, identity, len, (void *) start);
	}
	for (in = blob_reader(earlier); pairs_next(&in, &pair);) {
		identity = identity_of(&pair, &len);
		if (!(start = map_get(&renewed, identity, len))) {
			pairs_put(&merged, &pair);
		} else if (!pair.qualified) {
			put_one(&merged, later, start);
			map_remove(&renewed, identity, len);
		}
	}
	for (in = blob_reader(later); pairs_next(&in, &pair);) {
		identity = identity_of(&pair, &len);
		if (map_get(&renewed, identity, len))
			pairs_put(&merged, &pair);
	}
	map_clear(&renewed, NULL);
	return blob_from_writer(&merged);
}

struct blob *pairs_changes(const struct blob *earlier, const struct blob *later)
{
	struct reader before = blob_reader(earlier), in = blob_reader(later);
	struct writer changes = { 0 };
	bool any_same = false;
	struct pair old, pair;

	while (pairs_next(&in, &pair)) {
		bool had = pairs_next(&before, &old);

		if (pair.qualified || (had && strcmp(old.key, pair.key) != 0)) {
			any_same = false;
			break;
		}
		if (had && old.len == pair.len &&
		    !memcmp(old.packed, pair.packed, pair.len))
			any_same = true;
		else if (any_same || in.left)
			pairs_put(&changes, &pair);
	}
	if (any_same)
		return blob_from_writer(&changes);
	free(changes.data);
	return NULL;
}
