/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "station.h"

#include <dirent.h>
#include <errno.h>
#include <netinet/in.h>
#include <rdma/fabric.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/library.h"
#include "util/mem.h"

struct header {
	uint32_t sender, number;
};

struct event_base *station_base;

static struct station stations[STATION_STREAMS];
static uint32_t station_count;
static uint8_t noise[FABRIC_MESSAGE_MAX + 256];
static struct event *heartbeat;
static bool had_peer;

/*
 * libfabric 1.17 leaks for each endpoint. 2.1 leaks only for connections and
 * unread errors, so there a test without peers shows that we close everything.
 */
const char *leak_suppressions(void) __asm__("__lsan_default_suppressions");
const char *leak_suppressions(void)
{
	return FI_MAJOR_VERSION < 2 || had_peer ? "leak:libfabric.so" : "";
}

static size_t body_length(uint32_t number)
{
	const size_t most = FABRIC_MESSAGE_MAX - sizeof(struct header);
	uint64_t seed = number;

	switch (number % 8) {
	case 1:
		return 0;
	case 2:
		return most;
	case 3:
	case 4:
		return unit_random(&seed, most);
	default:
		return unit_random(&seed, 300);
	}
}

static uint8_t *body(const struct header *header)
{
	return noise + (header->sender + header->number) % 256;
}

int station_send_raw(struct station *station, fabric_addr_t peer,
		     const struct iovec *parts, size_t count)
{
	uint32_t len;
	int slot;

	if (station->worker)
		return worker_send(station->worker, peer, parts, count);
	if ((slot = send_window_fill(station->window, peer, parts, count,
				     &len)) < 0)
		return slot;
	fabric_send(station->fabric, peer, (uint32_t) slot, len);
	return 0;
}

static void pump(struct station *station, struct stream *stream)
{
	while (stream->sent < stream->wanted) {
		struct header header = { station->id, stream->sent };
		struct iovec parts[] = {
			{ &header, sizeof(header) },
			{ body(&header), body_length(header.number) },
		};
		int error = station_send_raw(station, stream->peer, parts,
					     ARRAY_SIZE(parts));

		if (error == -EAGAIN)
			return;
		ck_assert_int_eq(error, 0);
		stream->sent++;
	}
}

static void after_callback(struct station *station)
{
	if (station->close_in_callback)
		station_close(station);
}

static void on_opened(void *arg)
{
	struct station *station = arg;

	station->opened = true;
	after_callback(station);
}

static void on_failed(void *arg, const char *why)
{
	struct station *station = arg;

	ck_assert_ptr_null(station->failure);
	station->failure = mem_strdup(why);
	after_callback(station);
}

static void on_receive(void *arg, const void *data, size_t len)
{
	struct station *station = arg;
	struct header header;

	ck_assert(station->fabric || station->worker);
	/* First, since `data` must outlast a close. */
	after_callback(station);

	ck_assert_uint_ge(len, sizeof(header));
	memcpy(&header, data, sizeof(header));
	ck_assert_uint_lt(header.sender, station_count);
	ck_assert_uint_eq(len - sizeof(header), body_length(header.number));
	ck_assert(!memcmp((const char *) data + sizeof(header), body(&header),
			  len - sizeof(header)));
	station->received++;
	station->received_from[header.sender]++;
}

static void on_writable(void *arg)
{
	struct station *station = arg;

	station->writable_calls++;
	for (size_t i = 0; i < station->stream_count; i++)
		pump(station, &station->streams[i]);
	after_callback(station);
}

static void on_peer_failed(void *arg, fabric_addr_t peer, const char *why)
{
	struct station *station = arg;

	free(station->peer_failure);
	station->peer_failure = mem_strdup(why);
	station->failed_peer = peer;
	station->peer_failed_calls++;
	after_callback(station);
}

static void on_received(void *arg, uint32_t slot, size_t len)
{
	struct station *station = arg;

	on_receive(station, slots_at(&station->slots, slot), len);
	if (station->fabric && !station->keeps_slots)
		fabric_repost(station->fabric, slot);
}

static void on_sent(void *arg, uint32_t slot, fabric_addr_t peer,
		    const char *why)
{
	struct station *station = arg;

	ck_assert(send_window_release(station->window, slot));
	if (why)
		on_peer_failed(station, peer, why);
	if (station->fabric)
		on_writable(station);
}

static void on_heartbeat(evutil_socket_t fd, short what, void *arg)
{
}

void stations_set_up(void)
{
	const struct timeval period = clock_timeval(MILLISECONDS(50));
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(noise); i++)
		noise[i] = (uint8_t) unit_random(&seed, 256);
	fabric_prepare_environment();
	station_base = event_base_new();
	heartbeat = event_new(station_base, -1, EV_PERSIST, on_heartbeat, NULL);
	event_add(heartbeat, &period);
}

void stations_tear_down(void)
{
	for (uint32_t i = 0; i < station_count; i++) {
		station_close(&stations[i]);
		slots_unmap(&stations[i].slots);
		send_window_destroy(stations[i].window);
		free(stations[i].failure);
		free(stations[i].peer_failure);
	}
	memset(stations, 0, sizeof(stations));
	station_count = 0;
	while (wait(NULL) > 0)
		continue;
	event_free(heartbeat);
	event_base_free(station_base);
}

struct fabric_config station_config(const char *provider)
{
	struct fabric_config config = { .provider = provider,
					.peer_count = STATION_STREAMS };
	struct sockaddr_in *source = (struct sockaddr_in *) &config.source;

	source->sin_family = AF_INET;
	source->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	return config;
}

static const struct worker_ops ops = { on_opened, on_failed, on_receive,
				       on_writable, on_peer_failed };

static struct station *station_new(void)
{
	ck_assert_uint_lt(station_count, ARRAY_SIZE(stations));
	stations[station_count].id = station_count;
	return &stations[station_count++];
}

struct station *station_start(const struct fabric_config *config)
{
	struct station *station = station_new();

	station->worker =
		worker_start(&(struct worker_plan){ .config = *config });
	worker_attach(station->worker, station_base, &ops, station);
	return station;
}

struct station *station_open_carried(const struct fabric_config *config)
{
	struct station *station = station_start(config);

	RUN_UNTIL(station->opened || station->failure);
	ck_assert_msg(station->opened, "%s", station->failure);
	return station;
}

static struct station *station_try(const struct fabric_config *config)
{
	static const struct fabric_ops own_ops = { on_failed, on_received,
						   on_sent };
	struct station *station = station_new();

	ck_assert(slots_map(&station->slots, config->peer_count));
	station->window = send_window_create(&station->slots);
	station->fabric = fabric_open(station_base, config, &station->slots,
				      &own_ops, station, &station->failure);
	return station;
}

struct station *station_open(const struct fabric_config *config)
{
	struct station *station = station_try(config);

	ck_assert_msg(station->fabric, "%s", station->failure);
	return station;
}

void station_expect_failure(const struct fabric_config *config,
			    const char *part_of_why)
{
	struct station *station = station_try(config);

	ck_assert_msg(!station->fabric, "opened, rather than \"%s\"",
		      part_of_why);
	assert_contains(station->failure, part_of_why);
}

void station_close(struct station *station)
{
	fabric_close(station->fabric);
	worker_close(station->worker);
	station->fabric = NULL;
	station->worker = NULL;
}

struct stream *station_connect(struct station *from, const struct station *to)
{
	struct stream *stream = &from->streams[from->stream_count++];
	size_t len;
	const void *name = to->worker ? worker_name(to->worker, &len) :
					fabric_name(to->fabric, &len);

	had_peer = true;
	if (from->worker)
		stream->peer = worker_add_peer(from->worker, name, len);
	else
		ck_assert_int_eq(
			fabric_add_peer(from->fabric, name, len, &stream->peer),
			0);
	return stream;
}

void station_send(struct station *from, struct stream *stream, uint32_t count)
{
	stream->wanted += count;
	pump(from, stream);
}

void stations_turn(void)
{
	event_base_loop(station_base, EVLOOP_ONCE);
}

unsigned int stations_run_for(usec_t span)
{
	usec_t end = clock_now() + span;
	unsigned int turns = 0;

	for (; clock_now() < end; turns++)
		stations_turn();
	return turns;
}

int count_entries(const char *path)
{
	DIR *directory = opendir(path);
	const struct dirent *entry;
	int count = 0;

	ck_assert_ptr_nonnull(directory);
	while ((entry = readdir(directory)))
		count += entry->d_name[0] != '.';
	closedir(directory);
	return count;
}

pid_t only_child(void)
{
	const struct dirent *entry;
	DIR *processes = opendir("/proc");
	pid_t child = 0;

	ck_assert_ptr_nonnull(processes);
	while ((entry = readdir(processes))) {
		pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
		siginfo_t unused;

		if (pid > 0 && !waitid(P_PID, (id_t) pid, &unused,
				       WEXITED | WNOHANG | WNOWAIT)) {
			ck_assert_int_eq(child, 0);
			child = pid;
		}
	}
	closedir(processes);
	ck_assert_int_gt(child, 0);
	return child;
}
