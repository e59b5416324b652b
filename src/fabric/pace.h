/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When to look at the provider next. A wait grows with the silence before it,
 * so it adds a small share to any delay, and a quiet agent costs next to no
 * CPU time.
 */
#ifndef PMIX_FAB_PACE_H
#define PMIX_FAB_PACE_H

#include <stdbool.h>

#include "util/clock.h"

struct pace {
	/* The provider has no wait descriptor. */
	bool polled;
	/* The caller expects messages. */
	bool busy;
	/* Sends have yet to complete, or receives to be posted. */
	bool unfinished;
	/* Since the last send, completion or wake-up. */
	usec_t quiet;
};

usec_t pace_next_poll(const struct pace *pace);

/* When to try again a peer whose sends have been refused for `refused`. */
usec_t pace_next_retry(usec_t refused);

#endif
