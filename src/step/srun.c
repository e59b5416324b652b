/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "step/srun.h"

#include <errno.h>
#include <string.h>

#include "conf/names.h"
#include "util/builder.h"
#include "util/text.h"
#include "util/timer.h"
#include "util/watch.h"

#define HEARTBEAT_INTERVAL SECONDS(1)
/* What ranks have logged, and srun's output has yet to take. */
#define BACKLOG_BYTES_MAX ((size_t) 64 << 20)
/* The most that text_escape() makes of one byte, and what it needs to spare. */
#define ESCAPE_GROWTH 4
#define ESCAPE_SPARE 8

struct unsent {
	STAILQ_ENTRY(unsent) entry;
	enum control_type type;
	uint32_t rank;
	int value;
	size_t len;
	char text[];
};

struct srun {
	struct event *input, *output;
	struct timer *heartbeat;
	STAILQ_HEAD(, unsent) unsent;
	size_t backlog;
	bool dropping, said_bye;
	const struct srun_ops *ops;
	void *arg;
};

static void flush(evutil_socket_t fd, short events, void *arg)
{
	struct srun *srun = arg;
	struct unsent *unsent;

	while ((unsent = STAILQ_FIRST(&srun->unsent))) {
		struct control message = { .type = unsent->type,
					   .rank = unsent->rank,
					   .value = unsent->value,
					   .text_len = (uint32_t) unsent->len };

		memcpy(message.text, unsent->text, unsent->len);
		if (control_write(fd, &message, -1) == -EAGAIN) {
			event_add(srun->output, NULL);
			return;
		}
		STAILQ_REMOVE_HEAD(&srun->unsent, entry);
		srun->backlog -= sizeof(*unsent) + unsent->len;
		free(unsent);
	}
}

static void post_about(struct srun *srun, enum control_type type, uint32_t rank,
		       int value, const char *text)
{
	size_t left = strlen(text);

	if (!srun->input || srun->said_bye)
		return;
	do {
		size_t len = MIN(left, CONTROL_TEXT_MAX);
		struct unsent *unsent = mem_alloc(1, sizeof(*unsent) + len);

		unsent->type = type;
		unsent->rank = rank;
		unsent->value = value;
		unsent->len = len;
		memcpy(unsent->text, text, len);
		STAILQ_INSERT_TAIL(&srun->unsent, unsent, entry);
		srun->backlog += sizeof(*unsent) + len;
		text += len;
		left -= len;
	} while (left);
	flush(event_get_fd(srun->input), 0, srun);
}

static void post(struct srun *srun, enum control_type type, int value,
		 const char *text)
{
	post_about(srun, type, 0, value, text);
}

static void beat(void *arg)
{
	struct srun *srun = arg;

	if (STAILQ_EMPTY(&srun->unsent))
		post(srun, CONTROL_BUSY, 0, "");
	timer_start(srun->heartbeat, HEARTBEAT_INTERVAL);
}

static void on_input(evutil_socket_t fd, short events, void *arg)
{
	struct srun *srun = arg;
	struct control message;
	int error = control_read(fd, &message, NULL);

	if (!error && message.type == CONTROL_FINISH) {
		timer_start(srun->heartbeat, HEARTBEAT_INTERVAL);
		srun->ops->finishing(srun->arg);
	} else if (!error && message.type == CONTROL_TIME_LEFT) {
		srun->ops->time_left(srun->arg, message.value);
	} else if (!error && message.type == CONTROL_ALLOCATED_NODE) {
		srun->ops->allocated(srun->arg, message.text);
	} else if (!error && message.type == CONTROL_ALLOCATION) {
		srun->ops->allocation_told(srun->arg, !message.value);
	} else if (error && error != -EAGAIN) {
		timer_stop(srun->heartbeat);
		event_del(srun->output);
		watch_close(&srun->input);
		srun->ops->gone(srun->arg);
	}
}

struct srun *srun_create(struct event_base *base, const struct srun_ops *ops,
			 void *arg)
{
	struct srun *srun = mem_new(struct srun);

	evutil_make_socket_closeonexec(CONTROL_FD);
	srun->input = watch_open(base, CONTROL_FD, on_input, srun);
	srun->output =
		mem_check(event_new(base, CONTROL_FD, EV_WRITE, flush, srun));
	srun->heartbeat = timer_new(base, beat, srun);
	STAILQ_INIT(&srun->unsent);
	srun->ops = ops;
	srun->arg = arg;
	return srun;
}

void srun_destroy(struct srun *srun)
{
	if (!srun)
		return;
	for (struct unsent *unsent; (unsent = STAILQ_FIRST(&srun->unsent));
	     free(unsent))
		STAILQ_REMOVE_HEAD(&srun->unsent, entry);
	event_free(srun->output);
	watch_close(&srun->input);
	timer_free(srun->heartbeat);
	free(srun);
}

void srun_ready(struct srun *srun, const char *head_address)
{
	post(srun, CONTROL_READY, 0, head_address);
}

static void add_escaped(struct writer *out, const char *text)
{
	size_t size = ESCAPE_GROWTH * strlen(text) + ESCAPE_SPARE;
	char *escaped = mem_resize(NULL, size, 1);

	text_escape(escaped, size, text);
	builder_add(out, "%s", escaped);
	free(escaped);
}

static void post_built(struct srun *srun, enum control_type type,
		       struct writer *out)
{
	char *text = builder_finish(out);

	post(srun, type, 0, text);
	free(text);
}

void srun_say(struct srun *srun, const char *format, ...)
{
	struct writer out = { 0 };
	va_list args;
	char *text;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	builder_add(&out, MESSAGE_PREFIX);
	add_escaped(&out, text_trim(text));
	builder_add(&out, "\n");
	post_built(srun, CONTROL_STDERR, &out);
	free(text);
}

void srun_print(struct srun *srun, bool to_stdout, const char *text)
{
	struct writer out = { 0 };

	if (srun->backlog > BACKLOG_BYTES_MAX) {
		if (!srun->dropping)
			srun_say(
				srun,
				"warning: ranks log faster than srun's output is read, so some of PMIx_Log's text is dropped");
		srun->dropping = true;
		return;
	}
	while (*text) {
		size_t len = strcspn(text, "\n\t");
		char *piece = mem_check(strndup(text, len));

		add_escaped(&out, piece);
		free(piece);
		/* The last line is ended even if the rank did not end it. */
		put_u8(&out, text[len] ? (uint8_t) text[len] : '\n');
		text += len + (text[len] != '\0');
	}
	post_built(srun, to_stdout ? CONTROL_STDOUT : CONTROL_STDERR, &out);
}

void srun_in_use(struct srun *srun)
{
	post(srun, CONTROL_IN_USE, 0, "");
}

void srun_note_children(struct srun *srun, uint32_t count)
{
	post(srun, CONTROL_CHILDREN, (int) count, "");
}

void srun_ask_allocation(struct srun *srun)
{
	post(srun, CONTROL_ALLOCATION, 0, "");
}

void srun_ask_time_left(struct srun *srun)
{
	post(srun, CONTROL_TIME_LEFT, 0, "");
}

void srun_signal_step(struct srun *srun, enum control_type how, int exit_code)
{
	post(srun, how, exit_code, "");
}

void srun_give_up_on(struct srun *srun, const char *node, uint32_t job_id,
		     uint16_t port)
{
	post_about(srun, CONTROL_GIVE_UP, job_id, port, node);
}

void srun_bye(struct srun *srun, int exit_code)
{
	post(srun, CONTROL_BYE, exit_code, "");
	srun->said_bye = true;
}
