/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What holds for every record, and the list of calls in doc/developer/wire.md.
 */
#include <stdlib.h>
#include <string.h>

#include "all_records.h"
#include "unit.h"
#include "util/file.h"

#define ROUNDS 200
#define MEMBER(type, record, offset) (*(type *) ((char *) (record) + (offset)))

static const struct bounds bounds = { .rank_count = 1000, .node_count = 7 };
static const char *const texts[] = { "a", "two words", "\xff\n$(x)", "" };
static uint64_t seed;

/* The record at hand has an INDEX into an empty list, or a value past its
 * limit. */
static bool is_unsound;
/* How many limits are yet to be kept, before one is passed. */
static int limits_kept;

static uint64_t make_number(uint64_t limit)
{
	if (!limit || !limits_kept--) {
		is_unsound = true;
		return limit;
	}
	return unit_random(&seed, 2) ? limit - 1 : unit_random(&seed, limit);
}

static void make_record(const struct record_type *type, void *record);

static void make_item(const struct field *field, void *item, const void *record)
{
	const char *text = texts[unit_random(&seed, ARRAY_SIZE(texts))];
	uint32_t limit = field->kind == ITEM_RANK ?
				 bounds.rank_count :
			 field->kind == ITEM_NODE ?
				 bounds.node_count :
			 field->kind == ITEM_INDEX ?
				 MEMBER(uint32_t, record, field->limit_offset) :
				 field->limit;

	if (field->kind == ITEM_STRUCT) {
		make_record(field->type(), item);
	} else if (field->kind == ITEM_OWNED_TEXT) {
		MEMBER(char *, item, 0) = mem_strdup(text);
	} else if (field->kind >= ITEM_BYTES) {
		if (*text || field->kind != ITEM_TEXT_OR_NULL)
			MEMBER(const char *, item, 0) = text;
		if (field->kind == ITEM_BYTES)
			MEMBER(size_t, item, sizeof(void *)) = strlen(text);
	} else if (field->kind == ITEM_CHARS) {
		memset(item, 'n', unit_random(&seed, field->item_size));
	} else if (!limit && field->kind != ITEM_INDEX) {
		for (size_t i = 0; i < field->item_size; i++)
			MEMBER(uint8_t, item, i) =
				(uint8_t) unit_random(&seed, 256);
	} else if (field->item_size == 1) {
		MEMBER(uint8_t, item, 0) = (uint8_t) make_number(limit);
	} else {
		MEMBER(uint32_t, item, 0) = (uint32_t) make_number(limit);
	}
}

static uint32_t count_of(const struct field *field, const void *record)
{
	if (!field->is_list)
		return field->length;
	return MEMBER(void *, record, field->offset) ?
		       MEMBER(uint32_t, record, field->count_offset) :
		       0;
}

static char *item_of(const struct field *field, const void *record, size_t i)
{
	return (field->is_list ? MEMBER(char *, record, field->offset) :
				 (char *) record + field->offset) +
	       i * field->item_size;
}

/* `record` is zeroed. */
static void make_record(const struct record_type *type, void *record)
{
	for (const struct field *field = type->fields; field->kind; field++) {
		if (field->is_list && unit_random(&seed, 5)) {
			uint32_t *count =
				&MEMBER(uint32_t, record, field->count_offset);

			if (!field->is_column) {
				*count = 1 + (uint32_t) unit_random(&seed, 4);
				is_unsound |= *count > field->length;
			}
			MEMBER(void *, record, field->offset) =
				mem_alloc(*count, field->item_size);
		}
		for (size_t i = 0; i < count_of(field, record); i++)
			make_item(field, item_of(field, record, i), record);
	}
}

static void expect_same(const struct record_type *type, const void *one,
			const void *other)
{
	for (const struct field *field = type->fields; field->kind; field++) {
		ck_assert_uint_eq(count_of(field, one), count_of(field, other));
		for (size_t i = 0; i < count_of(field, one); i++) {
			const char *a = item_of(field, one, i),
				   *b = item_of(field, other, i);
			size_t len = field->item_size;

			if (field->kind == ITEM_STRUCT) {
				expect_same(field->type(), a, b);
			} else if (field->kind >= ITEM_TEXT) {
				ck_assert_pstr_eq(MEMBER(char *, a, 0),
						  MEMBER(char *, b, 0));
			} else if (field->kind == ITEM_BYTES) {
				len = MEMBER(size_t, a, sizeof(void *));
				ck_assert_uint_eq(
					len, MEMBER(size_t, b, sizeof(void *)));
				ck_assert(!memcmp(MEMBER(void *, a, 0),
						  MEMBER(void *, b, 0), len));
			} else {
				ck_assert(!memcmp(a, b, len));
			}
		}
	}
}

/* Returns whether it decodes, and if so checks that it equals `original`. */
static bool decodes(const struct record_type *type, const void *data,
		    size_t len, const void *original)
{
	void *copy = mem_alloc(1, type->size);
	bool sound = record_decode(reader_of(data, len), type, copy, bounds);

	if (sound)
		expect_same(type, original, copy);
	record_free(type, copy);
	free(copy);
	return sound;
}

START_TEST(a_record_arrives_whole_and_within_its_limits_or_not_at_all)
{
	const struct record_type *type = all_records[_i].type();
	int arrived = 0;

	for (int round = 0; round < ROUNDS; round++) {
		void *record = mem_alloc(1, type->size);
		struct writer out = { 0 };

		is_unsound = false;
		limits_kept = round % 2 ? (int) unit_random(&seed, 8) : -1;
		make_record(type, record);
		put_record(&out, type, record);
		ck_assert_msg(decodes(type, out.data, out.len, record) ==
				      !is_unsound,
			      "%s, round %d", all_records[_i].name, round);
		arrived += !is_unsound;

		if (out.len)
			ck_assert(!decodes(type, out.data,
					   unit_random(&seed, out.len),
					   record));
		put_u8(&out, 0);
		ck_assert(!decodes(type, out.data, out.len, record));
		record_free(type, record);
		free(record);
		free(out.data);
	}
	ck_assert_int_gt(arrived, ROUNDS / 10);
}
END_TEST

START_TEST(a_name_that_does_not_fit_is_refused)
{
	char name[NSPACE_BYTES + 1] = "";
	struct writer out = { 0 };
	struct address address;

	memset(name, 'n', NSPACE_BYTES - _i);
	put_text(&out, name);
	put_u32(&out, 0);
	ck_assert_int_eq(record_decode(reader_of(out.data, out.len),
				       TYPE_OF(address), &address, NO_BOUNDS),
			 _i);
	free(out.data);
}
END_TEST

START_TEST(a_column_of_another_length_is_refused)
{
	struct job job = { .node_names = (char *[]){ (char *) "n1" },
			   .node_count = 1,
			   .apps = &(struct app){ 0 },
			   .app_count = 1,
			   .rank_node = (uint32_t[2]){ 0 },
			   .rank_count = 2 };
	struct writer out = { 0 };

	put_record(&out, TYPE_OF(job), &job);
	/* In place of the last field, which is empty. */
	out.len -= sizeof(uint32_t);
	put_u32(&out, _i);
	for (int i = 0; i < _i; i++)
		put_u32(&out, 0);
	ck_assert_int_eq(record_decode(reader_of(out.data, out.len),
				       TYPE_OF(job), &job, NO_BOUNDS),
			 _i == 2);
	record_free(TYPE_OF(job), &job);
	free(out.data);
}
END_TEST

#define RECORD(...)
#define CALL(name, request, reply, flags) \
	"| " #name " | " #request " | " #reply " |\n"
static const char calls[] = "| Call | Request | Reply |\n|---|---|---|\n"
#include "proto/messages.def"
			    "\n";

START_TEST(the_manual_lists_every_call)
{
	static char page[1 << 16];

	ck_assert(file_read_start(WIRE_PAGE, page, sizeof(page)));
	ck_assert_msg(strstr(page, calls),
		      "doc/developer/wire.md lacks this table:\n%s", calls);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(
		tests,
		a_record_arrives_whole_and_within_its_limits_or_not_at_all, 0,
		ARRAY_SIZE(all_records));
	tcase_add_loop_test(tests, a_name_that_does_not_fit_is_refused, 0, 2);
	tcase_add_loop_test(tests, a_column_of_another_length_is_refused, 1, 4);
	tcase_add_test(tests, the_manual_lists_every_call);
}
