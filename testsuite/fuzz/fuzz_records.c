/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Any record, chosen by the first byte. What is accepted has one encoding. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "../unit/all_records.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	struct reader in = reader_of(data, len);
	const struct record_type *type =
		all_records[get_u8(&in) % ARRAY_SIZE(all_records)].type();
	void *record = mem_alloc(1, type->size);

	if (record_decode(in, type, record, (struct bounds){ 8, 4 })) {
		struct blob *again = blob_from_record(type, record);

		assert(again->len == in.left &&
		       !memcmp(again->data, in.next, in.left));
		blob_unref(again);
	}
	record_free(type, record);
	free(record);
	return 0;
}
