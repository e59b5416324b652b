/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/pace.h"

#include "fabric/types.h"
#include "util/macros.h"

#define QUICKEST 50
#define ALERT_POLL 500
/* Well below the time after which a peer gives up on an answer. */
#define IDLE_POLL MILLISECONDS(200)
/* Only the event queue and spare buffers need this. */
#define HOUSEKEEPING SECONDS(1)

static usec_t within(usec_t value, usec_t least, usec_t most)
{
	return MIN(MAX(value, least), most);
}

usec_t pace_next_poll(const struct pace *pace)
{
	usec_t quiet = pace->quiet;

	/* Providers retransmit only when called, descriptor or not. */
	if (!pace->polled && pace->unfinished)
		return within(quiet / 4, MILLISECONDS(1), IDLE_POLL);
	if (!pace->polled)
		return HOUSEKEEPING;

	if (quiet < FABRIC_ALERT)
		return within(quiet / 8, QUICKEST, ALERT_POLL);
	/* A fence can stay open for minutes while other ranks compute. */
	if (pace->busy)
		return within(
			quiet / 8, QUICKEST,
			within(quiet / 500, MILLISECONDS(1), MILLISECONDS(10)));
	return within(quiet / (pace->unfinished ? 8 : 4), QUICKEST, IDLE_POLL);
}

usec_t pace_next_retry(usec_t refused)
{
	return within(refused / 4, (usec_t) 2 * QUICKEST, IDLE_POLL);
}
