/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_threads POOL [deadlock]: so many idle threads. With "deadlock", two more
 * of rank 1 wait for each other, and its main thread is in a C++ function.
 */
#include <pthread.h>

#include "client.h"

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER,
		       second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold;

static void *idle(void *arg)
{
	pause();
	return arg;
}

static void *take_in_order(void *arg)
{
	pthread_mutex_lock(&first);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&second); /* in order */
	return arg;
}

static void *take_reversed(void *arg)
{
	pthread_mutex_lock(&second);
	pthread_barrier_wait(&both_hold);
	pthread_mutex_lock(&first); /* reversed */
	return arg;
}

/* For longer than Slurm's least time limit, and in its caller's frame. */
#define AWAIT_GO()                                                       \
	for (int tries = 0; access("go", F_OK) && tries < 4000; tries++) \
	usleep(50000)

/* void solver::grid<int>::join(char const*) const, to a C++ compiler. */
void join(void) __asm__("_ZNK6solver4gridIiE4joinEPKc");
__attribute__((noinline)) void join(void)
{
	AWAIT_GO();
	__asm__ volatile("");
}

static void start(void *(*run)(void *) )
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	REQUIRE(!pthread_create(&thread, &small, run, NULL), "no thread");
}

int main(int argc, char **argv)
{
	REQUIRE(argc > 1, "usage: pmix_threads POOL [deadlock]");
	client_init();
	for (uint32_t left = number(argv[1]); left; left--)
		start(idle);
	if (argc > 2 && me.rank == 1) {
		pthread_barrier_init(&both_hold, NULL, 2);
		start(take_in_order);
		start(take_reversed);
	}
	counter_raise("ready");
	if (argc > 2 && me.rank == 1)
		join();
	else
		AWAIT_GO();
	return client_finish();
}
