/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "rpc/pipe.h"

#include <endian.h>
#include <errno.h>
#include <event2/util.h>

#include "io/engine.h"

#define MESSAGE_MAX (1U << 30)

struct pipe {
	struct engine *engine;
	envelope_handler_f *receive;
	void (*closed)(void *arg, int error);
	void *arg;
};

static ssize_t on_header(void *arg, const uint8_t *header)
{
	struct reader in = reader_of(header, sizeof(uint32_t));
	uint32_t len = get_u32(&in);

	return len && len <= MESSAGE_MAX ? (ssize_t) len : -EMSGSIZE;
}

static void on_message(void *arg, const uint8_t *header, struct blob *message)
{
	const struct pipe *pipe = arg;
	struct envelope envelope;

	if (!envelope_open(&envelope, message))
		return;
	pipe->receive(pipe->arg, &envelope);
	blob_unref(envelope.body);
}

static void on_sent(void *arg, void *cookie, size_t len, int error)
{
}

static void on_drained(void *arg)
{
}

static void on_closed(void *arg, int error)
{
	const struct pipe *pipe = arg;

	pipe->closed(pipe->arg, error);
}

struct pipe *pipe_create(struct event_base *base, int fd,
			 envelope_handler_f *receive,
			 void (*closed)(void *arg, int error), void *arg)
{
	static const struct engine_ops ops = { on_header, on_message, on_sent,
					       on_drained, on_closed };
	struct pipe *pipe = mem_new(struct pipe);

	*pipe = (struct pipe){ engine_create(base, sizeof(uint32_t), &ops,
					     pipe),
			       receive, closed, arg };
	evutil_make_socket_nonblocking(fd);
	engine_attach(pipe->engine, fd);
	return pipe;
}

void pipe_destroy(struct pipe *pipe)
{
	if (pipe)
		engine_destroy(pipe->engine);
	free(pipe);
}

void pipe_post(struct pipe *pipe, const struct envelope *envelope)
{
	struct blob *front = blob_from_record(TYPE_OF(envelope), envelope),
		    *body = envelope->body;
	struct span spans[2] = { { front, front->data, front->len } };
	uint32_t len;

	if (body)
		spans[1] = (struct span){ body, body->data, body->len };
	len = htobe32((uint32_t) (spans[0].len + spans[1].len));
	engine_queue(
		pipe->engine,
		&(struct engine_message){ .header = (const uint8_t *) &len,
					  .spans = spans,
					  .span_count = spans[1].len ? 2 : 1 });
	engine_flush(pipe->engine);
	blob_unref(front);
}
