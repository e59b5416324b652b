/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whether the fabric reaches one peer, as a state machine that is told the
 * time.
 *
 * The fabric is trusted once a ping has come back, and doubted again when data
 * goes unacknowledged. But a peer that is stopped, busy or gone is quiet too.
 * So the fabric is blamed only after several rounds in which the peer answered
 * a cross-check, which is a ping by another way, and still none over the
 * fabric.
 *
 * A lossy fabric passes that test, and then stalls the next data. So after each
 * relapse but the first, the link stays off it for four times as long.
 */
#ifndef PMIX_FAB_PROBE_H
#define PMIX_FAB_PROBE_H

#include <stdbool.h>

#include "util/clock.h"

enum probe_state {
	PROBE_UNTRIED,
	PROBE_TESTING,
	PROBE_UP,
	/* It has answered, but is not to be used yet. */
	PROBE_RESTING,
	PROBE_DOWN,
};

/* Starts zeroed. */
struct probe {
	enum probe_state state;
	/* Numbers the tests; a ping carries it, and its answer echoes it. */
	uint32_t epoch;
	uint8_t rounds_left;
	/* The owner sets it if the decision will end the step. */
	bool is_patient;
	bool was_up;
	/* How often it has been doubted lately. */
	unsigned int relapses;
	usec_t up_since, rest_until;
	bool awaits_cross_check;
	/* To be sent; the owner clears them. */
	bool ping_due, cross_check_due;
	/* When probe_expire() is due, or 0. */
	usec_t deadline;
};

/* Begin a test: at first, or when there is reason for doubt. */
void probe_start(struct probe *probe, usec_t now);

/* The provider reported a failed delivery. */
void probe_note_error(struct probe *probe, usec_t now);

/* Data or an acknowledgement has crossed the fabric: it is slow, not dead. */
void probe_note_traffic(struct probe *probe);

void probe_note_pong(struct probe *probe, uint64_t epoch, usec_t now);
void probe_note_cross_check(struct probe *probe, uint64_t epoch, usec_t now);

/* Say whether data waits to be acknowledged, and whether some just was. */
void probe_note_backlog(struct probe *probe, bool waiting, bool progress,
			usec_t now);

/* The way that the cross-check took has broken. */
void probe_repeat_cross_check(struct probe *probe);

void probe_expire(struct probe *probe, usec_t now);

/* Give the fabric up for this peer. */
void probe_stop(struct probe *probe);

#endif
