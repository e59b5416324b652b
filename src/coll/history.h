/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which generations of each name have had their turn on this node. */
#ifndef PMIX_FAB_HISTORY_H
#define PMIX_FAB_HISTORY_H

#include "coll/types.h"
#include "util/map.h"

/* Starts zeroed. */
struct history {
	/* Name to struct series. */
	struct map names;
	/* The ids that were cancelled ahead of an earlier one's turn. */
	struct map cancelled;
};

void history_clear(struct history *history);

/* The generation that id->name has next. */
uint32_t history_next(const struct history *history, const struct coll_id *id);

/* Gives id->name its next generation. */
void history_enter(struct history *history, struct coll_id *id);

/* If it has not been entered, it never will be. */
void history_cancel(struct history *history, const struct coll_id *id);

/* Makes the name unknown. The caller frees the result, which may be NULL. */
struct series *history_take(struct history *history,
			    const uint8_t name[COLL_NAME_BYTES]);
/* Undoes that, unless the name has been used meanwhile. Takes over `series`. */
void history_put_back(struct history *history,
		      const uint8_t name[COLL_NAME_BYTES],
		      struct series *series);

/* Whether it has been neither entered nor cancelled. */
bool history_is_ahead(const struct history *history, const struct coll_id *id);

/* Remembers 64 generations, and takes older ones as entered. */
bool history_entered(const struct history *history, const struct coll_id *id);

#endif
