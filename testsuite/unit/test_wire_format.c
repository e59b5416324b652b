/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Builds with the same WIRE_FORMAT may meet in a step, so it must change with
 * all that they send each other.
 */
#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "all_records.h"
#include "check/trial.h"
#include "coll/message.h"
#include "conf/settings.h"
#include "host/infos.h"
#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"
#include "host/values.h"
#include "link/contact.h"
#include "link/control.h"
#include "link/frame.h"
#include "proto/head_address.h"
#include "unit.h"

/* Never change the digest alone. */
#define KNOWN_FORMAT "wire3"
#define KNOWN_DIGEST "25612eea5e2dc384ca9bb8d58048011d"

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

static void put_numbers(struct writer *out)
{
	const uint32_t numbers[] = { CONTROL_CONTACT, CONTROL_WATCH,
				     CONTROL_NEWS,    CONTROL_GOODBYE,
				     NEWS_CONTACT,    NEWS_END,
				     NEWS_RESEND };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		put_u32(out, numbers[i]);
	trial_encode(out, &(struct trial){ 0, 1, TRIAL_PASSED, 2, 3, 4, 5, 6, 7,
					   8 });
}

/* Only for taking values, and the real ones would need the whole agent. */
struct rank *node_rank(const struct node *node, uint32_t rank)
{
	abort();
}

pmix_proc_t proc_of(const char *nspace, pmix_rank_t rank)
{
	abort();
}

void openpmix_store(const pmix_proc_t *proc, struct reader pairs)
{
	abort();
}

static void on_changed(void *arg, uint32_t rank)
{
}

static void on_settled(void *arg)
{
}

/* A fence's name, and a rank's values in it. These objects are never freed. */
static void put_fence(struct writer *out)
{
	static const struct values_ops ops = { on_changed, on_settled };
	static struct node node = { .rank_count = 1 };
	static struct values *volatile values;
	struct writer pairs = { 0 };
	struct proc_set proc_set;
	struct blob *committed;

	node.job = job_create(
		&(struct step){ .job_id = 1,
				.node_count = 1,
				.rank_count = 1,
				.node_names = (const char *[]){ "node" },
				.rank_node = (uint32_t[]){ 0 },
				.cwd = "/",
				.multi_prog = "" },
		NULL, 0);
	proc_set_init(
		&proc_set, node.job, PROC_SET_CONNECT, "label",
		(struct member[]){ { node.job->nspace, 0 }, { "other", 2 } },
		2);
	put_bytes(out, proc_set.name, sizeof(proc_set.name));
	proc_set_free(&proc_set);

	values = values_create(&node, &ops, NULL);
	pairs_put(&pairs, &(struct pair){ "key", false, "value", 5 });
	committed = blob_from_writer(&pairs);
	values_commit(values, 0, committed, committed);
	values_put_rank(values, out, 0);
	blob_unref(committed);
}

START_TEST(the_format_has_not_changed_without_its_name)
{
	uint8_t digest[crypto_generichash_BYTES_MIN];
	char text[2 * sizeof(digest) + 1];
	struct writer out = { 0 };

	put_records(&out);
	put_headers(&out);
	put_numbers(&out);
	put_fence(&out);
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
