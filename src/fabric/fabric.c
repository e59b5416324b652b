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

/*
 * Every peer may have one send in flight. Further ones, up to its window, come
 * from a share that leaves most of the provider's queue to those first ones.
 */
#define PEER_WINDOW 8
#define SHARED_SENDS 48
#define COMPLETION_BATCH 16
/* Then the rest of the event loop has its turn. */
#define BATCHES_PER_TURN 8
#define TRIM_AFTER SECONDS(1)
#define NEVER UINT64_MAX

struct peer {
	fabric_addr_t handle;
	fi_addr_t address;
	unsigned int in_flight;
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
	unsigned int in_flight, shared_in_flight;

	usec_t last_activity, timer_due;
	/* When to call ops.writable. */
	usec_t writable_due;
	/* A send was turned away until another has completed. */
	bool starved;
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
			      !SLIST_EMPTY(&fabric->endpoint->unposted),
		.quiet = now - fabric->last_activity,
	};
	usec_t due = now + pace_next_poll(&pace);

	if (pace.quiet >= TRIM_AFTER)
		buffers_trim(fabric->endpoint);
	wake_by(fabric, MIN(due, fabric->writable_due));
}

static void finish_send(struct fabric *fabric, struct buffer *buffer)
{
	if (--fabric->peers[buffer->peer]->in_flight)
		fabric->shared_in_flight--;
	fabric->in_flight--;
	if (fabric->starved)
		fabric->writable_due = 0;
}

static void complete(struct fabric *fabric, const struct fi_cq_msg_entry *entry)
{
	struct buffer *buffer = buffer_of(entry->op_context);

	if (!buffer)
		return;
	if (buffer->for_receiving)
		fabric->ops.receive(fabric->arg, buffer->data, entry->len);
	else
		finish_send(fabric, buffer);
	buffer_release(fabric->endpoint, buffer);
}

static void complete_with_error(struct fabric *fabric)
{
	struct buffer *buffer = NULL;
	char *why = queue_take_error(fabric->endpoint, &buffer);

	if (!why)
		return;
	log_debug("fabric: error completion: %s", why);

	if (buffer) {
		buffer_note_failure(fabric->endpoint, buffer);
		buffer_release(fabric->endpoint, buffer);
	}
	if (buffer && !buffer->for_receiving) {
		finish_send(fabric, buffer);
		fabric->ops.peer_failed(fabric->arg, buffer->peer, why);
	}
	free(why);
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

static void offer_room(struct fabric *fabric)
{
	if (fabric->writable_due == NEVER || fabric->writable_due > clock_now())
		return;
	fabric->writable_due = NEVER;
	fabric->starved = false;
	fabric->ops.writable(fabric->arg);
}

/* Returns whether there is more to do at once. */
static bool progress_once(struct fabric *fabric)
{
	struct endpoint *endpoint = fabric->endpoint;
	bool more = read_completions(fabric), posts;
	int error;

	if (!is_running(fabric))
		return false;
	posts = !SLIST_EMPTY(&endpoint->unposted);
	error = buffers_post(endpoint);
	if (error)
		fail_with(fabric, "post a receive", error);
	else
		offer_room(fabric);

	if (!is_running(fabric))
		return false;
	if (endpoint->wait_fd >= 0)
		return more || !endpoint_may_wait(endpoint);
	/* A new receive may have matched a message that was held back. */
	return more || (posts && SLIST_EMPTY(&endpoint->unposted));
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
			   const struct fabric_ops *ops, void *arg, char **why)
{
	struct fabric *fabric = mem_new(struct fabric);

	fabric->base = base;
	fabric->ops = *ops;
	fabric->arg = arg;
	fabric->timer_due = NEVER;
	fabric->writable_due = NEVER;
	fabric->timer_fd =
		timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (fabric->timer_fd < 0)
		*why = mem_printf("cannot make a timer: %m");
	else
		fabric->endpoint = endpoint_open(config, why);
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
		fabric->peers = mem_resize(fabric->peers, fabric->peer_count,
					   sizeof(struct peer *));
		fabric->peers[peer->handle] = peer;
		map_put(&fabric->peers_by_name, name, len, peer);
	}
	*handle = peer->handle;
	return 0;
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
	fabric->writable_due = MIN(fabric->writable_due, due);
	wake_by(fabric, due);
}

static int send_copy(struct fabric *fabric, const struct peer *peer,
		     const struct iovec *parts, size_t count)
{
	struct buffer *buffer;
	size_t len = 0;
	int error = buffer_take(fabric->endpoint, &buffer);

	/* Out of locked memory: make do with the buffers that there are. */
	if (error)
		return fabric->in_flight ? -FI_EAGAIN : error;

	for (size_t i = 0; i < count; len += parts[i++].iov_len)
		if (parts[i].iov_len)
			memcpy(buffer->data + len, parts[i].iov_base,
			       parts[i].iov_len);
	buffer->peer = peer->handle;
	error = (int) fi_send(fabric->endpoint->ep, buffer->data, len,
			      buffer->descriptor, peer->address,
			      &buffer->operation->context);
	if (error)
		buffer_release(fabric->endpoint, buffer);
	return error;
}

static bool fits(const struct iovec *parts, size_t count)
{
	size_t room = FABRIC_MESSAGE_MAX;

	for (size_t i = 0; i < count; room -= parts[i++].iov_len)
		if (parts[i].iov_len > room)
			return false;
	return true;
}

int fabric_send(struct fabric *fabric, fabric_addr_t handle,
		const struct iovec *parts, size_t count)
{
	struct peer *peer;
	int error;

	if (!is_running(fabric))
		return -ENETDOWN;
	if (handle >= fabric->peer_count)
		return -EINVAL;
	if (!fits(parts, count))
		return -EMSGSIZE;

	peer = fabric->peers[handle];
	if (peer->in_flight >= PEER_WINDOW ||
	    (peer->in_flight && fabric->shared_in_flight >= SHARED_SENDS)) {
		fabric->starved = true;
		return -EAGAIN;
	}

	error = send_copy(fabric, peer, parts, count);
	if (error == -FI_EAGAIN)
		retry_later(fabric, peer);
	if (error)
		return error > -FI_ERRNO_OFFSET ? error : -EIO;

	if (peer->in_flight++)
		fabric->shared_in_flight++;
	fabric->in_flight++;
	peer->refused_since = 0;
	fabric->last_activity = clock_now();
	if (!fabric->in_callback)
		wake_now(fabric);
	return 0;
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
