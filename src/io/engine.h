/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The non-blocking I/O engine: messages of a fixed-size header and a payload,
 * over one stream socket. Errors are positive errno values.
 */
#ifndef PMIX_FAB_ENGINE_H
#define PMIX_FAB_ENGINE_H

#include <event2/event.h>
#include <sys/types.h>

#include "util/blob.h"

#define ENGINE_HEADER_MAX 80

struct engine;

/* Bytes within `blob`. */
struct span {
	struct blob *blob;
	const uint8_t *data;
	size_t len;
};

/*
 * All but `sent` are called from the event loop alone, and may call any
 * engine_ function but engine_destroy().
 */
struct engine_ops {
	/* The length of the payload behind `header`, or -errno to refuse. */
	ssize_t (*measure)(void *arg, const uint8_t *header);
	/* `payload` is NULL if empty. Take a reference to keep it. */
	void (*receive)(void *arg, const uint8_t *header, struct blob *payload);
	/*
	 * Once for each message, when the socket has taken it or never will.
	 * It may come from within an engine_ function, and must call none.
	 */
	void (*sent)(void *arg, void *cookie, size_t len, int error);
	/* The socket had pushed back, and has now taken the whole backlog. */
	void (*drained)(void *arg);
	/* Not after engine_finalise(). `error` is 0 for an orderly close. */
	void (*closed)(void *arg, int error);
};

struct engine_message {
	const uint8_t *header;
	const struct span *spans;
	size_t span_count;
	/* Overtake other messages at the next boundary between two. */
	bool urgent;
	void *cookie;
};

struct engine *engine_create(struct event_base *base, size_t header_len,
			     const struct engine_ops *ops, void *arg);

/* Finalises it first. Accepts NULL. */
void engine_destroy(struct engine *engine);

/* Takes over a non-blocking socket, and starts on what is queued. */
void engine_attach(struct engine *engine, int fd);

/* Closes the socket, and fails what is queued with ECANCELED. */
void engine_finalise(struct engine *engine);

/* Copies the header and takes references to the spans' blobs. */
void engine_queue(struct engine *engine, const struct engine_message *message);

/* Write what is queued, in as few calls as the socket allows. */
void engine_flush(struct engine *engine);

/* Read in this turn of the loop, as there is reason to expect data. */
void engine_expect(struct engine *engine);

/* Back-pressure: the bytes of messages that the socket has yet to take. */
size_t engine_backlog(const struct engine *engine);

#endif
