/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A contact that is accepted has just one encoding. */
#include <assert.h>
#include <string.h>

#include "fuzz.h"
#include "link/contact.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct contact contact;
	struct blob *again;

	if (!contact_decode(&contact, data, len))
		return 0;
	again = contact_encode(&contact);
	assert(again->len == len && !memcmp(again->data, data, len));
	blob_unref(again);
	return 0;
}
