/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/carrier_process.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "fabric/fabric.h"
#include "fabric/library.h"
#include "fabric/provider.h"
#include "fabric/slingshot.h"
#include "fabric/watchdog.h"
#include "util/blob.h"
#include "util/descriptor.h"
#include "util/watch.h"

#define PROCESS_NAME "pmix-fab-fabric"
#define PARENT_FD (STDERR_FILENO + 1)
/* Then the provider has its turn. */
#define ORDERS_PER_TURN 16

struct peer {
	fabric_addr_t handle;
	/* Why its name was refused, or 0. */
	int error;
	/* What the provider has had no room for, the oldest first. */
	struct blob *held[CARRIER_WINDOW];
	unsigned int held_count, taken_count;
};

static struct fabric *fabric;
/* By the parent's numbers. */
static struct peer *peers;
static uint32_t peer_count;
static struct carrier_datagram order;

ssize_t carrier_read(int socket, struct carrier_datagram *datagram, int flags)
{
	const size_t header = sizeof(datagram->header);
	ssize_t len = TEMP_FAILURE_RETRY(
		recv(socket, datagram, header + FABRIC_MESSAGE_MAX, flags));

	if (len < (ssize_t) header)
		return len < 0 ? -errno : -EPIPE;
	datagram->body[(size_t) len - header] = '\0';
	return len - (ssize_t) header;
}

int carrier_write(int socket, struct carrier_header header,
		  const struct iovec *parts, size_t count, int flags)
{
	struct iovec all[128] = { { &header, sizeof(header) } };
	const struct msghdr message = { .msg_iov = all,
					.msg_iovlen = 1 + count };
	size_t room = FABRIC_MESSAGE_MAX;

	for (size_t i = 0; i < count; room -= parts[i++].iov_len) {
		if (1 + i == ARRAY_SIZE(all) || parts[i].iov_len > room)
			return -EMSGSIZE;
		all[1 + i] = parts[i];
	}
	if (TEMP_FAILURE_RETRY(
		    sendmsg(socket, &message, flags | MSG_NOSIGNAL)) < 0)
		return -errno;
	return 0;
}

/* It blocks while the parent reads nothing, which holds the senders back. */
static void tell(enum carrier_word word, uint32_t peer, const void *body,
		 size_t len)
{
	watchdog_excuse(true);
	if (carrier_write(PARENT_FD,
			  (struct carrier_header){ .word = word, .peer = peer },
			  &(struct iovec){ (void *) body, len }, 1, 0))
		watchdog_exit(EXIT_FAILURE);
	watchdog_excuse(false);
}

static _Noreturn void on_failed(void *arg, const char *why)
{
	tell(CARRIER_FAILED, 0, why, strlen(why));
	watchdog_exit(EXIT_SUCCESS);
}

static void on_receive(void *arg, const void *data, size_t len)
{
	tell(CARRIER_RECEIVED, 0, data, len);
}

static void on_peer_failed(void *arg, fabric_addr_t handle, const char *why)
{
	for (uint32_t i = 0; i < peer_count; i++)
		if (!peers[i].error && peers[i].handle == handle)
			tell(CARRIER_PEER_FAILED, i, why, strlen(why));
}

/* False if it must be tried again. */
static bool pass_on(uint32_t number, void *data, size_t len)
{
	struct peer *peer = &peers[number];
	int error = peer->error;

	if (!error)
		error = fabric_send(fabric, peer->handle,
				    &(struct iovec){ data, len }, 1);
	if (error == -EAGAIN)
		return false;
	if (error) {
		char *why = mem_printf(
			"%s%s",
			peer->error ? "it refuses the peer's address: " : "",
			strerror(-error));

		tell(CARRIER_PEER_FAILED, number, why, strlen(why));
		free(why);
	}
	if (++peer->taken_count % (CARRIER_WINDOW / 2) == 0)
		tell(CARRIER_ROOM, number, NULL, 0);
	return true;
}

static void on_writable(void *arg)
{
	for (uint32_t i = 0; i < peer_count; i++) {
		struct blob **held = peers[i].held;

		while (peers[i].held_count &&
		       pass_on(i, held[0]->data, held[0]->len)) {
			blob_unref(held[0]);
			memmove(held, held + 1,
				--peers[i].held_count * sizeof(struct blob *));
		}
	}
}

static void add_peer(uint32_t number, const void *name, size_t len)
{
	struct peer *peer;

	if (number >= peer_count)
		peers = mem_resize(peers, (size_t) number + 1, sizeof(*peers));
	while (peer_count <= number)
		peers[peer_count++] = (struct peer){ .error = -ENOTCONN };
	peer = &peers[number];
	peer->error = fabric_add_peer(fabric, name, len, &peer->handle);
}

static void send_or_hold(uint32_t number, void *data, size_t len)
{
	struct peer *peer = &peers[number];

	if (peer->held_count || !pass_on(number, data, len))
		peer->held[peer->held_count++] = blob_copy(data, len);
}

static void on_order(evutil_socket_t fd, short what, void *arg)
{
	for (int i = 0; i < ORDERS_PER_TURN; i++) {
		ssize_t len = carrier_read(fd, &order, MSG_DONTWAIT);

		if (len == -EAGAIN)
			return;
		if (len < 0)
			watchdog_exit(EXIT_SUCCESS);
		fabric_set_busy(fabric, order.header.is_busy);
		if (order.header.word == CARRIER_ADD_PEER)
			add_peer(order.header.peer, order.body, (size_t) len);
		else if (order.header.word == CARRIER_SEND)
			send_or_hold(order.header.peer, order.body,
				     (size_t) len);
		else
			fabric_wake(fabric);
	}
}

static void tell_opened(void)
{
	char *description = fabric_describe(fabric);
	struct writer out = { 0 };
	size_t len;
	const void *name = fabric_name(fabric, &len);

	put_u8(&out, fabric_is_polled(fabric));
	put_text(&out, fabric_provider(fabric));
	put_text(&out, description);
	put_bytes(&out, name, len);
	tell(CARRIER_OPENED, 0, out.data, out.len);
	free(out.data);
	free(description);
}

static void set_up_process(int socket, const struct carrier_plan *plan,
			   struct fabric_config *config)
{
	if (dup2(socket, PARENT_FD) < 0)
		_exit(EXIT_FAILURE);
	fds_close_from(PARENT_FD + 1);
	prctl(PR_SET_NAME, PROCESS_NAME);
	if (plan->prepare && !plan->prepare(config))
		_exit(EXIT_FAILURE);
	/* One that is stopped would never see that its parent has gone. */
	prctl(PR_SET_PDEATHSIG, SIGCONT);

	fabric_prepare_environment();
	if (!provider_needs_service(config->provider))
		return;
	if (carrier_read(PARENT_FD, &order, 0) < 0)
		_exit(EXIT_SUCCESS);
	slingshot_adopt(order.body);
}

void carrier_process_run(int socket, const struct carrier_plan *plan)
{
	static const struct fabric_ops ops = {
		.failed = on_failed,
		.receive = on_receive,
		.writable = on_writable,
		.peer_failed = on_peer_failed,
	};
	struct fabric_config config = plan->config;
	struct event_base *base;
	struct event *orders;
	char *why = NULL;

	config.is_sole = true;
	set_up_process(socket, plan, &config);
	if (!watchdog_start(PARENT_FD) || !(base = event_base_new()))
		on_failed(NULL,
			  "no thread or descriptor is left for libfabric");
	if (plan->is_optional && !fabric_device_present())
		on_failed(NULL, "");
	if (!(fabric = fabric_open(base, &config, &ops, NULL, &why)))
		on_failed(NULL,
			  plan->is_optional && library_is_too_old() ? "" : why);

	tell_opened();
	orders = watch_open(base, PARENT_FD, on_order, NULL);
	do
		watchdog_note_turn();
	while (!event_base_loop(base, EVLOOP_ONCE));
	watch_close(&orders);
	watchdog_exit(EXIT_FAILURE);
}
