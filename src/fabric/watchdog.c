/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/watchdog.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "fabric/shm.h"
#include "util/clock.h"

/* Waits are counted in ticks, so that a suspension is only one. */
#define TICK_MILLISECONDS 1000
#define OPEN_TICKS_MAX 30
#define TURN_TICKS_MAX 10
/* The longest sound turn, in which efa fills its pools, takes a tenth. */
#define TURN_CPU_MAX MILLISECONDS(900)
#define ASLEEP_CPU_MAX MILLISECONDS(20)

static int parent_socket;
static clockid_t main_clock;
static atomic_ulong turns;
static atomic_bool is_excused;

static usec_t main_cpu_time(void)
{
	struct timespec spent = { 0 };

	clock_gettime(main_clock, &spent);
	return SECONDS(spent.tv_sec) + (usec_t) spent.tv_nsec / 1000;
}

static void *watch(void *arg)
{
	struct pollfd parent = { .fd = parent_socket, .events = POLLRDHUP };
	unsigned long turn = 0;
	unsigned int ticks = 0;
	usec_t cpu_time = 0;

	while (poll(&parent, 1, TICK_MILLISECONDS) <= 0) {
		usec_t spent = main_cpu_time() - cpu_time;

		if (turns != turn || is_excused) {
			turn = turns;
			ticks = 0;
			cpu_time += spent;
		} else if (turn && spent > TURN_CPU_MAX) {
			watchdog_exit(WATCHDOG_SPINS);
		} else if (++ticks >=
			   (turn ? TURN_TICKS_MAX : OPEN_TICKS_MAX)) {
			/* On a crowded node, a loop gets little time. */
			watchdog_exit(turn && spent > ASLEEP_CPU_MAX ?
					      WATCHDOG_SPINS :
					      WATCHDOG_HANGS);
		}
	}
	watchdog_exit(EXIT_SUCCESS);
}

bool watchdog_start(int socket)
{
	pthread_t thread;

	parent_socket = socket;
	return !pthread_getcpuclockid(pthread_self(), &main_clock) &&
	       !pthread_create(&thread, NULL, watch, NULL) &&
	       !pthread_detach(thread);
}

void watchdog_note_turn(void)
{
	turns++;
}

void watchdog_excuse(bool excused)
{
	is_excused = excused;
}

void watchdog_exit(int code)
{
	/* The other thread may be stuck with a lock that we need. */
	alarm(2);
	fabric_remove_shared_files();
	_exit(code);
}
