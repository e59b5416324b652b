/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fake_fabric.h"

#include <errno.h>
#include <string.h>

#include "fabric/device.h"
#include "unit.h"
#include "util/blob.h"

#define ENDPOINTS_MAX 64
#define IN_FLIGHT_MAX 8

struct flight {
	TAILQ_ENTRY(flight) entry;
	struct fabric *from;
	fabric_addr_t to;
	struct event *landing;
	struct blob *bytes;
};

struct fabric {
	struct event_base *base;
	const struct fabric_ops *ops;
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
static struct fabric *endpoints[ENDPOINTS_MAX];

bool fabric_device_present(void)
{
	return false;
}

static void on_opening(evutil_socket_t fd, short what, void *arg)
{
	struct fabric *fabric = arg;

	if (!*fabric->provider || !strcmp(fabric->provider, "broken"))
		fabric->ops->failed(fabric->arg, "no such provider");
	else
		fabric->ops->opened(fabric->arg);
}

struct fabric *fabric_open(struct event_base *base,
			   const struct fabric_config *config,
			   const struct fabric_ops *ops, void *arg)
{
	struct fabric *fabric = mem_new(struct fabric);

	ck_assert_uint_lt(fake_fabric.opened, ENDPOINTS_MAX);
	fabric->base = base;
	fabric->ops = ops;
	fabric->arg = arg;
	fabric->address = fake_fabric.opened++;
	fabric->provider = mem_strdup(config->provider ? config->provider : "");
	fabric->opening = mem_check(evtimer_new(base, on_opening, fabric));
	TAILQ_INIT(&fabric->flights);
	endpoints[fabric->address] = fabric;
	event_active(fabric->opening, 0, 0);
	return fabric;
}

static void flight_destroy(struct flight *flight)
{
	TAILQ_REMOVE(&flight->from->flights, flight, entry);
	flight->from->in_flight[flight->to]--;
	event_free(flight->landing);
	blob_unref(flight->bytes);
	free(flight);
}

void fabric_close(struct fabric *fabric)
{
	struct flight *flight, *next;

	if (!fabric)
		return;
	TAILQ_FOREACH_SAFE (flight, &fabric->flights, entry, next)
		flight_destroy(flight);
	endpoints[fabric->address] = NULL;
	event_free(fabric->opening);
	free(fabric->provider);
	free(fabric);
}

const void *fabric_name(const struct fabric *fabric, size_t *len)
{
	*len = sizeof(fabric->address);
	return &fabric->address;
}

const char *fabric_provider(const struct fabric *fabric)
{
	return fabric->provider;
}

int fabric_add_peer(struct fabric *fabric, const void *name, size_t len,
		    fabric_addr_t *handle)
{
	if (len != sizeof(*handle))
		return -EINVAL;
	memcpy(handle, name, len);
	return *handle < ENDPOINTS_MAX ? 0 : -EINVAL;
}

static void on_landing(evutil_socket_t fd, short what, void *arg)
{
	struct flight *flight = arg;
	struct fabric *from = flight->from, *to = endpoints[flight->to];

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

static void launch(struct fabric *from, fabric_addr_t to, struct blob *bytes)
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

int fabric_send(struct fabric *fabric, fabric_addr_t handle,
		const struct iovec *parts, size_t count)
{
	struct writer out = { 0 };
	struct blob *bytes;

	if (fabric->in_flight[handle] >= IN_FLIGHT_MAX) {
		fabric->has_refused = true;
		return -EAGAIN;
	}
	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i].iov_base, parts[i].iov_len);
	bytes = blob_from_writer(&out);
	ck_assert_uint_le(bytes->len, FABRIC_MESSAGE_MAX);
	launch(fabric, handle, bytes);
	if (unit_random(&fake_fabric.seed, 100) < fake_fabric.duplicate_percent)
		launch(fabric, handle, bytes);
	blob_unref(bytes);
	return 0;
}

void fabric_set_busy(struct fabric *fabric, bool busy)
{
}
