/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the ranks of `pmix-fab check` do together, by PMIx. */
#ifndef PMIX_FAB_CHECK_RANKS_H
#define PMIX_FAB_CHECK_RANKS_H

#include <pmix.h>

struct place {
	uint32_t rank, rank_count, node, node_count;
	/* It is its node's first rank, which speaks for the node. */
	bool leads;
};

void ranks_join(struct place *place);

/* Exits on failure: the step then has no way to bring findings together. */
void ranks_require(pmix_status_t status, const char *what);

/* NULL unless it is there, and of that type. Nothing is fetched from afar. */
pmix_value_t *ranks_get(pmix_rank_t rank, const char *key,
			pmix_data_type_t type);
uint32_t ranks_get_number(pmix_rank_t rank, const char *key,
			  pmix_data_type_t type);

/* The bytes of the next leading rank from `rank` on, which it moves past. */
pmix_value_t *ranks_get_next(uint32_t *rank, uint32_t rank_count,
			     const char *key);

/* A fence that collects all values. It puts nothing if `len` is 0. */
void ranks_exchange(const char *key, void *data, size_t len);
void ranks_barrier(void);

/* The nodes that one is tried against. */
uint32_t ranks_partner_count(const struct place *place);
uint32_t ranks_partner(const struct place *place, uint32_t turn);

/* A small value for few readers, which costs the other ranks nothing. */
void ranks_publish(const char *key, const void *data, size_t len);
bool ranks_look_up(const char *key, void *data, size_t len);

#endif
