/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake_fabric.h"

#include <errno.h>
#include <string.h>

#include "unit.h"
#include "util/blob.h"

#define ENDPOINTS_MAX 64
#define IN_FLIGHT_MAX 8

struct flight {
	TAILQ_ENTRY(flight) entry;
	struct worker *from;
	fabric_addr_t to;
	struct event *landing;
	struct blob *bytes;
};

struct worker {
	struct event_base *base;
	const struct worker_ops *ops;
	void *arg;
	/* Its name too. */
	fabric_addr_t address;
	char *provider;
	struct event *opening;
	TAILQ_HEAD(, flight) flights;
	unsigned in_flight[ENDPOINTS_MAX];
	bool has_refused;
};

struct fake_fabric fake_fabric;
static struct worker *endpoints[ENDPOINTS_MAX];

static void on_opening(evutil_socket_t fd, short what, void *arg)
{
	struct worker *worker = arg;

	if (!strcmp(worker->provider, "broken"))
		worker->ops->failed(worker->arg, "no such provider");
	else
		worker->ops->opened(worker->arg);
}

struct worker *worker_start(const struct worker_plan *plan)
{
	struct worker *worker = mem_new(struct worker);

	ck_assert_uint_lt(fake_fabric.opened, ENDPOINTS_MAX);
	worker->address = fake_fabric.opened++;
	worker->provider = mem_strdup(plan->config.provider);
	TAILQ_INIT(&worker->flights);
	endpoints[worker->address] = worker;
	return worker;
}

void worker_attach(struct worker *worker, struct event_base *base,
		   const struct worker_ops *ops, void *arg)
{
	worker->base = base;
	worker->ops = ops;
	worker->arg = arg;
	worker->opening = mem_check(evtimer_new(base, on_opening, worker));
	event_active(worker->opening, 0, 0);
}

static void flight_destroy(struct flight *flight)
{
	TAILQ_REMOVE(&flight->from->flights, flight, entry);
	flight->from->in_flight[flight->to]--;
	event_free(flight->landing);
	blob_unref(flight->bytes);
	free(flight);
}

void worker_close(struct worker *worker)
{
	struct flight *flight, *next;

	if (!worker)
		return;
	TAILQ_FOREACH_SAFE (flight, &worker->flights, entry, next)
		flight_destroy(flight);
	endpoints[worker->address] = NULL;
	event_free(worker->opening);
	free(worker->provider);
	free(worker);
}

const void *worker_name(const struct worker *worker, size_t *len)
{
	*len = sizeof(worker->address);
	return &worker->address;
}

const char *worker_provider(const struct worker *worker)
{
	return worker->provider;
}

const char *worker_describe(const struct worker *worker)
{
	return worker->provider;
}

bool worker_is_polled(const struct worker *worker)
{
	return false;
}

fabric_addr_t worker_add_peer(struct worker *worker, const void *name,
			      size_t len)
{
	fabric_addr_t handle;

	ck_assert_uint_eq(len, sizeof(handle));
	memcpy(&handle, name, len);
	return handle;
}

static void on_landing(evutil_socket_t fd, short what, void *arg)
{
	struct flight *flight = arg;
	struct worker *from = flight->from, *to = endpoints[flight->to];

	if (to && !fake_fabric.is_cut) {
		fake_fabric.delivered_bytes += flight->bytes->len;
		to->ops->receive(to->arg, flight->bytes->data,
				 flight->bytes->len);
	}
	flight_destroy(flight);
	if (from->has_refused) {
		from->has_refused = false;
		from->ops->writable(from->arg);
	}
}

static void launch(struct worker *from, fabric_addr_t to, struct blob *bytes)
{
	struct flight *flight = mem_new(struct flight);
	struct timeval delay = clock_timeval(
		unit_random(&fake_fabric.seed, fake_fabric.delay + 1));

	flight->from = from;
	flight->to = to;
	flight->bytes = blob_ref(bytes);
	flight->landing =
		mem_check(evtimer_new(from->base, on_landing, flight));
	evtimer_add(flight->landing, &delay);
	TAILQ_INSERT_TAIL(&from->flights, flight, entry);
	from->in_flight[to]++;
}

int worker_send(struct worker *worker, fabric_addr_t handle,
		const struct iovec *parts, size_t count)
{
	struct writer out = { 0 };
	struct blob *bytes;

	if (worker->in_flight[handle] >= IN_FLIGHT_MAX) {
		worker->has_refused = true;
		return -EAGAIN;
	}
	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i].iov_base, parts[i].iov_len);
	bytes = blob_from_writer(&out);
	ck_assert_uint_le(bytes->len, FABRIC_MESSAGE_MAX);
	launch(worker, handle, bytes);
	if (unit_random(&fake_fabric.seed, 100) < fake_fabric.duplicate_percent)
		launch(worker, handle, bytes);
	blob_unref(bytes);
	return 0;
}

void worker_set_busy(struct worker *worker, bool busy)
{
}

void worker_wake(struct worker *worker)
{
}

void worker_give_service(struct worker *worker, const char *variables)
{
}

void worker_end_service(struct worker *worker)
{
}
