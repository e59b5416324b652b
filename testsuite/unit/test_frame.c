/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames, and that false or repeated ones change nothing. */
#include <errno.h>
#include <sodium.h>
#include <string.h>

#include "link/channel.h"
#include "link_step.h"

static struct blob *make_frame(const uint8_t *step_key, struct frame frame,
			       const char *text)
{
	struct span span = { NULL, (const uint8_t *) text, strlen(text) };
	struct blob *blob = blob_create(FRAME_HEADER_BYTES + span.len);
	struct frame_key key;

	frame.len = span.len;
	frame.total = MAX(frame.total, frame.len);
	frame_key_derive(&key, step_key, frame.source, frame.target);
	frame_seal(blob->data, &frame, &key, &span, 1);
	memcpy(blob->data + FRAME_HEADER_BYTES, span.data, span.len);
	return blob;
}

static const struct frame sample = { .kind = FRAME_DATA,
				     .way = LINK_WAY_FABRIC,
				     .lane = LANE_URGENT,
				     .type = 7,
				     .source = 1,
				     .target = 2,
				     .total = 9,
				     .nonce = 0x0102030405060708,
				     .sequence = 4,
				     .acks = { 5, 6 } };

/* The header and the tag, made as doc/developer/wire.md tells. */
START_TEST(the_format_is_as_documented)
{
	static const char documented[] = "5046010103010700"
					 "0000000100000002"
					 "0000000300000009"
					 "0102030405060708"
					 "0000000000000004"
					 "0000000000000005"
					 "0000000000000006"
					 "616263";
	const uint8_t nonce[] = { 3, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8 };
	uint8_t covered[56 + 3], key[32], once[32], tag[16];
	struct blob *frame = make_frame(link_net_key, sample, "abc");

	ck_assert_int_eq(sodium_hex2bin(covered, sizeof(covered), documented,
					strlen(documented), NULL, NULL, NULL),
			 0);
	ck_assert_mem_eq(frame->data, covered, 56);
	crypto_kdf_derive_from_key(key, sizeof(key), 0x100000002, "pmixfab1",
				   link_net_key);
	crypto_stream_chacha20_ietf(once, sizeof(once), nonce, key);
	crypto_onetimeauth(tag, covered, sizeof(covered), once);
	ck_assert_mem_eq(frame->data + 56, tag, sizeof(tag));
	blob_unref(frame);
}
END_TEST

static bool is_accepted(const struct blob *bytes, const struct frame_key *key)
{
	struct frame frame;

	return !frame_parse(&frame, bytes->data) &&
	       frame.len <= bytes->len - FRAME_HEADER_BYTES &&
	       frame_is_authentic(&frame, bytes->data,
				  bytes->data + FRAME_HEADER_BYTES, key);
}

START_TEST(every_bit_is_covered)
{
	struct blob *frame = make_frame(link_net_key, sample, "abc");
	struct frame_key key, backwards;

	frame_key_derive(&key, link_net_key, 1, 2);
	frame_key_derive(&backwards, link_net_key, 2, 1);
	ck_assert(is_accepted(frame, &key));
	ck_assert(!is_accepted(frame, &backwards));
	for (size_t bit = 0; bit < 8 * frame->len; bit++) {
		frame->data[bit / 8] ^= 1 << bit % 8;
		ck_assert_msg(!is_accepted(frame, &key), "bit %zu", bit);
		frame->data[bit / 8] ^= 1 << bit % 8;
	}
	blob_unref(frame);
}
END_TEST

START_TEST(a_bad_header_is_refused_by_cause)
{
	static const struct {
		size_t offset;
		uint8_t value;
		int error;
	} faults[] = {
		{ 0, 'G', EPROTO },	    { 2, 2, EPROTONOSUPPORT },
		{ 3, FRAME_KINDS, EPROTO }, { 3, FRAME_HELLO, EPROTO },
		{ 4, 0, EPROTO },	    { 5, 16, EPROTO },
		{ 17, 1, EMSGSIZE },	    { 19, 10, EPROTO },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct blob *bytes = make_frame(link_net_key, sample, "abc");
		struct frame frame;

		bytes->data[faults[i].offset] = faults[i].value;
		ck_assert_int_eq(frame_parse(&frame, bytes->data),
				 -faults[i].error);
		blob_unref(bytes);
	}
}
END_TEST

START_TEST(a_nonce_is_admitted_once)
{
	struct replay_filter filter = { 0 };
	bool seen[2100] = { false };
	uint64_t seed = 1, newest = 0;

	for (uint64_t i = 0; i < 4000; i++) {
		uint64_t nonce = 1 + i / 2 + unit_random(&seed, 100);
		bool is_new = !seen[nonce] && nonce + 64 > newest;

		ck_assert_int_eq(replay_filter_admit(&filter, nonce), is_new);
		seen[nonce] |= is_new;
		newest = MAX(newest, nonce);
	}
}
END_TEST

START_TEST(a_channel_refuses_chunks_that_do_not_fit)
{
	const uint8_t bytes[8] = { 0 };
	struct frame frame = { .len = 6, .total = 10 };
	struct channel channel;

	channel_init(&channel);
	ck_assert_int_eq(channel_accept(&channel, &frame, bytes, NULL), 0);
	ck_assert_int_eq(channel_accept(&channel, &frame, bytes, NULL),
			 -EALREADY);
	frame.sequence = 1;
	ck_assert_int_eq(channel_accept(&channel, &frame, bytes, NULL),
			 -EPROTO);
	frame.sequence = 1 + CHANNEL_WINDOW_CHUNKS;
	ck_assert_int_eq(channel_accept(&channel, &frame, bytes, NULL),
			 -EPROTO);

	channel_queue(&channel, LANE_NORMAL, 0, NULL, 0);
	ck_assert(!channel_acknowledge(&channel, (uint64_t[]){ 1, 0 }));
	channel_clear(&channel);
}
END_TEST

/* A step that has used TCP, the fabric and the relay, with all frames kept. */
static struct test_step *recorded_step(void)
{
	struct test_step *step = test_step_create(3, 1);

	step->records = true;
	for (uint32_t i = 0; i < 3; i++)
		test_step_start(step, i,
				i < 2 ? TRANSPORT_AUTO : TRANSPORT_RELAY,
				i < 2 ? "fake" : NULL);
	for (int round = 0; round < 2; round++) {
		for (uint32_t i = 0; i < 9; i++)
			test_step_send(step, i / 3, i % 3, LANE_NORMAL, 100);
		test_step_settle(step);
	}
	step->records = false;
	return step;
}

/* Offer it to every host, by a new connection and by the fabric. */
static void expect_no_effect(struct test_step *step, struct blob *frame)
{
	static const uint32_t hosts[] = { 0, 1, 2, LINK_HEAD };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		struct link_host *host = host_at(step, hosts[i]);
		size_t conns = host->open_conns;
		unsigned received = user_of(step, hosts[i])->received;

		ck_assert(!link_net_intrude(step->net, hosts[i], &frame, 1));
		mesh_fabric_receive(host->mesh, frame->data, frame->len);
		ck_assert_uint_eq(host->open_conns, conns);
		ck_assert_uint_eq(user_of(step, hosts[i])->received, received);
	}
	ck_assert_msg(!link_net_step(step->net), "a host has reacted");
}

static void expect_working(struct test_step *step)
{
	for (uint32_t i = 0; i < 9; i++)
		test_step_send(step, i / 3, i % 3, LANE_NORMAL, 100);
	link_net_run_for(step->net, MILLISECONDS(50));
	for (uint32_t i = 0; i < 9; i++)
		ck_assert(test_step_delivered(step, i / 3, i % 3));
	ck_assert_uint_eq(test_step_troubles(step), 0);
}

START_TEST(replayed_and_reflected_frames_change_nothing)
{
	struct test_step *step = recorded_step();
	unsigned kinds = 0, ways = 0;

	for (size_t i = 0; i < step->frame_count; i++) {
		const struct blob *frame = step->frames[i];
		struct blob *turned = blob_copy(frame->data, frame->len);

		kinds |= 1U << frame->data[3];
		ways |= 1U << frame->data[4];
		expect_no_effect(step, step->frames[i]);
		memcpy(turned->data + 8, frame->data + 12, 4);
		memcpy(turned->data + 12, frame->data + 8, 4);
		expect_no_effect(step, turned);
		blob_unref(turned);
	}
	ck_assert_uint_eq(kinds, (1U << FRAME_KINDS) - 1);
	ck_assert_uint_eq(ways, 0xe);
	expect_working(step);
	test_step_destroy(step);
}
END_TEST

/* These would be taken, as the last lines show, but for their key. */
START_TEST(frames_of_another_step_change_nothing)
{
	const uint8_t other_key[LINK_KEY_BYTES] = { 1 };
	struct test_step *step = recorded_step();
	struct frame hello = { .kind = FRAME_HELLO,
			       .way = LINK_WAY_TCP,
			       .source = 1,
			       .nonce = UINT64_MAX };
	struct frame data = { .kind = FRAME_DATA,
			      .way = LINK_WAY_FABRIC,
			      .lane = LANE_URGENT,
			      .source = 1,
			      .nonce = UINT64_MAX };
	struct blob *frames[] = { make_frame(other_key, hello, ""),
				  make_frame(other_key, data, ""),
				  make_frame(link_net_key, hello, ""),
				  make_frame(link_net_key, data, "") };
	unsigned received;

	expect_no_effect(step, frames[0]);
	expect_no_effect(step, frames[1]);
	expect_working(step);

	received = user_of(step, 0)->received;
	ck_assert(link_net_intrude(step->net, 0, &frames[2], 1));
	mesh_fabric_receive(mesh_of(step, 0), frames[3]->data, frames[3]->len);
	ck_assert_uint_eq(user_of(step, 0)->received, received + 1);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		blob_unref(frames[i]);
	test_step_destroy(step);
}
END_TEST

START_TEST(a_false_frame_ends_its_connection)
{
	const uint8_t other_key[LINK_KEY_BYTES] = { 1 };
	struct test_step *step = test_step_create(1, 1);
	struct frame frame = { .way = LINK_WAY_TCP,
			       .target = LINK_HEAD,
			       .nonce = 1 };
	struct blob *frames[4];

	frames[0] = make_frame(link_net_key, frame, "");
	frame.kind = FRAME_DATA;
	frame.nonce++;
	frames[1] = make_frame(link_net_key, frame, "");
	frames[2] = blob_ref(frames[1]);
	frame.sequence++;
	frame.nonce++;
	frames[3] = make_frame(other_key, frame, "");

	ck_assert(!link_net_intrude(step->net, LINK_HEAD, frames, 4));
	ck_assert_uint_eq(user_of(step, LINK_HEAD)->received, 1);
	for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
		blob_unref(frames[i]);
	test_step_destroy(step);
}
END_TEST

START_TEST(no_nonce_seals_two_frames)
{
	struct test_step *step = recorded_step();

	step->records = true;
	test_step_send(step, 0, 1, LANE_NORMAL, 2 << 20);
	host_at(step, 0)->fabric_fault = FABRIC_FAULT_LOSES;
	link_net_reset_conns(step->net, 0);
	test_step_settle(step);

	for (size_t i = 0; i < step->frame_count; i++) {
		for (size_t j = 0; j < i; j++) {
			const struct blob *a = step->frames[i];
			const struct blob *b = step->frames[j];

			/* The way, both ends and the nonce; relayed twice. */
			if (a->data[4] == b->data[4] &&
			    !memcmp(a->data + 8, b->data + 8, 8) &&
			    !memcmp(a->data + 24, b->data + 24, 8))
				ck_assert_mem_eq(a->data, b->data,
						 FRAME_HEADER_BYTES);
		}
	}
	test_step_destroy(step);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, the_format_is_as_documented);
	tcase_add_test(tests, every_bit_is_covered);
	tcase_add_test(tests, a_bad_header_is_refused_by_cause);
	tcase_add_test(tests, a_nonce_is_admitted_once);
	tcase_add_test(tests, a_channel_refuses_chunks_that_do_not_fit);
	tcase_add_test(tests, replayed_and_reflected_frames_change_nothing);
	tcase_add_test(tests, frames_of_another_step_change_nothing);
	tcase_add_test(tests, a_false_frame_ends_its_connection);
	tcase_add_test(tests, no_nonce_seals_two_frames);
}
