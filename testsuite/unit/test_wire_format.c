/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Builds with the same WIRE_FORMAT may meet in a step, so it must change with
 * all that they send each other.
 */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "all_records.h"
#include "coll/message.h"
#include "conf/settings.h"
#include "link/contact.h"
#include "link/frame.h"
#include "proto/head_address.h"
#include "unit.h"

/* Never change the digest alone. */
#define KNOWN_FORMAT "wire2"
#define KNOWN_DIGEST "de6e2d0509ec79aa147fc155a6ae8bed"

static void put_layout(struct writer *out, const struct record_type *type)
{
	for (const struct field *field = type->fields; field->kind; field++) {
		put_u32(out, field->kind);
		put_u32(out, field->is_list + 2U * field->is_column);
		put_u32(out, field->length);
		put_u32(out, field->limit);
		if (field->kind == ITEM_STRUCT)
			put_layout(out, field->type());
		else if (field->kind < ITEM_BYTES)
			put_u32(out, field->item_size);
	}
	put_u32(out, ITEM_NONE);
}

static void put_records(struct writer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(all_records); i++)
		put_layout(out, all_records[i].type());
	for (size_t i = 0; i < CALL_COUNT; i++) {
		put_layout(out, call_types[i].request());
		put_layout(out, call_types[i].reply());
		put_u32(out, call_types[i].flags);
	}
	/* Settings travel by their place in the table. */
	for (size_t i = 0; i < SETTING_COUNT; i++)
		put_text(out,
			 setting_table[i].key ?: setting_table[i].variable);
}

static void put_sample(struct writer *out, struct blob *sample)
{
	put_bytes(out, sample->data, sample->len);
	blob_unref(sample);
}

/* What has a layout of its own. */
static void put_headers(struct writer *out)
{
	const struct frame frame = {
		.kind = FRAME_DATA,
		.way = LINK_WAY_TCP,
		.hurry = true,
		.wakes = true,
		.type = 1,
		.source = 2,
		.target = 3,
		.total = 4,
		.nonce = 5,
		.sequence = 6,
		.acks = { 7, 8 },
	};
	const struct coll_header coll = {
		.id = { "name", 1 }, .epoch = 2, .size = 3, .index = 4
	};
	const struct contact contact = {
		.node = 1,
		.edition = 2,
		.address.ss_family = AF_INET,
		.fabric = CONTACT_FABRIC_OPEN,
		.provider = "efa",
		.name = "name",
		.name_len = 4,
	};
	uint8_t header[FRAME_HEADER_BYTES];

	frame_seal(header, &frame, &(struct frame_key){ "key" }, NULL, 0);
	put_bytes(out, header, sizeof(header));
	put_sample(out, coll_header_encode(&coll));
	put_sample(out, contact_encode(&contact));
}

START_TEST(the_format_has_not_changed_without_its_name)
{
	uint8_t digest[crypto_generichash_BYTES_MIN];
	char text[2 * sizeof(digest) + 1];
	struct writer out = { 0 };

	put_records(&out);
	put_headers(&out);
	crypto_generichash(digest, sizeof(digest), out.data, out.len, NULL, 0);
	free(out.data);
	sodium_bin2hex(text, sizeof(text), digest, sizeof(digest));
	ck_assert_msg(
		!strcmp(WIRE_FORMAT, KNOWN_FORMAT) &&
			!strcmp(text, KNOWN_DIGEST),
		"the wire format is now %s: raise WIRE_FORMAT, and note both here",
		text);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_format_has_not_changed_without_its_name);
}
