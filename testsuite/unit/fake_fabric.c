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
	struct carrier *from;
	fabric_addr_t to;
	struct event *landing;
	struct blob *bytes;
};

struct carrier {
	struct event_base *base;
	const struct carrier_ops *ops;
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
static struct carrier *endpoints[ENDPOINTS_MAX];

static void on_opening(evutil_socket_t fd, short what, void *arg)
{
	struct carrier *carrier = arg;

	if (!strcmp(carrier->provider, "broken"))
		carrier->ops->failed(carrier->arg, "no such provider");
	else
		carrier->ops->opened(carrier->arg);
}

struct carrier *carrier_start(const struct carrier_plan *plan)
{
	struct carrier *carrier = mem_new(struct carrier);

	ck_assert_uint_lt(fake_fabric.opened, ENDPOINTS_MAX);
	carrier->address = fake_fabric.opened++;
	carrier->provider = mem_strdup(plan->config.provider);
	TAILQ_INIT(&carrier->flights);
	endpoints[carrier->address] = carrier;
	return carrier;
}

void carrier_attach(struct carrier *carrier, struct event_base *base,
		    const struct carrier_ops *ops, void *arg)
{
	carrier->base = base;
	carrier->ops = ops;
	carrier->arg = arg;
	carrier->opening = mem_check(evtimer_new(base, on_opening, carrier));
	event_active(carrier->opening, 0, 0);
}

static void flight_destroy(struct flight *flight)
{
	TAILQ_REMOVE(&flight->from->flights, flight, entry);
	flight->from->in_flight[flight->to]--;
	event_free(flight->landing);
	blob_unref(flight->bytes);
	free(flight);
}

void carrier_close(struct carrier *carrier)
{
	struct flight *flight, *next;

	if (!carrier)
		return;
	TAILQ_FOREACH_SAFE (flight, &carrier->flights, entry, next)
		flight_destroy(flight);
	endpoints[carrier->address] = NULL;
	event_free(carrier->opening);
	free(carrier->provider);
	free(carrier);
}

const void *carrier_name(const struct carrier *carrier, size_t *len)
{
	*len = sizeof(carrier->address);
	return &carrier->address;
}

const char *carrier_provider(const struct carrier *carrier)
{
	return carrier->provider;
}

const char *carrier_describe(const struct carrier *carrier)
{
	return carrier->provider;
}

bool carrier_is_polled(const struct carrier *carrier)
{
	return false;
}

fabric_addr_t carrier_add_peer(struct carrier *carrier, const void *name,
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
	struct carrier *from = flight->from, *to = endpoints[flight->to];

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

static void launch(struct carrier *from, fabric_addr_t to, struct blob *bytes)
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

int carrier_send(struct carrier *carrier, fabric_addr_t handle,
		 const struct iovec *parts, size_t count)
{
	struct writer out = { 0 };
	struct blob *bytes;

	if (carrier->in_flight[handle] >= IN_FLIGHT_MAX) {
		carrier->has_refused = true;
		return -EAGAIN;
	}
	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i].iov_base, parts[i].iov_len);
	bytes = blob_from_writer(&out);
	ck_assert_uint_le(bytes->len, FABRIC_MESSAGE_MAX);
	launch(carrier, handle, bytes);
	if (unit_random(&fake_fabric.seed, 100) < fake_fabric.duplicate_percent)
		launch(carrier, handle, bytes);
	blob_unref(bytes);
	return 0;
}

void carrier_set_busy(struct carrier *carrier, bool busy)
{
}

void carrier_wake(struct carrier *carrier)
{
}

void carrier_give_service(struct carrier *carrier, const char *variables)
{
}

void carrier_end_service(struct carrier *carrier)
{
}
