/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Each device calls the one in its own place on the nodes before and after, and
 * the next one on the node after. So it has a sound partner, even if one fails.
 */
#include "check/efa_test.h"

#include <sodium.h>
#include <stdatomic.h>
#include <string.h>

#include "check/timing.h"
#include "fabric/efa.h"
#include "fabric/worker.h"
#include "util/timer.h"

#define NAMES_KEY "slurm.fab.check.devices"
#define EFA_TEST_WANTED 12
#define ECHO_WAIT SECONDS(5)
#define TICK MILLISECONDS(10)

struct call {
	/* By the caller's clock. It is the sample's seed too. */
	usec_t sent_at;
	uint32_t is_echo, partner;
	uint8_t caller[EFA_NAME_BYTES];
	/* More than one packet. */
	uint8_t sample[16384];
};

struct station {
	const char *device;
	struct worker *worker;
	bool is_open;
	char *failure;
	uint32_t echo_count, fastest;
};

struct efa_test {
	struct event_base *base;
	struct timer *tick;
	struct station *stations;
	size_t count;
};

/* A node's endpoints. */
struct coll_context {
	uint8_t (*names)[EFA_NAME_BYTES];
	size_t count;
};

static void make_sample(struct call *call)
{
	uint8_t seed[randombytes_SEEDBYTES] = { 0 };

	memcpy(seed, &call->sent_at, sizeof(call->sent_at));
	randombytes_buf_deterministic(call->sample, sizeof(call->sample), seed);
}

/* One that finds no room counts as lost. */
static void transmit(const struct station *station, fabric_addr_t peer,
		     struct call *call)
{
	worker_send(station->worker, peer,
		    &(struct iovec){ call, sizeof(*call) }, 1);
}

static void call_partner(const struct station *station, fabric_addr_t partner)
{
	struct call call = { .sent_at = clock_now(),
			     .partner = (uint32_t) partner };
	size_t len;

	memcpy(call.caller, worker_name(station->worker, &len),
	       sizeof(call.caller));
	make_sample(&call);
	transmit(station, partner, &call);
}

static void on_failed(void *arg, const char *why)
{
	struct station *station = arg;

	if (!station->failure)
		station->failure = mem_strdup(why);
}

static void on_opened(void *arg)
{
	struct station *station = arg;
	size_t len;

	worker_name(station->worker, &len);
	station->is_open = len == EFA_NAME_BYTES;
	if (!station->is_open)
		on_failed(station, "its endpoint has a name of unknown form");
}

static void on_receive(void *arg, const void *data, size_t len)
{
	struct station *station = arg;
	usec_t now = clock_now();
	struct call call = { 0 };

	memcpy(&call, data, MIN(len, sizeof(call)));
	if (len == sizeof(call) && !call.is_echo) {
		call.is_echo = true;
		transmit(station,
			 worker_add_peer(station->worker, call.caller,
					 sizeof(call.caller)),
			 &call);
		return;
	}
	make_sample(&call);
	if (len != sizeof(call) || memcmp(&call, data, len) != 0) {
		on_failed(station, "data came back changed");
		return;
	}
	station->fastest = (uint32_t) MIN(station->fastest, now - call.sent_at);
	if (++station->echo_count < EFA_TEST_WANTED)
		call_partner(station, call.partner);
}

static void on_writable(void *arg)
{
}

/* The fault may be the partner's, so only silence from all counts. */
static void on_peer_failed(void *arg, fabric_addr_t peer, const char *why)
{
}

static void on_tick(void *arg)
{
}

struct efa_test *efa_test_start(char *const *devices, size_t count)
{
	static const struct worker_ops ops = { on_opened, on_failed, on_receive,
					       on_writable, on_peer_failed };
	struct efa_test *efa_test = mem_new(struct efa_test);

	efa_test->stations = mem_alloc(count + 1, sizeof(*efa_test->stations));
	efa_test->count = count;
	for (size_t i = 0; i < count; i++)
		efa_test->stations[i] = (struct station){
			.device = devices[i],
			.worker = worker_start(&(struct worker_plan){
				.config = { .provider = "efa",
					    .domain = devices[i],
					    .peer_count = 8 } }),
			.fastest = UINT32_MAX,
		};
	efa_test->base = mem_check(event_base_new());
	efa_test->tick = timer_new(efa_test->base, on_tick, NULL);
	for (size_t i = 0; i < count; i++)
		worker_attach(efa_test->stations[i].worker, efa_test->base,
			      &ops, &efa_test->stations[i]);
	return efa_test;
}

static void turn(const struct efa_test *efa_test)
{
	timer_start(efa_test->tick, TICK);
	event_base_loop(efa_test->base, EVLOOP_ONCE);
}

/* A worker bounds its own opening. */
static void share_names(const struct efa_test *efa_test,
			const struct place *place)
{
	struct writer out = { 0 };
	size_t len;

	put_u32(&out, place->node);
	for (size_t i = 0; i < efa_test->count; i++) {
		const struct station *station = &efa_test->stations[i];

		while (!station->is_open && !station->failure)
			turn(efa_test);
		if (station->is_open)
			put_raw(&out, worker_name(station->worker, &len),
				EFA_NAME_BYTES);
	}
	ranks_exchange(NAMES_KEY, out.data, efa_test->count ? out.len : 0);
	free(out.data);
}

/* Those of the nearest nodes that have any: in the end, this one's own. */
static void find_partners(const struct place *place, struct coll_context *after,
			  struct coll_context *before)
{
	uint32_t rank = 0, least = UINT32_MAX, most = 0;
	pmix_value_t *value;

	while ((value = ranks_get_next(&rank, place->rank_count, NAMES_KEY))) {
		struct reader in =
			reader_of(value->data.bo.bytes, value->data.bo.size);
		uint32_t node = get_below(&in, place->node_count);
		uint32_t gap = (node + place->node_count - place->node) %
			       place->node_count;
		struct coll_context *sides[] = {
			(gap ? gap : place->node_count) < least ? after : NULL,
			gap >= most ? before : NULL,
		};

		for (size_t i = 0; i < ARRAY_SIZE(sides); i++) {
			if (!sides[i] || in.left < EFA_NAME_BYTES)
				continue;
			free(sides[i]->names);
			*sides[i] = (struct coll_context){
				mem_copy(in.next, in.left),
				in.left / EFA_NAME_BYTES
			};
			if (sides[i] == after)
				least = gap ? gap : place->node_count;
			else
				most = gap;
		}
		PMIX_VALUE_RELEASE(value);
	}
}

static void call_one_of(const struct station *station,
			const struct coll_context *coll_context, size_t index)
{
	if (station->is_open && coll_context->count)
		call_partner(station,
			     worker_add_peer(
				     station->worker,
				     coll_context->names[index %
							 coll_context->count],
				     EFA_NAME_BYTES));
}

static void call_partners(const struct efa_test *efa_test,
			  const struct place *place)
{
	struct coll_context after = { 0 }, before = { 0 };
	usec_t deadline;

	find_partners(place, &after, &before);
	for (size_t i = 0; i < efa_test->count; i++) {
		const struct station *station = &efa_test->stations[i];

		if (station->is_open)
			worker_set_busy(station->worker, true);
		call_one_of(station, &after, i);
		call_one_of(station, &after, i + 1);
		call_one_of(station, &before, i);
	}
	free(after.names);
	free(before.names);

	deadline = clock_now() + ECHO_WAIT;
	for (size_t i = 0; i < efa_test->count; i++)
		while (efa_test->stations[i].echo_count < EFA_TEST_WANTED &&
		       !efa_test->stations[i].failure && clock_now() < deadline)
			turn(efa_test);
}

static void on_fenced(pmix_status_t status, void *outcome)
{
	*(atomic_int *) outcome = status;
}

static void answer_until_all_are_done(const struct efa_test *efa_test)
{
	atomic_int outcome = PMIX_OPERATION_IN_PROGRESS;

	ranks_require(PMIx_Fence_nb(NULL, 0, NULL, 0, on_fenced, &outcome),
		      "enter a fence");
	while (outcome == PMIX_OPERATION_IN_PROGRESS)
		turn(efa_test);
	ranks_require(outcome, "complete a fence");
}

#define DEVICE_REMEDY \
	"check its network interface's subnet and security group, or keep steps off it with PMIxFabDomain"

static void judge(const struct efa_test *efa_test, struct findings *findings)
{
	uint32_t *times = mem_alloc(efa_test->count, sizeof(*times)), usual;
	size_t answered = 0, sound = 0;
	struct names deaf = { 0 };
	char *names;

	for (size_t i = 0; i < efa_test->count; i++)
		if (efa_test->stations[i].echo_count)
			times[answered++] = efa_test->stations[i].fastest;
	usual = median_of(times, answered);

	findings_set_topic(findings, "devices");
	for (size_t i = 0; i < efa_test->count; i++) {
		const struct station *station = &efa_test->stations[i];

		if (station->failure)
			found(findings, GRADE_FAILURE,
			      "see `pmix-fab info` there, with that device in SLURM_PMIX_FAB_DOMAIN",
			      "%s fails: %s", station->device,
			      station->failure);
		else if (!station->echo_count)
			names_add(&deaf, station->device);
		else if (stands_out(station->fastest, usual))
			found(findings, GRADE_WARNING, NULL,
			      "%s is slow: its round trip takes %u us, and the median device's %u us",
			      station->device, station->fastest, usual);
		else
			sound++;
	}
	names = names_format(&deaf);
	if (deaf.count)
		found(findings, GRADE_FAILURE, DEVICE_REMEDY,
		      "no answer comes to %s", names);
	if (sound)
		found_ok(findings, "%zu of %zu EFAs get their data back intact",
			 sound, efa_test->count);
	free(names);
	free(deaf.list);
	free(times);
}

void efa_test_run(struct efa_test *efa_test, const struct place *place,
		  struct findings *findings)
{
	share_names(efa_test, place);
	if (efa_test->count) {
		call_partners(efa_test, place);
		answer_until_all_are_done(efa_test);
		judge(efa_test, findings);
	} else {
		ranks_barrier();
	}

	for (size_t i = 0; i < efa_test->count; i++) {
		worker_close(efa_test->stations[i].worker);
		free(efa_test->stations[i].failure);
	}
	timer_free(efa_test->tick);
	event_base_free(efa_test->base);
	free(efa_test->stations);
	free(efa_test);
}
