/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Joins a mesh to the event loop, TCP sockets and the fabric endpoint. */
#include "link/links.h"

#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "fabric/worker.h"
#include "io/listen.h"
#include "link/sockets.h"
#include "util/descriptor.h"
#include "util/timer.h"

struct links {
	struct event_base *base;
	struct mesh *mesh;
	struct sockets *sockets;
	struct timer *timer;
	struct event *deferred;

	enum link_way best_way;
	bool fabric_is_open, is_busy, is_leaving;
	struct worker *worker;
};

static usec_t io_now(void *arg)
{
	return clock_now();
}

static void io_set_timer(void *arg, usec_t when)
{
	struct links *links = arg;
	usec_t now = clock_now();

	timer_stop(links->timer);
	timer_start(links->timer, when > now ? when - now : 0);
}

static void io_defer(void *arg)
{
	struct links *links = arg;

	event_active(links->deferred, 0, 0);
}

static struct conn *io_dial(void *arg, const struct sockaddr_storage *address,
			    bool is_head)
{
	struct links *links = arg;

	return sockets_dial(links->sockets, address, is_head);
}

static size_t io_backlog(void *arg, const struct conn *conn)
{
	const struct links *links = arg;

	return sockets_backlog(links->sockets, conn);
}

static int io_fabric_add_peer(void *arg, const void *name, size_t len,
			      fabric_addr_t *peer)
{
	struct links *links = arg;

	*peer = worker_add_peer(links->worker, name, len);
	return 0;
}

static int io_fabric_send(void *arg, fabric_addr_t peer,
			  const struct iovec *parts, size_t count)
{
	struct links *links = arg;

	return worker_send(links->worker, peer, parts, count);
}

static void io_fabric_wake(void *arg)
{
	struct links *links = arg;

	worker_wake(links->worker);
}

static const struct mesh_io real_io = {
	.now = io_now,
	.set_timer = io_set_timer,
	.defer = io_defer,
	.dial = io_dial,
	.queue = sockets_queue,
	.flush = sockets_flush,
	.backlog = io_backlog,
	.close = sockets_close,
	.fabric_add_peer = io_fabric_add_peer,
	.fabric_send = io_fabric_send,
	.fabric_wake = io_fabric_wake,
};

static void on_timer(void *arg)
{
	struct links *links = arg;

	mesh_expire(links->mesh);
}

static void on_deferred(evutil_socket_t fd, short what, void *arg)
{
	struct links *links = arg;

	mesh_settle(links->mesh);
}

static void update_polling(struct links *links)
{
	/* Where data may take TCP, its sender says so if it takes the fabric.
	 */
	bool expects_data = links->is_busy && !mesh_chooses_way(links->mesh);

	if (links->fabric_is_open)
		worker_set_busy(links->worker,
				expects_data || links->is_leaving);
}

static void on_fabric_opened(void *arg)
{
	struct links *links = arg;
	size_t len;
	const void *name = worker_name(links->worker, &len);

	links->fabric_is_open = true;
	update_polling(links);
	mesh_fabric_opened(links->mesh, worker_provider(links->worker), name,
			   len, worker_is_polled(links->worker));
}

static void on_fabric_failed(void *arg, const char *why)
{
	struct links *links = arg;

	links->fabric_is_open = false;
	if (!why)
		links->best_way = LINK_WAY_TCP;
	mesh_fabric_failed(links->mesh, why);
}

static void on_fabric_receive(void *arg, const void *data, size_t len)
{
	struct links *links = arg;

	mesh_fabric_receive(links->mesh, data, len);
}

static void on_fabric_writable(void *arg)
{
	struct links *links = arg;

	mesh_fabric_writable(links->mesh);
}

static void on_fabric_peer_failed(void *arg, fabric_addr_t peer,
				  const char *why)
{
	struct links *links = arg;

	mesh_fabric_peer_failed(links->mesh, peer, why);
}

struct links *links_create(struct event_base *base,
			   const struct links_config *config,
			   const struct links_ops *ops, void *arg)
{
	struct links *links = mem_new(struct links);
	bool is_head = config->self == LINK_HEAD;
	int listener = config->listener;
	struct mesh_config mesh = {
		.self = config->self,
		.node_count = config->node_count,
		.transport = config->transport,
		.head = config->head,
		.expects_fabric = config->worker,
	};

	if (listener >= 0 && !is_head) {
		if (config->transport == TRANSPORT_RELAY) {
			close(listener);
			listener = -1;
		} else {
			mesh.address = config->address;
			address_set_port(&mesh.address, tcp_port(listener));
		}
	}

	links->base = base;
	links->timer = timer_new(base, on_timer, links);
	links->deferred = mem_check(evtimer_new(base, on_deferred, links));
	links->best_way = mesh.expects_fabric ? LINK_WAY_FABRIC :
			  config->transport == TRANSPORT_RELAY ?
						LINK_WAY_RELAY :
						LINK_WAY_TCP;
	links->worker = config->worker;

	links->sockets = sockets_create(
		base,
		config->silence_limit ?
			MIN(config->silence_limit, LINK_SILENCE_MAX) :
			LINK_SILENCE_MAX,
		is_head, is_head == config->nodes_yield);
	memcpy(mesh.key, config->key, sizeof(mesh.key));
	links->mesh = mesh_create(&mesh, &real_io, links, ops, arg);
	sodium_memzero(mesh.key, sizeof(mesh.key));
	sockets_serve(links->sockets, links->mesh, listener);
	return links;
}

void links_destroy(struct links *links)
{
	if (!links)
		return;
	sockets_destroy(links->sockets);
	worker_close(links->worker);
	mesh_destroy(links->mesh);
	timer_free(links->timer);
	event_free(links->deferred);
	free(links);
}

void links_divert_strangers(struct links *links, link_divert_f *divert,
			    void *arg)
{
	sockets_divert(links->sockets, divert, arg);
}

void links_open_fabric(struct links *links)
{
	static const struct worker_ops ops = {
		.opened = on_fabric_opened,
		.failed = on_fabric_failed,
		.receive = on_fabric_receive,
		.writable = on_fabric_writable,
		.peer_failed = on_fabric_peer_failed,
	};

	if (links->worker)
		worker_attach(links->worker, links->base, &ops, links);
}

void links_give_service(struct links *links, const char *variables)
{
	if (links && links->worker)
		worker_give_service(links->worker, variables);
}

void links_end_service(struct links *links)
{
	if (links && links->worker)
		worker_end_service(links->worker);
}

void links_avoid_fabric(struct links *links, bool avoid)
{
	mesh_avoid_fabric(links->mesh, avoid);
}

const char *links_describe_fabric(const struct links *links)
{
	return links->worker ? worker_describe(links->worker) : NULL;
}

void links_prepare(struct links *links, const uint32_t *nodes, size_t count)
{
	mesh_prepare(links->mesh, nodes, count);
}

void links_watch(struct links *links, uint32_t node)
{
	mesh_watch(links->mesh, node);
}

void links_ban(struct links *links, uint32_t node)
{
	mesh_ban(links->mesh, node);
}

void links_send(struct links *links, uint32_t peer, uint8_t type,
		struct blob *const *parts, size_t count)
{
	mesh_send(links->mesh, peer, LANE_NORMAL, type, parts, count);
}

void links_send_urgent(struct links *links, uint32_t peer, uint8_t type,
		       struct blob *const *parts, size_t count)
{
	mesh_send(links->mesh, peer, LANE_URGENT, type, parts, count);
}

void links_put_contact(const struct links *links, struct writer *out)
{
	mesh_put_contact(links->mesh, out);
}

void links_get_contact(struct links *links, struct reader *in)
{
	mesh_get_contact(links->mesh, in);
}

void links_set_busy(struct links *links, bool busy)
{
	links->is_busy = busy;
	update_polling(links);
}

size_t links_backlog(const struct links *links)
{
	return mesh_backlog(links->mesh);
}

enum link_way links_best_way(const struct links *links)
{
	return links->best_way;
}

enum link_way links_way(const struct links *links, uint32_t peer)
{
	return mesh_way(links->mesh, peer);
}

enum tcp_health links_health(const struct links *links, uint32_t peer,
			     usec_t limit)
{
	const struct conn *conn = mesh_conn_to(links->mesh, peer);

	return conn ? sockets_health(conn, limit) : TCP_HEALTH_IDLE;
}

void links_get_stats(const struct links *links, struct links_stats *stats)
{
	mesh_get_stats(links->mesh, stats);
}

void links_leave(struct links *links)
{
	links->is_leaving = true;
	update_polling(links);
	mesh_leave(links->mesh);
}
