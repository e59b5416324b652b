/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/aside.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "util/log.h"
#include "util/mem.h"

#define EXIT_PATIENCE SECONDS(5)

struct opening {
	struct fabric_config config;
	char *provider, *domain;
	int done_fd;
	/* The rest is under `lock`. The later of the two sides frees it all. */
	bool done, released;
	struct endpoint *endpoint;
	char *why;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t thread_ended = PTHREAD_COND_INITIALIZER;
static unsigned int thread_count;

static struct timespec deadline_in(usec_t span)
{
	struct timespec deadline;
	usec_t nanoseconds;

	clock_gettime(CLOCK_REALTIME, &deadline);
	nanoseconds = (usec_t) deadline.tv_nsec + span * 1000;
	deadline.tv_sec += (time_t) (nanoseconds / 1000000000);
	deadline.tv_nsec = (long) (nanoseconds % 1000000000);
	return deadline;
}

static void await_threads(void)
{
	struct timespec deadline = deadline_in(EXIT_PATIENCE);
	int error = 0;

	pthread_mutex_lock(&lock);
	while (thread_count && !error)
		error = pthread_cond_timedwait(&thread_ended, &lock, &deadline);
	pthread_mutex_unlock(&lock);
}

static void await_threads_at_exit(void)
{
	if (atexit(await_threads))
		mem_exhausted();
}

/* The thread takes no signal, and must end with thread_end(). */
static int thread_start(pthread_t *thread, void *(*run)(void *), void *arg)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t all, before;
	int error;

	pthread_once(&once, await_threads_at_exit);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_mutex_lock(&lock);
	error = pthread_create(thread, NULL, run, arg);
	if (!error)
		thread_count++;
	pthread_mutex_unlock(&lock);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

static void *thread_end(void)
{
	pthread_mutex_lock(&lock);
	thread_count--;
	pthread_cond_broadcast(&thread_ended);
	pthread_mutex_unlock(&lock);
	return NULL;
}

static void opening_free(struct opening *opening)
{
	if (opening->done_fd >= 0)
		close(opening->done_fd);
	free(opening->provider);
	free(opening->domain);
	free(opening->why);
	free(opening);
}

static void *run_open(void *arg)
{
	struct opening *opening = arg;
	char *why = NULL;
	struct endpoint *endpoint = endpoint_open(&opening->config, &why);
	bool abandoned;

	pthread_mutex_lock(&lock);
	opening->endpoint = endpoint;
	opening->why = why;
	opening->done = true;
	abandoned = opening->released;
	eventfd_write(opening->done_fd, 1);
	pthread_mutex_unlock(&lock);

	if (abandoned) {
		endpoint_close(endpoint);
		opening_free(opening);
	}
	return thread_end();
}

static char *copy_setting(const char *text)
{
	return text && *text ? mem_strdup(text) : NULL;
}

struct opening *opening_start(const struct fabric_config *config)
{
	struct opening *opening = mem_new(struct opening);
	pthread_t thread;
	int error;

	opening->provider = copy_setting(config->provider);
	opening->domain = copy_setting(config->domain);
	opening->config = *config;
	opening->config.provider = opening->provider;
	opening->config.domain = opening->domain;
	opening->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (opening->done_fd < 0) {
		error = errno;
	} else if (!(error = thread_start(&thread, run_open, opening))) {
		pthread_detach(thread);
		return opening;
	}
	opening_free(opening);
	errno = error;
	return NULL;
}

int opening_fd(const struct opening *opening)
{
	return opening->done_fd;
}

struct endpoint *opening_take(struct opening *opening, char **why)
{
	struct endpoint *endpoint;

	pthread_mutex_lock(&lock);
	endpoint = opening->endpoint;
	*why = opening->why;
	opening->endpoint = NULL;
	opening->why = NULL;
	pthread_mutex_unlock(&lock);
	return endpoint;
}

void opening_release(struct opening *opening)
{
	bool done;

	if (!opening)
		return;

	pthread_mutex_lock(&lock);
	opening->released = true;
	done = opening->done;
	pthread_mutex_unlock(&lock);

	if (done) {
		endpoint_close_aside(opening->endpoint, CLOSE_PATIENCE);
		opening_free(opening);
	}
}

static void *run_close(void *endpoint)
{
	endpoint_close(endpoint);
	return thread_end();
}

void endpoint_close_aside(struct endpoint *endpoint, usec_t patience)
{
	struct timespec deadline = deadline_in(patience);
	pthread_t thread;

	/* Without a thread it stays open until the process ends. */
	if (!endpoint || thread_start(&thread, run_close, endpoint))
		return;
	if (pthread_timedjoin_np(thread, NULL, &deadline)) {
		log_debug("fabric: not waiting for the endpoint to close");
		pthread_detach(thread);
	}
}
