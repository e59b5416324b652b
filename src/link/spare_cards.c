/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/spare_cards.h"

#include <string.h>

struct spare_card {
	uint8_t edition;
	uint16_t len;
	uint8_t bytes[];
};

void spare_cards_keep(struct spare_cards *cards, const struct card *card,
		      struct reader bytes)
{
	struct spare_card *spare =
		map_get(&cards->by_node, &card->node, sizeof(card->node));

	if (spare && spare->edition >= card->edition)
		return;
	spare = mem_resize(spare, 1, sizeof(*spare) + bytes.left);
	spare->edition = card->edition;
	spare->len = (uint16_t) bytes.left;
	memcpy(spare->bytes, bytes.next, bytes.left);
	map_put(&cards->by_node, &card->node, sizeof(card->node), spare);
}

struct blob *spare_cards_take(struct spare_cards *cards, uint32_t node)
{
	struct spare_card *spare =
		map_remove(&cards->by_node, &node, sizeof(node));
	struct blob *bytes = spare ? blob_copy(spare->bytes, spare->len) : NULL;

	free(spare);
	return bytes;
}

void spare_cards_clear(struct spare_cards *cards)
{
	map_clear(&cards->by_node, free);
}
