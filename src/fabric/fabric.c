/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The endpoint in the event loop. progress() does all the work, and runs when
 * the wait descriptor is readable, when the timer fires, and once after each
 * batch of sends. The timer is a timerfd, because libevent's own rounds up to
 * milliseconds, and it is only ever moved forward, so that a steady stream of
 * messages costs it no system call.
 */
#include "fabric/fabric.h"

#include <errno.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "fabric/buffer.h"
#include "fabric/endpoint.h"
#include "fabric/pace.h"
#include "fabric/queues.h"
#include "util/log.h"
#include "util/map.h"
#include "util/mem.h"

#define COMPLETION_BATCH 16
/* Then the rest of the event loop has its turn. */
#define BATCHES_PER_TURN 8
#define NEVER UINT64_MAX

struct peer {
	fabric_addr_t handle;
	fi_addr_t address;
	/* What the provider has had no room for, the oldest first. */
	struct buffer_queue held;
	/* Since when the provider has refused its sends, or 0. */
	usec_t refused_since;
};

struct fabric {
	struct event_base *base;
	struct fabric_ops ops;
	void *arg;

	struct endpoint *endpoint;
	struct event *wake_event, *timer_event;
	int timer_fd;

	struct map peers_by_name;
	struct peer **peers;
	size_t peer_count;
	unsigned int in_flight;
	/* Sends that have failed, of which the caller has yet to hear. */
	struct buffer_queue refused;

	usec_t last_activity, timer_due;
	/* When to offer the provider the held sends again. */
	usec_t retry_due;
	bool busy, in_callback, failed, closed;
};

static void event_clear(struct event **event)
{
	if (*event)
		event_free(*event);
	*event = NULL;
}

static void stop_events(struct fabric *fabric)
{
	event_clear(&fabric->wake_event);
	event_clear(&fabric->timer_event);
}

static void destroy(struct fabric *fabric)
{
	stop_events(fabric);
	if (fabric->timer_fd >= 0)
		close(fabric->timer_fd);
	endpoint_close(fabric->endpoint);
	map_clear(&fabric->peers_by_name, free);
	free(fabric->peers);
	free(fabric);
}

static bool is_running(const struct fabric *fabric)
{
	return !fabric->failed && !fabric->closed;
}

/* Ends every event handler, since a callback may have closed the fabric. */
static void leave_handler(struct fabric *fabric)
{
	fabric->in_callback = false;
	if (fabric->closed)
		destroy(fabric);
}

static void fail(struct fabric *fabric, char *why)
{
	if (is_running(fabric)) {
		fabric->failed = true;
		stop_events(fabric);
		log_debug("fabric: %s", why);
		fabric->ops.failed(fabric->arg, why);
	}
	free(why);
}

static void fail_with(struct fabric *fabric, const char *action, int error)
{
	fail(fabric,
	     mem_printf("provider %s cannot %s: %s", fabric_provider(fabric),
			action, libfabric.strerror(-error)));
}

static void wake_by(struct fabric *fabric, usec_t due)
{
	struct itimerspec when = {
		.it_value = { .tv_sec = (time_t) (due / SECONDS(1)),
			      .tv_nsec = (long) (due % SECONDS(1)) * 1000 }
	};

	if (due >= fabric->timer_due)
		return;
	fabric->timer_due = due;
	/* This also makes the descriptor unreadable, so nothing reads it. */
	timerfd_settime(fabric->timer_fd, TFD_TIMER_ABSTIME, &when, NULL);
}

static void wake_now(struct fabric *fabric)
{
	event_active(fabric->wake_event, EV_READ, 0);
}

static void schedule(struct fabric *fabric)
{
	usec_t now = clock_now();
	struct pace pace = {
		.polled = fabric_is_polled(fabric),
		.busy = fabric->busy,
		.unfinished = fabric->in_flight ||
			      !STAILQ_EMPTY(&fabric->endpoint->unposted),
		.quiet = now - fabric->last_activity,
	};
	usec_t due = now + pace_next_poll(&pace);

	wake_by(fabric, MIN(due, fabric->retry_due));
}

static void finish_send(struct fabric *fabric, const struct buffer *buffer,
			const char *why)
{
	fabric->in_flight--;
	fabric->ops.sent(fabric->arg, buffer->slot, buffer->peer, why);
}

static void complete(struct fabric *fabric, const struct fi_cq_msg_entry *entry)
{
	const struct buffer *buffer = buffer_of(entry->op_context);

	if (buffer && buffer_is_for_receiving(buffer))
		fabric->ops.received(fabric->arg, buffer->slot, entry->len);
	else if (buffer)
		finish_send(fabric, buffer, NULL);
}

static void complete_with_error(struct fabric *fabric)
{
	struct buffer *buffer = NULL;
	char *why = queue_take_error(fabric->endpoint, &buffer);

	if (!why)
		return;
	log_debug("fabric: error completion: %s", why);
	if (buffer)
		buffer_note_failure(fabric->endpoint, buffer);
	if (buffer && buffer_is_for_receiving(buffer))
		fabric_repost(fabric, buffer->slot);
	else if (buffer)
		finish_send(fabric, buffer, why);
	free(why);
}

/*
 * The provider says no more than "again", be it full, connecting or unable to
 * connect. Only the timer retries, as each attempt may itself wake us.
 */
static void retry_later(struct fabric *fabric, struct peer *peer)
{
	usec_t now = clock_now(), due;

	if (!peer->refused_since)
		peer->refused_since = now;
	due = now + pace_next_retry(now - peer->refused_since);
	fabric->retry_due = MIN(fabric->retry_due, due);
	wake_by(fabric, due);
}

static int post_send(const struct fabric *fabric, const struct peer *peer,
		     struct buffer *buffer)
{
	struct endpoint *endpoint = fabric->endpoint;
	int error = buffer_prepare(endpoint, buffer);

	if (error)
		return error;
	return (int) fi_send(endpoint->ep,
			     slots_at(endpoint->slots, buffer->slot),
			     buffer->len, buffer->descriptor, peer->address,
			     &buffer->operation->context);
}

static void send_held(struct fabric *fabric, struct peer *peer)
{
	struct buffer *buffer;

	while ((buffer = STAILQ_FIRST(&peer->held))) {
		int error = post_send(fabric, peer, buffer);

		if (error == -FI_EAGAIN) {
			retry_later(fabric, peer);
			return;
		}
		STAILQ_REMOVE_HEAD(&peer->held, entry);
		peer->refused_since = 0;
		fabric->in_flight++;
		fabric->last_activity = clock_now();
		if ((buffer->error = error))
			STAILQ_INSERT_TAIL(&fabric->refused, buffer, entry);
	}
}

static void retry_sends(struct fabric *fabric)
{
	struct buffer *buffer;

	if (fabric->retry_due != NEVER && fabric->retry_due <= clock_now()) {
		fabric->retry_due = NEVER;
		for (size_t i = 0; i < fabric->peer_count; i++)
			send_held(fabric, fabric->peers[i]);
	}
	while (is_running(fabric) &&
	       (buffer = STAILQ_FIRST(&fabric->refused))) {
		STAILQ_REMOVE_HEAD(&fabric->refused, entry);
		finish_send(fabric, buffer, libfabric.strerror(-buffer->error));
	}
}

/* Returns whether the queue may hold more. */
static bool read_completions(struct fabric *fabric)
{
	struct fi_cq_msg_entry entries[COMPLETION_BATCH];
	ssize_t count =
		fi_cq_read(fabric->endpoint->cq, entries, COMPLETION_BATCH);

	if (count == -FI_EAVAIL) {
		complete_with_error(fabric);
		return true;
	}
	if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR)
		fail_with(fabric, "read its completion queue", (int) count);

	for (ssize_t i = 0; i < count && is_running(fabric); i++)
		complete(fabric, &entries[i]);
	if (count > 0)
		fabric->last_activity = clock_now();
	return count == COMPLETION_BATCH;
}

/* Returns whether there is more to do at once. */
static bool progress_once(struct fabric *fabric)
{
	struct endpoint *endpoint = fabric->endpoint;
	bool more = read_completions(fabric), posts;
	int error;

	if (!is_running(fabric))
		return false;
	posts = !STAILQ_EMPTY(&endpoint->unposted);
	error = buffers_post(endpoint);
	if (error)
		fail_with(fabric, "post a receive", error);
	else
		retry_sends(fabric);

	if (!is_running(fabric))
		return false;
	if (endpoint->wait_fd >= 0)
		return more || !endpoint_may_wait(endpoint);
	/* A new receive may have matched a message that was held back. */
	return more || (posts && STAILQ_EMPTY(&endpoint->unposted));
}

static void progress(struct fabric *fabric)
{
	bool more = true;

	fabric->in_callback = true;
	for (int i = 0; i < BATCHES_PER_TURN && more; i++)
		more = progress_once(fabric);

	/* By the timer: wake_now() would keep the loop from its sockets. */
	if (more)
		wake_by(fabric, clock_now());
	else if (is_running(fabric))
		schedule(fabric);
	leave_handler(fabric);
}

static void on_wake(evutil_socket_t fd, short what, void *arg)
{
	progress(arg);
}

static void on_timer(evutil_socket_t fd, short what, void *arg)
{
	struct fabric *fabric = arg;

	fabric->timer_due = NEVER;
	queue_drain_events(fabric->endpoint);
	progress(fabric);
}

static struct event *watch(struct fabric *fabric, int fd,
			   event_callback_fn handler)
{
	struct event *event = mem_check(
		event_new(fabric->base, fd, fd < 0 ? 0 : EV_READ | EV_PERSIST,
			  handler, fabric));

	if (fd >= 0 && event_add(event, NULL))
		mem_exhausted();
	return event;
}

struct fabric *fabric_open(struct event_base *base,
			   const struct fabric_config *config,
			   const struct slots *slots,
			   const struct fabric_ops *ops, void *arg, char **why)
{
	struct fabric *fabric = mem_new(struct fabric);

	fabric->base = base;
	fabric->ops = *ops;
	fabric->arg = arg;
	fabric->timer_due = NEVER;
	fabric->retry_due = NEVER;
	STAILQ_INIT(&fabric->refused);
	fabric->timer_fd =
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (fabric->timer_fd < 0)
		*why = mem_printf("cannot make a timer: %m");
	else
		fabric->endpoint = endpoint_open(config, slots, why);
	if (!fabric->endpoint) {
		destroy(fabric);
		return NULL;
	}

	fabric->wake_event = watch(fabric, fabric->endpoint->wait_fd, on_wake);
	fabric->timer_event = watch(fabric, fabric->timer_fd, on_timer);
	fabric->last_activity = clock_now();
	wake_now(fabric);
	return fabric;
}

void fabric_close(struct fabric *fabric)
{
	if (!fabric)
		return;
	fabric->closed = true;
	if (!fabric->in_callback)
		destroy(fabric);
}

const void *fabric_name(const struct fabric *fabric, size_t *len)
{
	*len = fabric->endpoint->name_len;
	return fabric->endpoint->name;
}

const char *fabric_provider(const struct fabric *fabric)
{
	return fabric->endpoint->info->fabric_attr->prov_name;
}

bool fabric_is_polled(const struct fabric *fabric)
{
	return fabric->endpoint->wait_fd < 0;
}

char *fabric_describe(const struct fabric *fabric)
{
	return mem_printf("libfabric %u.%u (%s) opens %s on %s",
			  FI_MAJOR(libfabric.version()),
			  FI_MINOR(libfabric.version()), libfabric.path,
			  fabric_provider(fabric),
			  fabric->endpoint->info->domain_attr->name);
}

int fabric_add_peer(struct fabric *fabric, const void *name, size_t len,
		    fabric_addr_t *handle)
{
	struct peer *peer = map_get(&fabric->peers_by_name, name, len);

	if (!peer) {
		fi_addr_t address;
		int error;

		if (!is_running(fabric))
			return -ENETDOWN;
		error = endpoint_insert(fabric->endpoint, name, len, &address);
		if (error)
			return error;

		peer = mem_new(struct peer);
		peer->handle = fabric->peer_count++;
		peer->address = address;
		STAILQ_INIT(&peer->held);
		fabric->peers = mem_resize(fabric->peers, fabric->peer_count,
					   sizeof(struct peer *));
		fabric->peers[peer->handle] = peer;
		map_put(&fabric->peers_by_name, name, len, peer);
	}
	*handle = peer->handle;
	return 0;
}

void fabric_send(struct fabric *fabric, fabric_addr_t handle, uint32_t slot,
		 uint32_t len)
{
	struct buffer *buffer = &fabric->endpoint->buffers[slot];
	struct peer *peer = fabric->peers[handle];
	bool waits = !STAILQ_EMPTY(&peer->held);

	if (!is_running(fabric))
		return;
	buffer->peer = handle;
	buffer->len = len;
	STAILQ_INSERT_TAIL(&peer->held, buffer, entry);
	if (waits)
		return;
	send_held(fabric, peer);
	if (!fabric->in_callback)
		wake_now(fabric);
}

void fabric_repost(struct fabric *fabric, uint32_t slot)
{
	struct endpoint *endpoint = fabric->endpoint;

	STAILQ_INSERT_TAIL(&endpoint->unposted, &endpoint->buffers[slot],
			   entry);
	if (is_running(fabric) && !fabric->in_callback)
		wake_now(fabric);
}

void fabric_set_busy(struct fabric *fabric, bool busy)
{
	bool begins = busy && !fabric->busy;

	fabric->busy = busy;
	if (begins)
		fabric_wake(fabric);
}

void fabric_wake(struct fabric *fabric)
{
	if (!is_running(fabric) || !fabric_is_polled(fabric))
		return;
	fabric->last_activity = clock_now();
	if (!fabric->in_callback)
		wake_now(fabric);
}
