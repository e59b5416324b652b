/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether the fabric or TCP is the faster way to a peer, for messages of each
 * size. Now and then a message is timed, from its start until it has been
 * acknowledged; more rarely, one is sent by the slower way to time that too.
 */
#ifndef PMIX_FAB_LINK_WAY_CHOICE_H
#define PMIX_FAB_LINK_WAY_CHOICE_H

#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

#define WAY_SIZE_CLASSES 3
#define WAY_SAMPLES 5

/* Below this, a message's time is all latency. */
#define WAY_SMALL_BYTES (16 << 10)

struct way_plan {
	bool by_fabric, is_timed;
};

/* It starts zeroed. The fields are private. */
struct way_choice {
	struct size_class {
		/* For TCP and for the fabric: the latest times, or 0. */
		uint32_t samples[2][WAY_SAMPLES];
		usec_t timed_at[2];
		uint32_t message_count;
		/* Counts only the first few. */
		uint8_t time_count[2];
		/* The way in use has just seemed the slower one. */
		bool is_in_doubt;
	} classes[WAY_SIZE_CLASSES];
};

bool way_choice_prefers_fabric(const struct way_choice *choice, uint32_t len);

/* How to send the next message. If that is done, call way_choice_count(). */
struct way_plan way_choice_plan(const struct way_choice *choice, uint32_t len,
				usec_t now);
void way_choice_count(struct way_choice *choice, uint32_t len);

void way_choice_note_time(struct way_choice *choice, uint32_t len,
			  bool by_fabric, usec_t began_at, usec_t now);

/* TCP has delivered nothing for that long. */
void way_choice_note_tcp_stall(struct way_choice *choice, usec_t span);

/* The round trip of a small message over TCP, or 0 if it is not known. */
usec_t way_choice_tcp_latency(const struct way_choice *choice);

#endif
