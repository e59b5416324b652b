/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/carrier.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fabric/carrier_process.h"
#include "fabric/provider.h"
#include "fabric/send_window.h"
#include "fabric/watchdog.h"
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

struct carrier {
	/* 0 once it has been reaped. */
	pid_t pid;
	int socket;
	struct carrier_channel channel;
	struct send_window *window;
	/* Why there is no child, or 0. */
	int start_error;
	bool needs_service, has_service;

	struct carrier_ops ops;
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
	struct carrier_datagram datagram;
	/* The child could change a message in its slot after we have checked
	 * it. */
	uint8_t message[FABRIC_MESSAGE_MAX];
};

static bool open_channel(struct carrier_channel *channel, uint32_t peer_count)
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

static void close_channel(struct carrier_channel *channel)
{
	if (channel->rings)
		munmap(channel->rings, sizeof(*channel->rings));
	slots_unmap(&channel->slots);
	fd_close(&channel->child_wake);
	fd_close(&channel->parent_wake);
}

static bool fork_child(struct carrier *carrier, const struct carrier_plan *plan)
{
	int theirs;

	if (!open_channel(&carrier->channel, plan->config.peer_count) ||
	    !socket_pair(SOCK_SEQPACKET, &carrier->socket, &theirs))
		return false;
	if (!(carrier->pid = fork()))
		carrier_process_run(theirs, &carrier->channel, plan);
	close(theirs);
	carrier->window = send_window_create(&carrier->channel.slots);
	return carrier->pid > 0;
}

struct carrier *carrier_start(const struct carrier_plan *plan)
{
	struct carrier *carrier = mem_new(struct carrier);

	carrier->socket = -1;
	carrier->channel.child_wake = carrier->channel.parent_wake = -1;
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
		event_free(carrier->wake);
	}
	child_watch_free(carrier->end);
	timer_free(carrier->start_failure);
	timer_free(carrier->service_timer);
	timer_free(carrier->next_turn);
	fd_close(&carrier->socket);
	close_channel(&carrier->channel);
	send_window_destroy(carrier->window);
	for (uint32_t i = 0; i < carrier->peer_count; i++)
		blob_unref(carrier->peer_names[i]);
	free(carrier->peer_names);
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
	event_del(carrier->wake);
	shutdown(carrier->socket, SHUT_RDWR);
	free(carrier->description);
	carrier->description = why;
	log_debug("fabric: %s", why ? why : "not in use");
	carrier->ops.failed(carrier->arg, why);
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
	} else if (word == CARRIER_PEER_FAILED && is_peer) {
		carrier->ops.peer_failed(carrier->arg, peer, body);
	} else {
		fail(carrier, mem_strdup(DAMAGED));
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

static void wake_child(const struct carrier *carrier)
{
	atomic_uint *wants_wake = &carrier->channel.rings->to_send.wants_wake;

	if (*wants_wake && atomic_exchange(wants_wake, false))
		eventfd_write(carrier->channel.child_wake, 1);
}

/* It stops at a slot that was not in use, and so is bounded. */
static void take_back_slots(struct carrier *carrier)
{
	struct ring_entry entry;

	while (ring_pop(&carrier->channel.rings->sent, &entry) &&
	       send_window_release(carrier->window, entry.slot))
		continue;
}

static void take_message(struct carrier *carrier, struct ring_entry entry)
{
	struct ring *to_repost = &carrier->channel.rings->to_repost;

	if (entry.slot >= SLOTS_TO_RECEIVE || entry.len > FABRIC_MESSAGE_MAX) {
		fail(carrier, mem_strdup(DAMAGED));
		return;
	}
	memcpy(carrier->message, slots_at(&carrier->channel.slots, entry.slot),
	       entry.len);
	ring_push(to_repost, entry);
	if (ring_length(to_repost) >= REPOST_BATCH)
		wake_child(carrier);
	carrier->ops.receive(carrier->arg, carrier->message, entry.len);
}

static void read_rings(void *arg)
{
	struct carrier *carrier = arg;
	struct carrier_rings *rings = carrier->channel.rings;
	struct ring_entry entry;

	carrier->in_callback = true;
	/* A first message may overtake the news that the endpoint is open. */
	if (!carrier->name)
		read_news(carrier);
	for (int i = 0; i < NEWS_PER_TURN && is_running(carrier) &&
			carrier->name && ring_pop(&rings->received, &entry);
	     i++)
		take_message(carrier, entry);
	if (is_running(carrier) && carrier->has_refused) {
		take_back_slots(carrier);
		carrier->has_refused = false;
		carrier->ops.writable(carrier->arg);
	}
	if (is_running(carrier) && !ring_prepare_sleep(&rings->received))
		timer_start(carrier->next_turn, 0);
	leave_handler(carrier);
}

static void on_wake(evutil_socket_t fd, short what, void *carrier)
{
	read_rings(carrier);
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
		    const struct carrier_ops *ops, void *arg)
{
	carrier->ops = *ops;
	carrier->arg = arg;
	carrier->news = mem_check(event_new(
		base, carrier->socket, EV_READ | EV_PERSIST, on_news, carrier));
	carrier->wake = mem_check(event_new(base, carrier->channel.parent_wake,
					    EV_READ | EV_ET | EV_PERSIST,
					    on_wake, carrier));
	carrier->next_turn = timer_new(base, read_rings, carrier);
	carrier->service_timer = timer_new(base, on_service_over, carrier);

	if (carrier->start_error) {
		carrier->start_failure =
			timer_new(base, on_start_failure, carrier);
		timer_start(carrier->start_failure, 0);
		return;
	}
	carrier->end = child_watch_new(base, carrier->pid, on_end, carrier);
	if (event_add(carrier->news, NULL) || event_add(carrier->wake, NULL))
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
		      variables, strlen(variables), MSG_DONTWAIT);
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
	carrier->peer_names = mem_resize(carrier->peer_names,
					 (size_t) carrier->peer_count + 1,
					 sizeof(struct blob *));
	carrier->peer_names[carrier->peer_count] = blob_copy(name, len);
	return carrier->peer_count++;
}

static int pass_on(struct carrier *carrier, struct ring_entry order,
		   const struct iovec *parts, size_t count)
{
	struct carrier_rings *rings = carrier->channel.rings;
	int slot;

	take_back_slots(carrier);
	slot = send_window_fill(carrier->window, order.peer, parts, count,
				&order.len);
	if (slot == -EAGAIN) {
		carrier->has_refused = true;
		if (!ring_prepare_sleep(&rings->sent))
			timer_start(carrier->next_turn, 0);
	}
	if (slot < 0)
		return slot;
	order.slot = (uint32_t) slot;
	ring_push(&rings->to_send, order);
	wake_child(carrier);
	return 0;
}

int carrier_send(struct carrier *carrier, fabric_addr_t handle,
		 const struct iovec *parts, size_t count)
{
	struct ring_entry order = { .peer = (uint32_t) handle };
	struct blob **name;
	int error;

	if (!is_running(carrier))
		return -ENETDOWN;
	if (handle >= carrier->peer_count)
		return -EINVAL;
	name = &carrier->peer_names[handle];
	if (*name) {
		error = pass_on(carrier,
				(struct ring_entry){ .peer = order.peer,
						     .is_name = true },
				&(struct iovec){ (*name)->data, (*name)->len },
				1);
		if (error)
			return error;
		blob_unref(*name);
		*name = NULL;
	}
	return pass_on(carrier, order, parts, count);
}

void carrier_set_busy(struct carrier *carrier, bool busy)
{
	if (is_running(carrier) &&
	    atomic_exchange(&carrier->channel.rings->is_busy, busy) < busy)
		carrier_wake(carrier);
}

void carrier_wake(struct carrier *carrier)
{
	if (!is_running(carrier) || !carrier->is_polled)
		return;
	carrier->channel.rings->is_woken = true;
	wake_child(carrier);
}
