/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time as microseconds of the monotonic clock. */
#ifndef PMIX_FAB_UTIL_CLOCK_H
#define PMIX_FAB_UTIL_CLOCK_H

#include <stdint.h>
#include <sys/time.h>

typedef uint64_t usec_t;

#define MILLISECONDS(n) ((usec_t) (n) *1000)
#define SECONDS(n) ((usec_t) (n) *1000000)

usec_t clock_now(void);

/* A span of time, as libevent takes it. */
struct timeval clock_timeval(usec_t span);

#endif
