/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/carrier.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/carrier_process.h"
#include "fabric/provider.h"
#include "fabric/watchdog.h"
#include "util/blob.h"
#include "util/child.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/process.h"
#include "util/timer.h"

/* Then the rest of the event loop has its turn. */
#define NEWS_PER_TURN 32
#define SOCKET_BYTES (1 << 20)
/* Slurm tries for 5 s to destroy a service, and then drains the node. */
#define SERVICE_GRACE SECONDS(1)
#define WITHOUT_IT \
	"slurmd's log may say more, and PMIxFabTransport=tcp does without libfabric"

struct peer {
	/* Until the child has it. */
	struct blob *name;
	unsigned int window_used;
};

struct carrier {
	/* 0 once it has been reaped. */
	pid_t pid;
	int socket;
	/* Why there is no child, or 0. */
	int start_error;
	bool needs_service, has_service;

	struct fabric_ops ops;
	void *arg;
	struct event *news, *room;
	struct child_watch *end;
	struct timer *start_failure;
	struct timer *service_timer;

	char *provider, *description;
	struct blob *name;
	bool is_polled;
	struct peer *peers;
	uint32_t peer_count;

	bool is_busy, wake_due, has_refused;
	bool in_callback, failed, closed;
	struct carrier_datagram datagram;
};

static bool fork_child(struct carrier *carrier, const struct carrier_plan *plan)
{
	const int size = SOCKET_BYTES;
	int theirs;

	if (!socket_pair(SOCK_SEQPACKET, &carrier->socket, &theirs))
		return false;
	setsockopt(carrier->socket, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	setsockopt(theirs, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	if (!(carrier->pid = fork()))
		carrier_process_run(theirs, plan);
	close(theirs);
	return carrier->pid > 0;
}

struct carrier *carrier_start(const struct carrier_plan *plan)
{
	struct carrier *carrier = mem_new(struct carrier);

	carrier->socket = -1;
	carrier->needs_service = provider_needs_service(plan->config.provider);
	if (!fork_child(carrier, plan)) {
		carrier->start_error = errno;
		fd_close(&carrier->socket);
	}
	return carrier;
}

static void destroy(struct carrier *carrier)
{
	if (carrier->news) {
		event_free(carrier->news);
		event_free(carrier->room);
	}
	child_watch_free(carrier->end);
	timer_free(carrier->start_failure);
	timer_free(carrier->service_timer);
	fd_close(&carrier->socket);
	for (uint32_t i = 0; i < carrier->peer_count; i++)
		blob_unref(carrier->peers[i].name);
	free(carrier->peers);
	blob_unref(carrier->name);
	free(carrier->provider);
	free(carrier->description);
	free(carrier);
}

static bool is_running(const struct carrier *carrier)
{
	return !carrier->failed && !carrier->closed;
}

/* Ends every event handler, since a callback may have closed the carrier. */
static void leave_handler(struct carrier *carrier)
{
	carrier->in_callback = false;
	if (carrier->closed)
		destroy(carrier);
}

/* Takes over `why`, which may be NULL. */
static void fail(struct carrier *carrier, char *why)
{
	if (!is_running(carrier)) {
		free(why);
		return;
	}
	carrier->failed = true;
	event_del(carrier->news);
	event_del(carrier->room);
	shutdown(carrier->socket, SHUT_RDWR);
	free(carrier->description);
	carrier->description = why;
	log_debug("fabric: %s", why ? why : "not in use");
	carrier->ops.failed(carrier->arg, why);
}

static int tell(struct carrier *carrier, enum carrier_word word, uint32_t peer,
		const struct iovec *parts, size_t count)
{
	const struct carrier_header header = { word, carrier->is_busy, peer };
	int error = carrier_write(carrier->socket, header, parts, count,
				  MSG_DONTWAIT);

	if (error == -EAGAIN)
		event_add(carrier->room, NULL);
	return error;
}

static void offer_room(struct carrier *carrier)
{
	if (!carrier->has_refused)
		return;
	carrier->has_refused = false;
	carrier->ops.writable(carrier->arg);
}

static void take_opened(struct carrier *carrier, struct reader in)
{
	const void *name;
	size_t len;

	carrier->is_polled = get_u8(&in);
	carrier->provider = mem_strdup(get_text(&in));
	carrier->description = mem_strdup(get_text(&in));
	name = get_bytes(&in, &len);
	carrier->name = blob_copy(name, len);
	carrier->ops.opened(carrier->arg);
}

/* The provider may have written anywhere in the child, so nothing is assumed.
 */
static void take_news(struct carrier *carrier, size_t len)
{
	const char *body = carrier->datagram.body;
	enum carrier_word word = carrier->datagram.header.word;
	uint32_t peer = carrier->datagram.header.peer;
	bool is_peer = peer < carrier->peer_count;

	if (word == CARRIER_FAILED) {
		fail(carrier, len ? mem_strdup(body) : NULL);
	} else if (word == CARRIER_OPENED && !carrier->name) {
		take_opened(carrier, reader_of(body, len));
	} else if (word == CARRIER_RECEIVED && carrier->name) {
		carrier->ops.receive(carrier->arg, body, len);
	} else if (word == CARRIER_PEER_FAILED && is_peer) {
		carrier->ops.peer_failed(carrier->arg, peer, body);
	} else if (word == CARRIER_ROOM && is_peer) {
		carrier->peers[peer].window_used -= CARRIER_WINDOW / 2;
		offer_room(carrier);
	} else {
		fail(carrier,
		     mem_strdup(
			     "libfabric has damaged its process; " WITHOUT_IT));
	}
}

/* Returns whether there may be more. */
static bool read_news(struct carrier *carrier)
{
	ssize_t len;

	if (!is_running(carrier))
		return false;
	len = carrier_read(carrier->socket, &carrier->datagram, MSG_DONTWAIT);
	if (len >= 0)
		take_news(carrier, (size_t) len);
	else if (len == -EPIPE)
		event_del(carrier->news);
	/* A reset is reported ahead of the child's last words. */
	return len >= 0 || len == -ECONNRESET;
}

static void on_news(evutil_socket_t fd, short what, void *arg)
{
	struct carrier *carrier = arg;

	carrier->in_callback = true;
	for (int i = 0; i < NEWS_PER_TURN && read_news(carrier); i++)
		continue;
	leave_handler(carrier);
}

static void on_room(evutil_socket_t fd, short what, void *arg)
{
	struct carrier *carrier = arg;

	carrier->in_callback = true;
	if (carrier->wake_due)
		carrier_wake(carrier);
	offer_room(carrier);
	leave_handler(carrier);
}

static char *explain_end(const struct carrier *carrier, int status)
{
	const char *when = carrier->name ? "" : " as it opened an endpoint";

	if (carrier->start_error)
		return mem_printf("cannot start a process for libfabric: %s",
				  strerror(carrier->start_error));
	if (WIFSIGNALED(status))
		return mem_printf(
			"libfabric's process died%s (%s); " WITHOUT_IT, when,
			strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == WATCHDOG_SPINS)
		return mem_strdup(
			"libfabric went into an endless loop; " WITHOUT_IT);
	if (WEXITSTATUS(status) == WATCHDOG_HANGS)
		return mem_printf("libfabric hung%s; " WITHOUT_IT, when);
	return mem_printf("libfabric's process exited with %d%s; " WITHOUT_IT,
			  WEXITSTATUS(status), when);
}

static void on_end(void *arg, int wait_status)
{
	struct carrier *carrier = arg;

	carrier->pid = 0;
	carrier->in_callback = true;
	while (read_news(carrier))
		continue;
	fail(carrier, explain_end(carrier, wait_status));
	leave_handler(carrier);
}

static void on_start_failure(void *arg)
{
	on_end(arg, 0);
}

static void on_service_over(void *arg)
{
	struct carrier *carrier = arg;

	carrier->in_callback = true;
	process_signal(carrier->pid, SIGKILL);
	fail(carrier, NULL);
	leave_handler(carrier);
}

void carrier_attach(struct carrier *carrier, struct event_base *base,
		    const struct fabric_ops *ops, void *arg)
{
	carrier->ops = *ops;
	carrier->arg = arg;
	carrier->news = mem_check(event_new(
		base, carrier->socket, EV_READ | EV_PERSIST, on_news, carrier));
	carrier->room = mem_check(
		event_new(base, carrier->socket, EV_WRITE, on_room, carrier));
	carrier->service_timer = timer_new(base, on_service_over, carrier);

	if (carrier->start_error) {
		carrier->start_failure =
			timer_new(base, on_start_failure, carrier);
		timer_start(carrier->start_failure, 0);
		return;
	}
	carrier->end = child_watch_new(base, carrier->pid, on_end, carrier);
	if (event_add(carrier->news, NULL))
		mem_exhausted();
}

void carrier_close(struct carrier *carrier)
{
	if (!carrier)
		return;
	carrier->closed = true;
	if (!carrier->in_callback)
		destroy(carrier);
}

void carrier_give_service(struct carrier *carrier, const char *variables)
{
	if (!carrier->needs_service || carrier->has_service)
		return;
	carrier->has_service = true;
	carrier_write(carrier->socket,
		      (struct carrier_header){ .word = CARRIER_SERVICE },
		      &(struct iovec){ (void *) variables, strlen(variables) },
		      1, MSG_DONTWAIT);
}

void carrier_end_service(struct carrier *carrier)
{
	if (carrier->needs_service)
		timer_start(carrier->service_timer, SERVICE_GRACE);
}

const char *carrier_describe(const struct carrier *carrier)
{
	return carrier->description;
}

const void *carrier_name(const struct carrier *carrier, size_t *len)
{
	*len = carrier->name->len;
	return carrier->name->data;
}

const char *carrier_provider(const struct carrier *carrier)
{
	return carrier->provider;
}

bool carrier_is_polled(const struct carrier *carrier)
{
	return carrier->is_polled;
}

fabric_addr_t carrier_add_peer(struct carrier *carrier, const void *name,
			       size_t len)
{
	carrier->peers =
		mem_resize(carrier->peers, (size_t) carrier->peer_count + 1,
			   sizeof(*carrier->peers));
	carrier->peers[carrier->peer_count] =
		(struct peer){ .name = blob_copy(name, len) };
	return carrier->peer_count++;
}

static int introduce(struct carrier *carrier, uint32_t number)
{
	struct blob **name = &carrier->peers[number].name;
	int error = 0;

	if (*name)
		error = tell(carrier, CARRIER_ADD_PEER, number,
			     &(struct iovec){ (*name)->data, (*name)->len }, 1);
	if (!error) {
		blob_unref(*name);
		*name = NULL;
	}
	return error;
}

int carrier_send(struct carrier *carrier, fabric_addr_t handle,
		 const struct iovec *parts, size_t count)
{
	int error = -EAGAIN;

	if (!is_running(carrier))
		return -ENETDOWN;
	if (handle >= carrier->peer_count)
		return -EINVAL;

	if (carrier->peers[handle].window_used < CARRIER_WINDOW &&
	    !(error = introduce(carrier, (uint32_t) handle)))
		error = tell(carrier, CARRIER_SEND, (uint32_t) handle, parts,
			     count);
	if (!error)
		carrier->peers[handle].window_used++;
	carrier->has_refused |= error == -EAGAIN;
	return error;
}

void carrier_set_busy(struct carrier *carrier, bool busy)
{
	if (busy == carrier->is_busy)
		return;
	carrier->is_busy = busy;
	carrier_wake(carrier);
}

void carrier_wake(struct carrier *carrier)
{
	carrier->wake_due = is_running(carrier) && carrier->is_polled &&
			    tell(carrier, CARRIER_WAKE, 0, NULL, 0) == -EAGAIN;
}
