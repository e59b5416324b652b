/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/worker.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/provider.h"
#include "fabric/send_window.h"
#include "fabric/watchdog.h"
#include "fabric/worker_process.h"
#include "util/blob.h"
#include "util/child.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/process.h"
#include "util/timer.h"

/* Then the rest of the event loop has its turn. */
#define NEWS_PER_TURN 32
/* Slurm tries for 5 s to destroy a service, and then drains the node. */
#define SERVICE_GRACE SECONDS(1)
#define WITHOUT_IT \
	"slurmd's log may say more, and PMIxFabTransport=tcp does without libfabric"
#define DAMAGED "libfabric has damaged its process; " WITHOUT_IT

struct worker {
	/* 0 once it has been reaped. */
	pid_t pid;
	int socket;
	struct worker_channel channel;
	struct send_window *window;
	/* Why there is no child, or 0. */
	int start_error;
	bool needs_service, has_service;

	struct worker_ops ops;
	void *arg;
	struct event *news, *wake;
	struct timer *next_turn;
	struct child_watch *end;
	struct timer *start_failure;
	struct timer *service_timer;

	char *provider, *description;
	struct blob *name;
	bool is_polled;
	/* By peer, until the child has it. */
	struct blob **peer_names;
	uint32_t peer_count;

	bool has_refused;
	bool in_callback, failed, closed;
	struct worker_datagram datagram;
	/* The child could change a message in its slot after we have checked
	 * it. */
	uint8_t message[FABRIC_MESSAGE_MAX];
};

static bool open_channel(struct worker_channel *channel, uint32_t peer_count)
{
	void *rings =
		mmap(NULL, sizeof(*channel->rings), PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (rings == MAP_FAILED)
		return false;
	channel->rings = rings;
	channel->rings->received.wants_wake = true;
	return slots_map(&channel->slots, peer_count) &&
	       (channel->child_wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >=
		       0 &&
	       (channel->parent_wake =
			eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0;
}

static void close_channel(struct worker_channel *channel)
{
	if (channel->rings)
		munmap(channel->rings, sizeof(*channel->rings));
	slots_unmap(&channel->slots);
	fd_close(&channel->child_wake);
	fd_close(&channel->parent_wake);
}

static bool fork_child(struct worker *worker, const struct worker_plan *plan)
{
	int theirs;

	if (!open_channel(&worker->channel, plan->config.peer_count) ||
	    !socket_pair(SOCK_SEQPACKET, &worker->socket, &theirs))
		return false;
	if (!(worker->pid = fork()))
		worker_process_run(theirs, &worker->channel, plan);
	close(theirs);
	worker->window = send_window_create(&worker->channel.slots);
	return worker->pid > 0;
}

struct worker *worker_start(const struct worker_plan *plan)
{
	struct worker *worker = mem_new(struct worker);

	worker->socket = -1;
	worker->channel.child_wake = worker->channel.parent_wake = -1;
	worker->needs_service = provider_needs_service(plan->config.provider);
	if (!fork_child(worker, plan)) {
		worker->start_error = errno;
		fd_close(&worker->socket);
	}
	return worker;
}

static void destroy(struct worker *worker)
{
	if (worker->news) {
		event_free(worker->news);
		event_free(worker->wake);
	}
	child_watch_free(worker->end);
	timer_free(worker->start_failure);
	timer_free(worker->service_timer);
	timer_free(worker->next_turn);
	fd_close(&worker->socket);
	close_channel(&worker->channel);
	send_window_destroy(worker->window);
	for (uint32_t i = 0; i < worker->peer_count; i++)
		blob_unref(worker->peer_names[i]);
	free(worker->peer_names);
	blob_unref(worker->name);
	free(worker->provider);
	free(worker->description);
	free(worker);
}

static bool is_running(const struct worker *worker)
{
	return !worker->failed && !worker->closed;
}

/* Ends every event handler, since a callback may have closed the worker. */
static void leave_handler(struct worker *worker)
{
	worker->in_callback = false;
	if (worker->closed)
		destroy(worker);
}

/* Takes over `why`, which may be NULL. */
static void fail(struct worker *worker, char *why)
{
	if (!is_running(worker)) {
		free(why);
		return;
	}
	worker->failed = true;
	event_del(worker->news);
	event_del(worker->wake);
	shutdown(worker->socket, SHUT_RDWR);
	free(worker->description);
	worker->description = why;
	log_debug("fabric: %s", why ? why : "not in use");
	worker->ops.failed(worker->arg, why);
}

static void take_opened(struct worker *worker, struct reader in)
{
	const void *name;
	size_t len;

	worker->is_polled = get_u8(&in);
	worker->provider = mem_strdup(get_text(&in));
	worker->description = mem_strdup(get_text(&in));
	name = get_bytes(&in, &len);
	worker->name = blob_copy(name, len);
	worker->ops.opened(worker->arg);
}

/* The provider may have written anywhere in the child, so nothing is assumed.
 */
static void take_news(struct worker *worker, size_t len)
{
	const char *body = worker->datagram.body;
	enum worker_word word = worker->datagram.header.word;
	uint32_t peer = worker->datagram.header.peer;
	bool is_peer = peer < worker->peer_count;

	if (word == WORKER_FAILED) {
		fail(worker, len ? mem_strdup(body) : NULL);
	} else if (word == WORKER_OPENED && !worker->name) {
		take_opened(worker, reader_of(body, len));
	} else if (word == WORKER_PEER_FAILED && is_peer) {
		worker->ops.peer_failed(worker->arg, peer, body);
	} else {
		fail(worker, mem_strdup(DAMAGED));
	}
}

/* Returns whether there may be more. */
static bool read_news(struct worker *worker)
{
	ssize_t len;

	if (!is_running(worker))
		return false;
	len = worker_read(worker->socket, &worker->datagram, MSG_DONTWAIT);
	if (len >= 0)
		take_news(worker, (size_t) len);
	else if (len == -EPIPE)
		event_del(worker->news);
	/* A reset is reported ahead of the child's last words. */
	return len >= 0 || len == -ECONNRESET;
}

static void on_news(evutil_socket_t fd, short what, void *arg)
{
	struct worker *worker = arg;

	worker->in_callback = true;
	for (int i = 0; i < NEWS_PER_TURN && read_news(worker); i++)
		continue;
	leave_handler(worker);
}

static void wake_child(const struct worker *worker)
{
	atomic_uint *wants_wake = &worker->channel.rings->to_send.wants_wake;

	if (*wants_wake && atomic_exchange(wants_wake, false))
		eventfd_write(worker->channel.child_wake, 1);
}

/* Returns whether there was any. One that was not in use ends the search. */
static bool take_back_slots(struct worker *worker)
{
	struct ring_entry entry;
	bool any = false;

	while (ring_pop(&worker->channel.rings->sent, &entry) &&
	       send_window_release(worker->window, entry.slot))
		any = true;
	return any;
}

static void take_message(struct worker *worker, struct ring_entry entry)
{
	struct ring *to_repost = &worker->channel.rings->to_repost;

	if (entry.slot >= SLOTS_TO_RECEIVE || entry.len > FABRIC_MESSAGE_MAX) {
		fail(worker, mem_strdup(DAMAGED));
		return;
	}
	memcpy(worker->message, slots_at(&worker->channel.slots, entry.slot),
	       entry.len);
	ring_push(to_repost, entry);
	if (ring_length(to_repost) >= REPOST_BATCH)
		wake_child(worker);
	worker->ops.receive(worker->arg, worker->message, entry.len);
}

static void read_rings(void *arg)
{
	struct worker *worker = arg;
	struct worker_rings *rings = worker->channel.rings;
	struct ring_entry entry;

	worker->in_callback = true;
	/* A first message may overtake the news that the endpoint is open. */
	if (!worker->name)
		read_news(worker);
	for (int i = 0; i < NEWS_PER_TURN && is_running(worker) &&
			worker->name && ring_pop(&rings->received, &entry);
	     i++)
		take_message(worker, entry);
	if (is_running(worker) && worker->has_refused) {
		take_back_slots(worker);
		worker->has_refused = false;
		worker->ops.writable(worker->arg);
	}
	if (is_running(worker) && !ring_prepare_sleep(&rings->received))
		timer_start(worker->next_turn, 0);
	leave_handler(worker);
}

static void on_wake(evutil_socket_t fd, short what, void *worker)
{
	read_rings(worker);
}

static char *explain_end(const struct worker *worker, int status)
{
	const char *when = worker->name ? "" : " as it opened an endpoint";

	if (worker->start_error)
		return mem_printf("cannot start a process for libfabric: %s",
				  strerror(worker->start_error));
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
	struct worker *worker = arg;

	worker->pid = 0;
	worker->in_callback = true;
	while (read_news(worker))
		continue;
	fail(worker, explain_end(worker, wait_status));
	leave_handler(worker);
}

static void on_start_failure(void *arg)
{
	on_end(arg, 0);
}

static void on_service_over(void *arg)
{
	struct worker *worker = arg;

	worker->in_callback = true;
	process_signal(worker->pid, SIGKILL);
	fail(worker, NULL);
	leave_handler(worker);
}

void worker_attach(struct worker *worker, struct event_base *base,
		   const struct worker_ops *ops, void *arg)
{
	worker->ops = *ops;
	worker->arg = arg;
	worker->news = mem_check(event_new(
		base, worker->socket, EV_READ | EV_PERSIST, on_news, worker));
	worker->wake = mem_check(event_new(base, worker->channel.parent_wake,
					   EV_READ | EV_ET | EV_PERSIST,
					   on_wake, worker));
	worker->next_turn = timer_new(base, read_rings, worker);
	worker->service_timer = timer_new(base, on_service_over, worker);

	if (worker->start_error) {
		worker->start_failure =
			timer_new(base, on_start_failure, worker);
		timer_start(worker->start_failure, 0);
		return;
	}
	worker->end = child_watch_new(base, worker->pid, on_end, worker);
	if (event_add(worker->news, NULL) || event_add(worker->wake, NULL))
		mem_exhausted();
}

void worker_close(struct worker *worker)
{
	if (!worker)
		return;
	worker->closed = true;
	if (!worker->in_callback)
		destroy(worker);
}

void worker_give_service(struct worker *worker, const char *variables)
{
	if (!worker->needs_service || worker->has_service)
		return;
	worker->has_service = true;
	worker_write(worker->socket,
		     (struct worker_header){ .word = WORKER_SERVICE },
		     variables, strlen(variables), MSG_DONTWAIT);
}

void worker_end_service(struct worker *worker)
{
	if (worker->needs_service)
		timer_start(worker->service_timer, SERVICE_GRACE);
}

const char *worker_describe(const struct worker *worker)
{
	return worker->description;
}

const void *worker_name(const struct worker *worker, size_t *len)
{
	*len = worker->name->len;
	return worker->name->data;
}

const char *worker_provider(const struct worker *worker)
{
	return worker->provider;
}

bool worker_is_polled(const struct worker *worker)
{
	return worker->is_polled;
}

fabric_addr_t worker_add_peer(struct worker *worker, const void *name,
			      size_t len)
{
	worker->peer_names =
		mem_resize(worker->peer_names, (size_t) worker->peer_count + 1,
			   sizeof(struct blob *));
	worker->peer_names[worker->peer_count] = blob_copy(name, len);
	return worker->peer_count++;
}

static int pass_on(struct worker *worker, struct ring_entry order,
		   const struct iovec *parts, size_t count)
{
	struct worker_rings *rings = worker->channel.rings;
	int slot;

	/* The child wakes us only for slots that we have not taken yet. */
	if (take_back_slots(worker) && worker->has_refused)
		timer_start(worker->next_turn, 0);
	slot = send_window_fill(worker->window, order.peer, parts, count,
				&order.len);
	if (slot == -EAGAIN) {
		worker->has_refused = true;
		if (!ring_prepare_sleep(&rings->sent))
			timer_start(worker->next_turn, 0);
	}
	if (slot < 0)
		return slot;
	order.slot = (uint32_t) slot;
	ring_push(&rings->to_send, order);
	wake_child(worker);
	return 0;
}

int worker_send(struct worker *worker, fabric_addr_t handle,
		const struct iovec *parts, size_t count)
{
	struct ring_entry order = { .peer = (uint32_t) handle };
	struct blob **name;
	int error;

	if (!is_running(worker))
		return -ENETDOWN;
	if (handle >= worker->peer_count)
		return -EINVAL;
	name = &worker->peer_names[handle];
	if (*name) {
		error = pass_on(worker,
				(struct ring_entry){ .peer = order.peer,
						     .is_name = true },
				&(struct iovec){ (*name)->data, (*name)->len },
				1);
		if (error)
			return error;
		blob_unref(*name);
		*name = NULL;
	}
	return pass_on(worker, order, parts, count);
}

void worker_set_busy(struct worker *worker, bool busy)
{
	if (is_running(worker) &&
	    atomic_exchange(&worker->channel.rings->is_busy, busy) < busy)
		worker_wake(worker);
}

void worker_wake(struct worker *worker)
{
	if (!is_running(worker) || !worker->is_polled)
		return;
	worker->channel.rings->is_woken = true;
	wake_child(worker);
}
