/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/clock.h"

#include <time.h>

usec_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return SECONDS(now.tv_sec) + (usec_t) now.tv_nsec / 1000;
}

struct timeval clock_timeval(usec_t span)
{
	return (struct timeval){ .tv_sec = (time_t) (span / SECONDS(1)),
				 .tv_usec = (suseconds_t) (span % SECONDS(1)) };
}
