/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * For tests of src/fabric: endpoints on the loopback address that send each
 * other numbered messages and check every byte that they receive.
 */
#ifndef PMIX_FAB_STATION_H
#define PMIX_FAB_STATION_H

#include "fabric/fabric.h"
#include "fabric/send_window.h"
#include "fabric/worker.h"
#include "unit.h"
#include "util/clock.h"

/* Messages from a station to one peer. */
struct stream {
	fabric_addr_t peer;
	uint32_t sent, wanted;
};

#define STATION_STREAMS 40

struct station {
	/* One of the two, until it is closed. */
	struct fabric *fabric;
	struct worker *worker;
	/* With the former. */
	struct slots slots;
	struct send_window *window;
	uint32_t id;
	bool opened, close_in_callback;
	/* The test posts the receives again. */
	bool keeps_slots;
	char *failure, *peer_failure;
	fabric_addr_t failed_peer;
	struct stream streams[STATION_STREAMS];
	size_t stream_count;
	/* In all, and by the sender's id. */
	uint32_t received, received_from[STATION_STREAMS];
	uint32_t writable_calls, peer_failed_calls;
};

extern struct event_base *station_base;

/* A checked fixture. Tearing down waits for the workers' children. */
void stations_set_up(void);
void stations_tear_down(void);

struct fabric_config station_config(const char *provider);

/* In a worker, which then opens. Not once this process has an endpoint. */
struct station *station_start(const struct fabric_config *config);
struct station *station_open_carried(const struct fabric_config *config);

/* In this process. They assert the outcome. */
struct station *station_open(const struct fabric_config *config);
void station_expect_failure(const struct fabric_config *config,
			    const char *part_of_why);

/* Closes its fabric. The station itself lasts until the test ends. */
void station_close(struct station *station);

struct stream *station_connect(struct station *from, const struct station *to);

/* One message of any content. Returns 0 or -errno. */
int station_send_raw(struct station *station, fabric_addr_t peer,
		     const struct iovec *parts, size_t count);

/* Sends `count` more messages of mixed sizes, as fast as there is room. */
void station_send(struct station *from, struct stream *stream, uint32_t count);

void stations_turn(void);

/* Returns how many turns the loop took. */
unsigned int stations_run_for(usec_t span);

#define RUN_UNTIL(condition) \
	while (!(condition)) \
	stations_turn()

#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)

/* The number of entries in a directory, such as /proc/self/fd. */
int count_entries(const char *path);

/* The pid of the only child. */
pid_t only_child(void);

#endif
