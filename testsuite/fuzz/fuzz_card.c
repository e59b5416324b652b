/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A card that is accepted has just one encoding. */
#include <assert.h>
#include <string.h>

#include "fuzz.h"
#include "link/card.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct card card;
	struct blob *again;

	if (!card_decode(&card, data, len))
		return 0;
	again = card_encode(&card);
	assert(again->len == len && !memcmp(again->data, data, len));
	blob_unref(again);
	return 0;
}
