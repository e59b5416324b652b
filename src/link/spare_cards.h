/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A fence brings every node's card, and few of those nodes become peers. */
#ifndef PMIX_FAB_LINK_SPARE_CARDS_H
#define PMIX_FAB_LINK_SPARE_CARDS_H

#include "link/card.h"
#include "util/map.h"

/* Starts zeroed. */
struct spare_cards {
	struct map by_node;
};

/* Unless it has a later edition. `bytes` are the card in wire form. */
void spare_cards_keep(struct spare_cards *cards, const struct card *card,
		      struct reader bytes);

/* In wire form, or NULL. It is then the caller's. */
struct blob *spare_cards_take(struct spare_cards *cards, uint32_t node);

void spare_cards_clear(struct spare_cards *cards);

#endif
