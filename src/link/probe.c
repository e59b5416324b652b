/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/probe.h"

#include "util/macros.h"

/* Well above the time for which a receiver holds an acknowledgement back. */
#define QUIET_LIMIT SECONDS(1)
/* A first ping usually returns within this, and then needs no cross-check. */
#define FIRST_WAIT MILLISECONDS(500)
#define ROUND_WAIT MILLISECONDS(200)
#define ROUNDS 8
/* A provider that backs off under congestion can stall for seconds. */
#define ROUNDS_IF_PATIENT 40
#define ROUNDS_AFTER_ERROR 2
/* Rests grow from 4 s to 17 minutes. */
#define FIRST_REST SECONDS(4)
#define REST_GROWTHS_MAX 4
/* A fabric that has worked for this long starts afresh. */
#define PROBATION SECONDS(600)

static uint8_t all_rounds(const struct probe *probe)
{
	return probe->is_patient ? ROUNDS_IF_PATIENT : ROUNDS;
}

void probe_start(struct probe *probe, usec_t now)
{
	probe->state = PROBE_TESTING;
	probe->epoch++;
	probe->rounds_left = all_rounds(probe);
	probe->ping_due = true;
	probe->awaits_cross_check = probe->cross_check_due = false;
	probe->deadline = now + (probe->was_up ? ROUND_WAIT : FIRST_WAIT);
}

static void doubt(struct probe *probe, usec_t now)
{
	if (now - probe->up_since > PROBATION)
		probe->relapses = 0;
	if (probe->relapses && !probe->is_patient)
		probe->rest_until =
			now + (FIRST_REST << 2 * MIN(probe->relapses - 1,
						     REST_GROWTHS_MAX));
	probe->relapses++;
	probe_start(probe, now);
}

void probe_note_error(struct probe *probe, usec_t now)
{
	if (probe->state == PROBE_UP)
		doubt(probe, now);
	if (probe->state != PROBE_TESTING)
		return;
	probe->rounds_left = MIN(probe->rounds_left, ROUNDS_AFTER_ERROR);
}

void probe_note_traffic(struct probe *probe)
{
	probe->rounds_left = all_rounds(probe);
}

static void conclude(struct probe *probe, enum probe_state state)
{
	probe->state = state;
	probe->ping_due = probe->cross_check_due = probe->awaits_cross_check =
		false;
	probe->deadline = 0;
}

void probe_note_pong(struct probe *probe, uint64_t epoch, usec_t now)
{
	if (probe->state != PROBE_TESTING || epoch != probe->epoch)
		return;
	if (now < probe->rest_until) {
		conclude(probe, PROBE_RESTING);
		probe->deadline = probe->rest_until;
		return;
	}
	conclude(probe, PROBE_UP);
	probe->up_since = now;
	probe->was_up = true;
}

void probe_note_cross_check(struct probe *probe, uint64_t epoch, usec_t now)
{
	if (!probe->awaits_cross_check || epoch != probe->epoch)
		return;
	probe->awaits_cross_check = probe->cross_check_due = false;
	probe->rounds_left--;
	probe->ping_due = true;
	probe->deadline = now + ROUND_WAIT;
}

void probe_note_backlog(struct probe *probe, bool waiting, bool progress,
			usec_t now)
{
	if (probe->state != PROBE_UP)
		return;
	if (!waiting)
		probe->deadline = 0;
	else if (progress || !probe->deadline)
		probe->deadline = now + QUIET_LIMIT;
}

void probe_repeat_cross_check(struct probe *probe)
{
	probe->cross_check_due = probe->awaits_cross_check;
}

void probe_expire(struct probe *probe, usec_t now)
{
	if (!probe->deadline || now < probe->deadline)
		return;
	if (probe->state == PROBE_UP) {
		doubt(probe, now);
	} else if (probe->state == PROBE_RESTING) {
		probe_start(probe, now);
	} else if (!probe->rounds_left) {
		conclude(probe, PROBE_DOWN);
	} else {
		/* No deadline: the peer answers, or the head tells its end. */
		probe->awaits_cross_check = probe->cross_check_due = true;
		probe->ping_due = false;
		probe->deadline = 0;
	}
}

void probe_stop(struct probe *probe)
{
	conclude(probe, PROBE_DOWN);
}
