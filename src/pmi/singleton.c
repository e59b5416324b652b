/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/singleton.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <unistd.h>

#include "pmi/protocol/pmi_server.h"
#include "util/clock.h"
#include "util/watch.h"

/* A rank by itself has only its own few addresses to put. */
#define STORE_BYTES_MAX ((size_t) 256 << 10)
#define INPUT_BYTES_MAX ((size_t) 1 << 20)
#define GREETING_WAIT SECONDS(30)
#define NOT_SERVED "this program is no rank of a step"

struct singleton {
	struct event *input;
	struct pmi_server *server;
	void (*ended)(void);
	size_t received;
	bool over;
};

/* A client reads each answer before it asks again, so there is room. */
static void on_write(void *arg, uint32_t local, const void *bytes, size_t len)
{
	struct singleton *singleton = arg;

	singleton->over |= send(event_get_fd(singleton->input), bytes, len,
				MSG_NOSIGNAL) != (ssize_t) len;
}

static uint32_t node_of(void *arg, uint32_t rank)
{
	return 0;
}

static void on_finalised(void *arg, uint32_t local)
{
	struct singleton *singleton = arg;

	singleton->over = true;
}

static void on_aborted(void *arg, uint32_t local, const int *code,
		       const char *text)
{
	on_finalised(arg, local);
}

static void on_failed(void *arg, uint32_t local, const char *why)
{
	on_finalised(arg, local);
}

static void on_barrier_opened(void *arg)
{
}

static void on_fence(void *arg, struct blob *pairs)
{
	const struct singleton *singleton = arg;

	pmi_server_fence_done(singleton->server, pairs);
}

static void refuse(void *arg, uint32_t local, uint64_t ticket, const char *name)
{
	const struct singleton *singleton = arg;

	pmi_server_refuse(singleton->server, ticket, NOT_SERVED);
}

static void on_publish(void *arg, uint32_t local, uint64_t ticket,
		       const char *service, const char *port)
{
	refuse(arg, local, ticket, service);
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *spawn)
{
	refuse(arg, local, ticket, NULL);
}

static void on_input(evutil_socket_t fd, short events, void *arg)
{
	struct singleton *singleton = arg;
	char bytes[4096];
	ssize_t len = events & EV_READ ? read(fd, bytes, sizeof(bytes)) : 0;

	if (len < 0 && errno == EAGAIN)
		return;
	if (len > 0) {
		event_remove_timer(singleton->input);
		singleton->received += (size_t) len;
		pmi_server_receive(singleton->server, 0, bytes, (size_t) len);
		if (!singleton->over && singleton->received < INPUT_BYTES_MAX)
			return;
	}
	pmi_server_destroy(singleton->server);
	watch_close(&singleton->input);
	singleton->ended();
	free(singleton);
}

void singleton_serve(struct event_base *base, int fd, void (*ended)(void))
{
	static const struct pmi_ops ops = {
		.write = on_write,
		.node_of = node_of,
		.finalised = on_finalised,
		.aborted = on_aborted,
		.failed = on_failed,
		.barrier_opened = on_barrier_opened,
		.fence = on_fence,
		.attribute_awaited = refuse,
		.publish = on_publish,
		.lookup = refuse,
		.unpublish = refuse,
		.spawn = on_spawn,
	};
	struct singleton *singleton = mem_new(struct singleton);
	struct timeval wait = clock_timeval(GREETING_WAIT);
	/* MPICH names its shared memory after the job. */
	char *name = mem_printf("singleton.%08x%08x", randombytes_random(),
				randombytes_random());
	struct pmi_config config = { .job_name = name,
				     .size = 1,
				     .universe_size = 1,
				     .local_count = 1,
				     .ranks = (const uint32_t[]){ 0 },
				     .store_max = STORE_BYTES_MAX };

	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	singleton->server = pmi_server_create(&config, &ops, singleton);
	singleton->ended = ended;
	singleton->input = watch_open(base, fd, on_input, singleton);
	event_add(singleton->input, &wait);
	free(name);
}
