/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A stream of frames from someone without the key, through the engine. The
 * first byte says in what pieces it arrives.
 */
#include <assert.h>
#include <string.h>
#include <unistd.h>

#include "fuzz.h"
#include "link/frame.h"

static const struct frame_key key = { { 1, 2, 3 } };

static ssize_t on_measure(void *arg, const uint8_t *header)
{
	struct frame frame;
	int rc = frame_parse(&frame, header);

	return rc ? rc : (ssize_t) frame.len;
}

static void on_receive(void *arg, const uint8_t *header, struct blob *payload)
{
	struct span span = { payload, payload ? payload->data : NULL,
			     payload ? payload->len : 0 };
	uint8_t again[FRAME_HEADER_BYTES];
	struct frame frame;
	int rc = frame_parse(&frame, header);

	assert(!rc && frame.len == span.len && span.len <= FRAME_PAYLOAD_MAX);
	frame_seal(again, &frame, &key, &span, payload ? 1 : 0);
	assert(!memcmp(again, header, FRAME_HEADER_BYTES - FRAME_TAG_BYTES));
	assert(frame_is_authentic(&frame, again, span.data, &key));
	assert(frame_is_authentic(&frame, header, span.data, &key) ==
	       !memcmp(again, header, FRAME_HEADER_BYTES));
}

static void on_closed(void *arg, int error)
{
	++*(int *) arg;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const struct engine_ops ops = { .measure = on_measure,
					       .receive = on_receive,
					       .closed = on_closed };
	static struct event_base *base;
	struct engine *engine;
	int fds[2], closes = 0;

	if (!base)
		base = event_base_new();
	if (!len || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds))
		return 0;
	engine = engine_create(base, FRAME_HEADER_BYTES, &ops, &closes);
	engine_attach(engine, fds[0]);
	for (size_t at = 1; at < len && !closes;) {
		size_t piece = MIN(len - at, 1 + (size_t) data[0] * data[0]);
		ssize_t sent = send(fds[1], data + at, piece, MSG_NOSIGNAL);

		assert(sent > 0);
		at += (size_t) sent;
		event_base_loop(base, EVLOOP_NONBLOCK);
	}
	close(fds[1]);
	while (!closes)
		event_base_loop(base, EVLOOP_ONCE);
	assert(closes == 1);
	engine_destroy(engine);
	return 0;
}
