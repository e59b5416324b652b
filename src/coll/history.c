/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A counter for each name, and a few bits on what it has passed. */
#include "coll/history.h"

#define REMEMBERED 64

struct series {
	uint32_t next;
	/* Bit n: generation next - 1 - n was cancelled, and never entered. */
	uint64_t skipped;
};

_Static_assert(sizeof(struct coll_id) == COLL_NAME_BYTES + sizeof(uint32_t),
	       "ids are map keys, so they must have no padding");

void history_clear(struct history *history)
{
	map_clear(&history->names, free);
	map_clear(&history->cancelled, NULL);
}

static struct series series_read(const struct history *history,
				 const struct coll_id *id)
{
	const struct series *series =
		map_get(&history->names, id->name, COLL_NAME_BYTES);

	return series ? *series : (struct series){ 0 };
}

/* Generations wrap, so the half that lies behind `next` is the past. */
static bool is_past(struct series series, const struct coll_id *id)
{
	return series.next - 1 - id->generation < UINT32_MAX / 2;
}

/* Passes `id`, whose turn it is, and the cancelled ones that follow it. */
static void pass(struct history *history, struct coll_id id, bool skipped)
{
	struct series *series =
		map_get(&history->names, id.name, COLL_NAME_BYTES);

	if (!series) {
		series = mem_new(struct series);
		map_put(&history->names, id.name, COLL_NAME_BYTES, series);
	}
	do {
		series->skipped = series->skipped << 1 | skipped;
		id.generation = ++series->next;
		skipped = true;
	} while (map_remove(&history->cancelled, &id, sizeof(id)));
}

uint32_t history_next(const struct history *history, const struct coll_id *id)
{
	return series_read(history, id).next;
}

void history_enter(struct history *history, struct coll_id *id)
{
	id->generation = history_next(history, id);
	pass(history, *id, false);
}

void history_cancel(struct history *history, const struct coll_id *id)
{
	struct series series = series_read(history, id);

	if (id->generation == series.next)
		pass(history, *id, true);
	else if (!is_past(series, id))
		map_put(&history->cancelled, id, sizeof(*id), history);
}

struct series *history_take(struct history *history,
			    const uint8_t name[COLL_NAME_BYTES])
{
	return map_remove(&history->names, name, COLL_NAME_BYTES);
}

void history_put_back(struct history *history,
		      const uint8_t name[COLL_NAME_BYTES],
		      struct series *series)
{
	if (map_get(&history->names, name, COLL_NAME_BYTES))
		free(series);
	else
		map_put(&history->names, name, COLL_NAME_BYTES, series);
}

bool history_is_ahead(const struct history *history, const struct coll_id *id)
{
	return !is_past(series_read(history, id), id) &&
	       !map_get(&history->cancelled, id, sizeof(*id));
}

bool history_entered(const struct history *history, const struct coll_id *id)
{
	struct series series = series_read(history, id);
	uint32_t age = series.next - 1 - id->generation;

	return is_past(series, id) &&
	       (age >= REMEMBERED || !(series.skipped >> age & 1));
}
