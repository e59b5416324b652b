/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reading goes through a buffer on the stack, so that one call brings in many
 * small messages and an idle engine holds no buffer. The rest of a large
 * payload is read straight into its blob. The loop watches for room to write
 * only while the socket pushes back.
 */
#include "io/engine.h"

#include <assert.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_AHEAD 16384
/* Then other sockets get their turn. */
#define READS_PER_TURN 16
#define GATHER_MAX 256

struct outgoing {
	TAILQ_ENTRY(outgoing) entry;
	void *cookie;
	size_t len;
	uint8_t header[ENGINE_HEADER_MAX];
	/* The first is the header. */
	size_t span_count;
	struct span spans[];
};

struct engine {
	struct event_base *base;
	const struct engine_ops *ops;
	void *arg;
	bool is_shut;
	int error;
	/* -1 until it is attached, and once it is shut. */
	int fd;
	struct event *readable, *writable;

	size_t header_len, header_filled;
	uint8_t header[ENGINE_HEADER_MAX];
	struct blob *payload;
	size_t payload_filled;

	TAILQ_HEAD(, outgoing) queue;
	struct outgoing *last_urgent;
	/* How much of the first message has been written. */
	size_t written;
	size_t backlog;
	bool pushed_back;
};

struct engine *engine_create(struct event_base *base, size_t header_len,
			     const struct engine_ops *ops, void *arg)
{
	struct engine *engine = mem_new(struct engine);

	assert(header_len && header_len <= ENGINE_HEADER_MAX);
	engine->base = base;
	engine->ops = ops;
	engine->arg = arg;
	engine->fd = -1;
	engine->header_len = header_len;
	TAILQ_INIT(&engine->queue);
	return engine;
}

static void complete(struct engine *engine, struct outgoing *message, int error)
{
	TAILQ_REMOVE(&engine->queue, message, entry);
	if (engine->last_urgent == message)
		engine->last_urgent = NULL;
	engine->backlog -= message->len;
	engine->ops->sent(engine->arg, message->cookie, message->len, error);
	for (size_t i = 0; i < message->span_count; i++)
		blob_unref(message->spans[i].blob);
	free(message);
}

static void shut(struct engine *engine, int error)
{
	struct outgoing *message, *next;

	if (engine->fd >= 0) {
		event_free(engine->readable);
		event_free(engine->writable);
		close(engine->fd);
	}
	blob_unref(engine->payload);
	engine->payload = NULL;
	engine->written = 0;
	engine->fd = -1;
	engine->is_shut = true;
	TAILQ_FOREACH_SAFE (message, &engine->queue, entry, next)
		complete(engine, message, error);
}

/* `error` is 0 at the end of the stream. */
static void fail(struct engine *engine, int error)
{
	if (!engine->error)
		engine->error = error;
	error = engine->error;
	shut(engine, error ? error : EPIPE);
	engine->ops->closed(engine->arg, error);
}

void engine_finalise(struct engine *engine)
{
	shut(engine, ECANCELED);
}

void engine_destroy(struct engine *engine)
{
	if (!engine)
		return;
	engine_finalise(engine);
	free(engine);
}

static void deliver(struct engine *engine)
{
	struct blob *payload = engine->payload;

	engine->payload = NULL;
	engine->header_filled = 0;
	engine->ops->receive(engine->arg, engine->header, payload);
	blob_unref(payload);
}

static void begin_payload(struct engine *engine)
{
	ssize_t len = engine->ops->measure(engine->arg, engine->header);

	if (engine->is_shut)
		return;
	if (len < 0) {
		fail(engine, (int) -len);
	} else if (!len) {
		deliver(engine);
	} else {
		engine->payload = blob_create((size_t) len);
		engine->payload_filled = 0;
	}
}

static size_t payload_missing(const struct engine *engine)
{
	return engine->payload ? engine->payload->len - engine->payload_filled :
				 0;
}

static void advance_payload(struct engine *engine, size_t len)
{
	engine->payload_filled += len;
	if (!payload_missing(engine))
		deliver(engine);
}

/* One step of the header-then-payload machine. Returns the bytes used. */
static size_t consume(struct engine *engine, const uint8_t *data, size_t len)
{
	if (engine->payload) {
		len = MIN(len, payload_missing(engine));
		memcpy(engine->payload->data + engine->payload_filled, data,
		       len);
		advance_payload(engine, len);
		return len;
	}
	len = MIN(len, engine->header_len - engine->header_filled);
	memcpy(engine->header + engine->header_filled, data, len);
	engine->header_filled += len;
	if (engine->header_filled == engine->header_len)
		begin_payload(engine);
	return len;
}

/* Returns whether the socket may hold more. */
static bool read_once(struct engine *engine)
{
	uint8_t ahead[READ_AHEAD];
	size_t direct = payload_missing(engine), got, used;
	struct iovec parts[] = { { NULL, direct }, { ahead, sizeof(ahead) } };
	struct msghdr request = { .msg_iov = parts, .msg_iovlen = 2 };
	ssize_t result;

	if (direct) {
		parts[0].iov_base =
			engine->payload->data + engine->payload_filled;
		/* Large payloads come in runs: spare the next one a copy. */
		if (engine->payload->len > READ_AHEAD)
			parts[1].iov_len = engine->header_len;
	}
	result = recvmsg(engine->fd, &request, 0);
	if (result < 0 && errno == EINTR)
		return true;
	if (result < 0 && errno == EAGAIN && !engine->error)
		return false;
	if (result <= 0) {
		int at_end = engine->header_filled ? ECONNRESET : 0;

		fail(engine, result ? errno : at_end);
		return false;
	}

	got = (size_t) result;
	used = MIN(got, direct);
	if (used)
		advance_payload(engine, used);
	while (used < got && !engine->is_shut)
		used += consume(engine, ahead + (used - direct), got - used);

	return !engine->is_shut &&
	       (got == direct + parts[1].iov_len || engine->error);
}

static void on_readable(evutil_socket_t fd, short what, void *arg)
{
	for (int i = 0; i < READS_PER_TURN && read_once(arg); i++)
		continue;
}

static size_t gather(const struct engine *engine, struct iovec *parts,
		     size_t *len)
{
	const struct outgoing *message;
	size_t skip = engine->written, count = 0;

	*len = 0;
	TAILQ_FOREACH (message, &engine->queue, entry) {
		for (size_t i = 0; i < message->span_count; i++) {
			const struct span *span = &message->spans[i];

			if (skip >= span->len) {
				skip -= span->len;
				continue;
			}
			parts[count].iov_base = (void *) (span->data + skip);
			parts[count].iov_len = span->len - skip;
			*len += span->len - skip;
			skip = 0;
			if (++count == GATHER_MAX)
				return count;
		}
	}
	return count;
}

static void advance_queue(struct engine *engine, size_t len)
{
	struct outgoing *message, *next;

	engine->written += len;
	TAILQ_FOREACH_SAFE (message, &engine->queue, entry, next) {
		if (engine->written < message->len)
			break;
		engine->written -= message->len;
		complete(engine, message, 0);
	}
}

/* Returns whether the socket pushed back. */
static bool write_queue(struct engine *engine)
{
	struct iovec parts[GATHER_MAX];

	while (engine->backlog && !engine->error) {
		struct msghdr request = { .msg_iov = parts };
		ssize_t result;
		size_t len;

		request.msg_iovlen = gather(engine, parts, &len);
		result = sendmsg(engine->fd, &request, MSG_NOSIGNAL);
		if (result >= 0) {
			advance_queue(engine, (size_t) result);
			if ((size_t) result < len)
				return true;
		} else if (errno == EAGAIN) {
			return true;
		} else if (errno != EINTR) {
			/* Read the peer's last words before reporting it. */
			engine->error = errno;
			engine_expect(engine);
		}
	}
	return false;
}

static void on_writable(evutil_socket_t fd, short what, void *arg)
{
	struct engine *engine = arg;

	if (write_queue(engine))
		return;
	event_del(engine->writable);
	engine->pushed_back = false;
	if (!engine->error)
		engine->ops->drained(engine->arg);
}

static void watch(struct engine *engine, struct event *event)
{
	if (!event_add(event, NULL) || engine->error)
		return;
	engine->error = ENOMEM;
	engine_expect(engine);
}

void engine_flush(struct engine *engine)
{
	if (engine->fd < 0 || engine->pushed_back)
		return;
	engine->pushed_back = write_queue(engine);
	if (engine->pushed_back)
		watch(engine, engine->writable);
}

void engine_attach(struct engine *engine, int fd)
{
	assert(engine->fd < 0 && !engine->is_shut);
	engine->fd = fd;
	engine->readable = mem_check(event_new(
		engine->base, fd, EV_READ | EV_PERSIST, on_readable, engine));
	engine->writable = mem_check(event_new(
		engine->base, fd, EV_WRITE | EV_PERSIST, on_writable, engine));
	watch(engine, engine->readable);
	engine_flush(engine);
}

static void insert_urgent(struct engine *engine, struct outgoing *message)
{
	struct outgoing *ahead = engine->last_urgent;

	if (!ahead && engine->written)
		ahead = TAILQ_FIRST(&engine->queue);
	if (ahead)
		TAILQ_INSERT_AFTER(&engine->queue, ahead, message, entry);
	else
		TAILQ_INSERT_HEAD(&engine->queue, message, entry);
	engine->last_urgent = message;
}

void engine_queue(struct engine *engine, const struct engine_message *message)
{
	size_t count = message->span_count + 1;
	struct outgoing *out =
		mem_check(malloc(sizeof(*out) + count * sizeof(struct span)));

	memcpy(out->header, message->header, engine->header_len);
	out->cookie = message->cookie;
	out->len = engine->header_len;
	out->span_count = count;
	out->spans[0] = (struct span){ NULL, out->header, engine->header_len };
	for (size_t i = 1; i < count; i++) {
		out->spans[i] = message->spans[i - 1];
		out->len += out->spans[i].len;
		blob_ref(out->spans[i].blob);
	}

	engine->backlog += out->len;
	if (message->urgent)
		insert_urgent(engine, out);
	else
		TAILQ_INSERT_TAIL(&engine->queue, out, entry);

	if (engine->is_shut)
		complete(engine, out, engine->error ? engine->error : EPIPE);
}

void engine_expect(struct engine *engine)
{
	if (engine->fd >= 0)
		event_active(engine->readable, EV_READ, 0);
}

size_t engine_backlog(const struct engine *engine)
{
	return engine->backlog;
}
