/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The wire encoding, blobs, maps and escaped text. */
#include <string.h>

#include "unit.h"
#include "util/blob.h"
#include "util/macros.h"
#include "util/map.h"
#include "util/text.h"

static struct blob *sample_message(void)
{
	struct writer out = { 0 };

	put_u8(&out, 1);
	put_u16(&out, 0x0203);
	put_u32(&out, 0x04050607);
	put_u64(&out, 0x08090a0b0c0d0e0f);
	put_text(&out, "text");
	return blob_from_writer(&out);
}

START_TEST(integers_are_in_network_order)
{
	struct blob *message = sample_message();
	struct reader in = blob_reader(message);

	for (int i = 0; i < 15; i++)
		ck_assert_int_eq(message->data[i], i + 1);
	ck_assert_uint_eq(get_u8(&in), 1);
	ck_assert_uint_eq(get_u16(&in), 0x0203);
	ck_assert_uint_eq(get_u32(&in), 0x04050607);
	ck_assert_uint_eq(get_u64(&in), 0x08090a0b0c0d0e0f);
	ck_assert_str_eq(get_text(&in), "text");
	ck_assert(reader_done(&in));
	blob_unref(message);
}
END_TEST

START_TEST(every_truncation_fails)
{
	struct blob *message = sample_message();

	for (size_t len = 0; len < message->len; len++) {
		struct blob *part = blob_copy(message->data, len);
		struct reader in = blob_reader(part);

		get_raw(&in, 15);
		ck_assert_str_eq(get_text(&in), "");
		ck_assert(in.failed);
		blob_unref(part);
	}
	blob_unref(message);
}
END_TEST

START_TEST(text_must_end_at_its_only_nul)
{
	struct reader unended = reader_of("\0\0\0\2ab", 6);
	struct reader split = reader_of("\0\0\0\3\0b", 7);

	get_text(&unended);
	get_text(&split);
	ck_assert(unended.failed);
	ck_assert(split.failed);
}
END_TEST

START_TEST(a_count_cannot_exceed_the_input)
{
	struct reader fits = reader_of("\0\0\0\2abcd", 8);
	struct reader too_many = reader_of("\0\0\0\3abcd", 8);

	ck_assert_uint_eq(get_count(&fits, 2), 2);
	ck_assert_uint_eq(get_count(&too_many, 2), 0);
	ck_assert(too_many.failed);
}
END_TEST

START_TEST(a_slice_outlives_its_whole)
{
	struct blob *whole = blob_copy("abcdef", 6);
	struct blob *middle = blob_slice(whole, 1, 4);
	struct blob *inner = blob_slice(middle, 1, 2);

	blob_unref(whole);
	blob_unref(middle);
	ck_assert_mem_eq(inner->data, "cd", 2);
	blob_unref(inner);
}
END_TEST

START_TEST(a_map_tells_keys_apart_by_length)
{
	struct map map = { 0 };
	int one, two;

	ck_assert_ptr_null(map_put(&map, "ab", 1, &one));
	ck_assert_ptr_null(map_put(&map, "ab", 2, &one));
	ck_assert_ptr_eq(map_put(&map, "ab", 2, &two), &one);
	ck_assert_ptr_eq(map_get(&map, "a", 1), &one);
	ck_assert_ptr_eq(map_remove(&map, "ab", 2), &two);
	ck_assert_ptr_null(map_get(&map, "ab", 2));
	ck_assert_uint_eq(map.count, 1);
	map_clear(&map, NULL);
	ck_assert_uint_eq(map.count, 0);
}
END_TEST

static const struct {
	const char *text, *shown;
} escapes[] = {
	{ "\xed\x9f\xbf\xf4\x8f\xbf\xbf", "\xed\x9f\xbf\xf4\x8f\xbf\xbf" },
	{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },
	{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" },
	{ "\xc0\x8a", "\\xc0\\x8a" },
};

START_TEST(escaped_text_is_valid_utf8)
{
	char shown[64];

	text_escape(shown, sizeof(shown), escapes[_i].text);
	ck_assert_str_eq(shown, escapes[_i].shown);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, escaped_text_is_valid_utf8, 0,
			    ARRAY_SIZE(escapes));
	tcase_add_test(tests, integers_are_in_network_order);
	tcase_add_test(tests, every_truncation_fails);
	tcase_add_test(tests, text_must_end_at_its_only_nul);
	tcase_add_test(tests, a_count_cannot_exceed_the_input);
	tcase_add_test(tests, a_slice_outlives_its_whole);
	tcase_add_test(tests, a_map_tells_keys_apart_by_length);
}
