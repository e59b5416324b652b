/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/notices.h"

enum notice_kind {
	NOTICE_MESSAGE,
	NOTICE_ENDED,
	NOTICE_TROUBLE,
};

struct notice {
	STAILQ_ENTRY(notice) entry;
	enum notice_kind kind;
	uint32_t peer;
	/* The type of message, the end or the trouble. */
	unsigned code;
	struct blob *message;
	char *why;
};

struct notices {
	STAILQ_HEAD(, notice) waiting;
	const struct links_ops *ops;
	void *arg;
};

struct notices *notices_create(const struct links_ops *ops, void *arg)
{
	struct notices *notices = mem_new(struct notices);

	STAILQ_INIT(&notices->waiting);
	notices->ops = ops;
	notices->arg = arg;
	return notices;
}

static struct notice *add(struct notices *notices, enum notice_kind kind,
			  uint32_t peer, unsigned code)
{
	struct notice *notice = mem_new(struct notice);

	*notice = (struct notice){ .kind = kind, .peer = peer, .code = code };
	STAILQ_INSERT_TAIL(&notices->waiting, notice, entry);
	return notice;
}

void notices_add_message(struct notices *notices, uint32_t peer, uint8_t type,
			 struct blob *message)
{
	add(notices, NOTICE_MESSAGE, peer, type)->message = message;
}

void notices_add_end(struct notices *notices, uint32_t peer, enum link_end end,
		     char *why)
{
	add(notices, NOTICE_ENDED, peer, end)->why = why;
}

void notices_add_trouble(struct notices *notices, uint32_t peer,
			 enum link_trouble trouble, char *why)
{
	add(notices, NOTICE_TROUBLE, peer, trouble)->why = why;
}

static void deliver(const struct notices *notices, const struct notice *notice)
{
	const struct links_ops *ops = notices->ops;

	if (notice->kind == NOTICE_MESSAGE)
		ops->receive(notices->arg, notice->peer, (uint8_t) notice->code,
			     notice->message);
	else if (notice->kind == NOTICE_ENDED)
		ops->ended(notices->arg, notice->peer, notice->code,
			   notice->why);
	else
		ops->trouble(notices->arg, notice->peer, notice->code,
			     notice->why);
}

static void drain(struct notices *notices, bool delivers)
{
	struct notice *notice = STAILQ_FIRST(&notices->waiting), *next;

	STAILQ_INIT(&notices->waiting);
	for (; notice; notice = next) {
		next = STAILQ_NEXT(notice, entry);
		if (delivers)
			deliver(notices, notice);
		blob_unref(notice->message);
		free(notice->why);
		free(notice);
	}
}

void notices_deliver(struct notices *notices)
{
	drain(notices, true);
}

bool notices_are_waiting(const struct notices *notices)
{
	return !STAILQ_EMPTY(&notices->waiting);
}

void notices_destroy(struct notices *notices)
{
	drain(notices, false);
	free(notices);
}
