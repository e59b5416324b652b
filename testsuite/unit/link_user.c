/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link_user.h"

#include <stdio.h>
#include <string.h>

#include "unit.h"

/* Unlike ck_assert(), this makes no system call when it passes. */
#define REQUIRE(condition)                              \
	do {                                            \
		if (!(condition))                       \
			ck_abort_msg("%s", #condition); \
	} while (0)

struct user_peer *user_peer(struct user *user, uint32_t id)
{
	struct user_peer *peer = map_get(&user->peers, &id, sizeof(id));

	if (!peer) {
		peer = mem_new(struct user_peer);
		map_put(&user->peers, &id, sizeof(id), peer);
	}
	return peer;
}

void user_clear(struct user *user)
{
	map_clear(&user->peers, free);
}

static struct blob *content(uint32_t from, uint32_t to, uint8_t lane,
			    uint32_t index, size_t len)
{
	uint64_t seed = ((uint64_t) from << 32 | to) * 1000003 +
			(uint64_t) index * LANES + lane + len * 7919;
	uint64_t word = unit_random(&seed, UINT64_MAX);
	struct blob *blob = blob_create(len);
	size_t at = 0;

	for (; at + sizeof(word) <= len; at += sizeof(word), word += seed | 1)
		memcpy(blob->data + at, &word, sizeof(word));
	memcpy(blob->data + at, &word, len - at);
	return blob;
}

struct user_message user_compose(struct user *user, uint32_t id,
				 enum lane_id lane, size_t len)
{
	struct user_peer *peer = user_peer(user, id);
	struct blob *all =
		content(user->self, id, lane, peer->sent[lane]++, len);
	size_t first = MIN(len, 5), second = (len - first) / 3;
	struct user_message message = { {
		blob_slice(all, 0, first),
		blob_slice(all, first, second),
		blob_slice(all, first + second, len - first - second),
	} };

	peer->sent_bytes += len;
	blob_unref(all);
	return message;
}

void user_message_release(struct user_message *message)
{
	for (int i = 0; i < USER_PARTS_MAX; i++)
		blob_unref(message->parts[i]);
}

bool user_has_all(struct user *to, struct user *from)
{
	const struct user_peer *in = user_peer(to, from->self);
	const struct user_peer *out = user_peer(from, to->self);

	return !memcmp(in->received, out->sent, sizeof(out->sent)) &&
	       in->received_bytes == out->sent_bytes;
}

static void on_receive(void *arg, uint32_t id, uint8_t lane,
		       struct blob *message)
{
	struct user *user = arg;
	struct user_peer *peer = user_peer(user, id);
	struct blob *expected;

	REQUIRE(lane < LANES && !peer->ended && !user->left);
	expected = content(id, user->self, lane, peer->received[lane]++,
			   message->len);
	REQUIRE(!memcmp(message->data, expected->data, message->len));
	blob_unref(expected);

	if (lane == LANE_URGENT)
		peer->normal_before_urgent = peer->received[LANE_NORMAL];
	peer->received_bytes += message->len;
	user->received++;
	if (user->on_message)
		user->on_message(user, id);
}

static void on_joined(void *arg, uint32_t id)
{
	struct user *user = arg;
	struct user_peer *peer = user_peer(user, id);

	REQUIRE(!peer->joined && !peer->ended && !peer->received[LANE_NORMAL]);
	peer->joined = true;
	user->joined++;
}

static void on_ended(void *arg, uint32_t id, enum link_end end, const char *why)
{
	struct user *user = arg;
	struct user_peer *peer = user_peer(user, id);

	REQUIRE(!peer->ended && *why);
	peer->ended = true;
	peer->end = end;
	user->ended++;
	snprintf(user->last_why, sizeof(user->last_why), "%s", why);
}

static void on_trouble(void *arg, uint32_t id, enum link_trouble trouble,
		       const char *why)
{
	struct user *user = arg;
	struct user_peer *peer = user_peer(user, id);

	REQUIRE(!peer->troubles[trouble] && *why);
	peer->troubles[trouble] = true;
	user->troubles++;
	snprintf(user->last_why, sizeof(user->last_why), "%s", why);
}

static void on_drained(void *arg)
{
	struct user *user = arg;

	REQUIRE(!user->left);
	if (user->on_drained)
		user->on_drained(user);
}

static void on_left(void *arg)
{
	struct user *user = arg;

	REQUIRE(!user->left);
	user->left = true;
}

const struct links_ops user_ops = {
	.receive = on_receive,
	.joined = on_joined,
	.ended = on_ended,
	.trouble = on_trouble,
	.drained = on_drained,
	.left = on_left,
};
