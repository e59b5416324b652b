/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/worker_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fabric/fabric.h"
#include "fabric/library.h"
#include "fabric/provider.h"
#include "fabric/slingshot.h"
#include "fabric/watchdog.h"
#include "util/blob.h"
#include "util/descriptor.h"

#define PROCESS_NAME "pmix-fab-fabric"

enum {
	PARENT_FD = STDERR_FILENO + 1,
	OWN_WAKE_FD,
	PARENT_WAKE_FD,
	FD_COUNT
};

struct peer {
	fabric_addr_t handle;
	/* Why its name was refused, or 0. */
	int error;
};

struct child {
	struct fabric *fabric;
	const struct slots *slots;
	struct worker_rings *rings;
	/* By the parent's numbers. */
	struct peer *peers;
	uint32_t peer_count;
};

ssize_t worker_read(int socket, struct worker_datagram *datagram, int flags)
{
	const size_t header = sizeof(datagram->header);
	ssize_t len = TEMP_FAILURE_RETRY(
		recv(socket, datagram, header + WORKER_BODY_MAX, flags));

	if (len < (ssize_t) header)
		return len < 0 ? -errno : -EPIPE;
	datagram->body[(size_t) len - header] = '\0';
	return len - (ssize_t) header;
}

int worker_write(int socket, struct worker_header header, const void *body,
		 size_t len, int flags)
{
	struct iovec parts[] = { { &header, sizeof(header) },
				 { (void *) body, MIN(len, WORKER_BODY_MAX) } };
	const struct msghdr message = { .msg_iov = parts,
					.msg_iovlen = ARRAY_SIZE(parts) };

	if (TEMP_FAILURE_RETRY(
		    sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0)
		return -errno;
	return 0;
}

/* It blocks while the parent reads nothing. */
static void tell(enum worker_word word, uint32_t peer, const void *body,
		 size_t len)
{
	watchdog_excuse(true);
	if (worker_write(PARENT_FD, (struct worker_header){ word, peer }, body,
			 len, 0))
		watchdog_exit(EXIT_FAILURE);
	watchdog_excuse(false);
}

static _Noreturn void on_failed(void *arg, const char *why)
{
	tell(WORKER_FAILED, 0, why, strlen(why));
	watchdog_exit(EXIT_SUCCESS);
}

static void on_received(void *arg, uint32_t slot, size_t len)
{
	const struct child *child = arg;

	ring_push(&child->rings->received,
		  (struct ring_entry){ .slot = slot, .len = (uint32_t) len });
}

static void give_back(const struct child *child, uint32_t slot)
{
	ring_push(&child->rings->sent, (struct ring_entry){ .slot = slot });
}

static void on_sent(void *arg, uint32_t slot, fabric_addr_t handle,
		    const char *why)
{
	const struct child *child = arg;

	for (uint32_t i = 0; why && i < child->peer_count; i++)
		if (!child->peers[i].error && child->peers[i].handle == handle)
			tell(WORKER_PEER_FAILED, i, why, strlen(why));
	give_back(child, slot);
}

static void add_peer(struct child *child, struct ring_entry order)
{
	struct peer *peer;

	if (order.peer >= child->peer_count)
		child->peers = mem_resize(child->peers, (size_t) order.peer + 1,
					  sizeof(*child->peers));
	while (child->peer_count <= order.peer)
		child->peers[child->peer_count++] =
			(struct peer){ .error = -ENOTCONN };
	peer = &child->peers[order.peer];
	peer->error = fabric_add_peer(child->fabric,
				      slots_at(child->slots, order.slot),
				      order.len, &peer->handle);
	give_back(child, order.slot);
}

static void send_message(const struct child *child, struct ring_entry order)
{
	const struct peer *peer = &child->peers[order.peer];
	char *why;

	if (!peer->error) {
		fabric_send(child->fabric, peer->handle, order.slot, order.len);
		return;
	}
	why = mem_printf("it refuses the peer's address: %s",
			 strerror(-peer->error));
	tell(WORKER_PEER_FAILED, order.peer, why, strlen(why));
	free(why);
	give_back(child, order.slot);
}

static void take_orders(struct child *child)
{
	struct worker_rings *rings = child->rings;
	struct ring_entry order;

	rings->to_send.wants_wake = false;
	if (rings->is_woken && atomic_exchange(&rings->is_woken, false))
		fabric_wake(child->fabric);
	while (ring_pop(&rings->to_send, &order))
		if (order.is_name)
			add_peer(child, order);
		else
			send_message(child, order);
	while (ring_pop(&rings->to_repost, &order))
		fabric_repost(child->fabric, order.slot);
}

static void on_wake(evutil_socket_t fd, short what, void *child)
{
	take_orders(child);
}

/* The parent is woken once for all that a turn of the loop has brought. */
static void serve(struct child *child, struct event_base *base)
{
	struct worker_rings *rings = child->rings;
	struct event *wake = mem_check(event_new(base, OWN_WAKE_FD,
						 EV_READ | EV_ET | EV_PERSIST,
						 on_wake, child));
	int result = event_add(wake, NULL);

	while (!result) {
		watchdog_note_turn();
		fabric_set_busy(child->fabric, rings->is_busy);
		if (!ring_prepare_sleep(&rings->to_send) || rings->is_woken ||
		    ring_length(&rings->to_repost) >= REPOST_BATCH)
			event_active(wake, EV_READ, 0);
		result = event_base_loop(base, EVLOOP_ONCE);
		if (ring_take_wake(&rings->received) +
		    ring_take_wake(&rings->sent))
			eventfd_write(PARENT_WAKE_FD, 1);
	}
	event_free(wake);
}

static void tell_opened(const struct fabric *fabric)
{
	char *description = fabric_describe(fabric);
	struct writer out = { 0 };
	size_t len;
	const void *name = fabric_name(fabric, &len);

	put_u8(&out, fabric_is_polled(fabric));
	put_text(&out, fabric_provider(fabric));
	put_text(&out, description);
	put_bytes(&out, name, len);
	tell(WORKER_OPENED, 0, out.data, out.len);
	free(out.data);
	free(description);
}

static bool keep_only(const int fds[FD_COUNT - PARENT_FD])
{
	int copies[FD_COUNT - PARENT_FD];

	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		copies[i] = fcntl(fds[i], F_DUPFD, FD_COUNT);
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		if (dup2(copies[i], PARENT_FD + (int) i) < 0)
			return false;
	fds_close_from(FD_COUNT);
	return true;
}

static void set_up_process(const struct worker_plan *plan,
			   struct fabric_config *config)
{
	struct worker_datagram service;

	prctl(PR_SET_NAME, PROCESS_NAME);
	if (plan->prepare && !plan->prepare(config))
		_exit(EXIT_FAILURE);
	/* One that is stopped would never see that its parent has gone. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);

	fabric_prepare_environment();
	if (!provider_needs_service(config->provider))
		return;
	if (worker_read(PARENT_FD, &service, 0) < 0)
		_exit(EXIT_SUCCESS);
	slingshot_adopt(service.body);
}

void worker_process_run(int socket, const struct worker_channel *channel,
			const struct worker_plan *plan)
{
	static const struct fabric_ops ops = { on_failed, on_received,
					       on_sent };
	struct child child = { .slots = &channel->slots,
			       .rings = channel->rings };
	struct fabric_config config = plan->config;
	struct event_base *base;
	char *why = NULL;

	if (!keep_only((int[]){ socket, channel->child_wake,
				channel->parent_wake }))
		_exit(EXIT_FAILURE);
	config.is_sole = true;
	set_up_process(plan, &config);
	if (!watchdog_start(PARENT_FD) || !(base = event_base_new()))
		on_failed(NULL,
			  "no thread or descriptor is left for libfabric");
	if (plan->is_optional && !fabric_device_present())
		on_failed(NULL, "");
	if (!(child.fabric = fabric_open(base, &config, child.slots, &ops,
					 &child, &why)))
		on_failed(NULL,
			  plan->is_optional && library_is_too_old() ? "" : why);

	tell_opened(child.fabric);
	serve(&child, base);
	watchdog_exit(EXIT_FAILURE);
}
