/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "hub/minutes.h"

#include <stdio.h>
#include <string.h>

#include "util/map.h"

/* Past this, the oldest is forgotten. */
#define MINUTES_BYTES_MAX BEQUEST_BYTES_MAX

struct key {
	uint8_t name[PARTY_NAME_BYTES];
	char nspace[NSPACE_BYTES];
};

struct minute {
	TAILQ_ENTRY(minute) entry;
	struct key key;
	uint32_t generation;
	struct blob *reply;
};

struct minutes {
	struct map by_key;
	TAILQ_HEAD(, minute) all;
	size_t bytes;
};

static struct key key_of(const char *nspace, const struct msg_meet *meet)
{
	struct key key = { 0 };

	memcpy(key.name, meet->name, sizeof(key.name));
	(void) snprintf(key.nspace, sizeof(key.nspace), "%s", nspace);
	return key;
}

static size_t cost_of(const struct blob *reply)
{
	return 2 * sizeof(struct minute) + reply->len;
}

static void minute_free(void *minute)
{
	blob_unref(((struct minute *) minute)->reply);
	free(minute);
}

static void forget(struct minutes *minutes, struct key key)
{
	struct minute *minute = map_remove(&minutes->by_key, &key, sizeof(key));

	if (!minute)
		return;
	minutes->bytes -= cost_of(minute->reply);
	TAILQ_REMOVE(&minutes->all, minute, entry);
	minute_free(minute);
}

void minutes_keep(struct minutes *minutes, const char *nspace,
		  const struct msg_meet *meet, struct blob *reply)
{
	struct key key = key_of(nspace, meet);
	struct minute *minute;

	if (!meet->may_repeat || !meet->other_count ||
	    cost_of(reply) > MINUTES_BYTES_MAX)
		return;
	forget(minutes, key);
	while (minutes->bytes + cost_of(reply) > MINUTES_BYTES_MAX)
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		forget(minutes, TAILQ_FIRST(&minutes->all)->key);

	minute = mem_new(struct minute);
	minute->key = key;
	minute->generation = meet->generation;
	minute->reply = blob_ref(reply);
	minutes->bytes += cost_of(reply);
	map_put(&minutes->by_key, &key, sizeof(key), minute);
	TAILQ_INSERT_TAIL(&minutes->all, minute, entry);
}

struct blob *minutes_find(const struct minutes *minutes, const char *nspace,
			  const struct msg_meet *meet)
{
	struct key key = key_of(nspace, meet);
	const struct minute *minute =
		map_get(&minutes->by_key, &key, sizeof(key));

	return minute && minute->generation == meet->generation ?
		       minute->reply :
		       NULL;
}

struct minutes *minutes_create(void)
{
	struct minutes *minutes = mem_new(struct minutes);

	TAILQ_INIT(&minutes->all);
	return minutes;
}

void minutes_destroy(struct minutes *minutes)
{
	map_clear(&minutes->by_key, minute_free);
	free(minutes);
}
