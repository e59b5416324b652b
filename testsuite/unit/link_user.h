/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A user of the links, for tests. It makes messages whose bytes follow from
 * who sends to whom and how many went before, checks every byte that it
 * receives against that, and records what else it is told.
 */
#ifndef PMIX_FAB_LINK_USER_H
#define PMIX_FAB_LINK_USER_H

#include "link/frame.h"
#include "util/map.h"

#define USER_PARTS_MAX 3

struct user_peer {
	uint32_t sent[LANES], received[LANES];
	size_t sent_bytes, received_bytes;
	/* How many normal messages had come before the last urgent one. */
	uint32_t normal_before_urgent;
	bool joined, ended;
	enum link_end end;
	bool troubles[LINK_TROUBLE_FATAL + 1];
};

/* Starts zeroed, but for `self`. */
struct user {
	uint32_t self;
	struct map peers;
	unsigned received, joined, ended, troubles;
	bool left;
	char last_why[256];
	/* If set, it is called after each message has been checked. */
	void (*on_message)(struct user *user, uint32_t peer);
	/* If set, it is called when other nodes have all, after a leave. */
	void (*on_drained)(struct user *user);
	void *arg;
};

/* Its type is its lane. */
struct user_message {
	struct blob *parts[USER_PARTS_MAX];
};

/* Their argument is a struct user. */
extern const struct links_ops user_ops;

void user_clear(struct user *user);
struct user_peer *user_peer(struct user *user, uint32_t id);

/* The next message from `user` to `id`; it counts as sent. */
struct user_message user_compose(struct user *user, uint32_t id,
				 enum lane_id lane, size_t len);
void user_message_release(struct user_message *message);

/* Whether `to` has received all that `from` composed for it. */
bool user_has_all(struct user *to, struct user *from);

#endif
