/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link_net.h"

#include <errno.h>
#include <netinet/in.h>
#include <string.h>

#include "fabric/pace.h"
#include "unit.h"

#define SOCKET_BUFFER ((size_t) 256 << 10)
#define DIAL_LIMIT MILLISECONDS(1500)
#define FABRIC_IN_FLIGHT_MAX 16
#define FABRIC_LOOK 100
#define FABRIC_RETRY MILLISECONDS(50)
#define LONG_MESSAGE 9000

enum happening_kind {
	TIMER,
	DEFERRED,
	DIAL_ARRIVES,
	CONN_READY,
	CONN_FRAME,
	CONN_WRITABLE,
	CONN_CLOSED,
	FABRIC_OPENED,
	FABRIC_FRAME,
	FABRIC_SENT,
	FABRIC_ERROR,
};

struct happening {
	STAILQ_ENTRY(happening) entry;
	usec_t when;
	uint64_t order;
	enum happening_kind kind;
	struct host *host;
	struct end *end;
	struct blob *frame;
	/* An errno value, a host's index, or the number of a timer. */
	uint64_t value;
};

STAILQ_HEAD(happenings, happening);

/* One end of a connection. */
struct end {
	struct conn conn;
	SLIST_ENTRY(end) entry;
	struct host *host;
	struct end *other;
	bool is_closed, is_broken, is_pushed_back;
	/* Frames that the socket has yet to take: normal, and urgent. */
	struct happenings queues[2];
	size_t backlog, buffered;
	usec_t last_arrival;
};

struct host {
	struct link_host public;
	struct link_net *net;
	uint32_t index;
	const char *provider;
	bool is_stopped, has_refused;
	struct happenings held;
	SLIST_HEAD(, end) ends;
	uint64_t timer;
	size_t backlog;
	unsigned fabric_in_flight;
	usec_t fabric_active_at;
};

struct link_net {
	struct link_net_config config;
	usec_t now;
	uint64_t order;
	/* The head is the last. */
	struct host *hosts;
	struct happening **heap;
	size_t count, capacity;
};

const uint8_t link_net_key[LINK_KEY_BYTES] = { 0x6b, 0x65, 0x79 };

static bool is_before(const struct happening *a, const struct happening *b)
{
	return a->when != b->when ? a->when < b->when : a->order < b->order;
}

static void heap_push(struct link_net *net, struct happening *happening)
{
	size_t at = net->count++;

	if (net->count > net->capacity) {
		net->capacity = 2 * net->count;
		net->heap = mem_resize(net->heap, net->capacity,
				       sizeof(*net->heap));
	}
	for (; at && is_before(happening, net->heap[(at - 1) / 2]);
	     at = (at - 1) / 2)
		net->heap[at] = net->heap[(at - 1) / 2];
	net->heap[at] = happening;
}

static struct happening *heap_pop(struct link_net *net)
{
	struct happening **heap = net->heap;
	struct happening *first = heap[0], *last = heap[--net->count];
	size_t at = 0;

	for (size_t child = 1; child < net->count; child = 2 * at + 1) {
		if (child + 1 < net->count &&
		    is_before(heap[child + 1], heap[child]))
			child++;
		if (!is_before(heap[child], last))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = last;
	return first;
}

static void happening_destroy(struct happening *happening)
{
	blob_unref(happening->frame);
	free(happening);
}

static void drop_all(struct happenings *list)
{
	struct happening *happening;

	while ((happening = STAILQ_FIRST(list))) {
		STAILQ_REMOVE_HEAD(list, entry);
		happening_destroy(happening);
	}
}

static struct happening *post(struct host *host, usec_t delay,
			      enum happening_kind kind, struct end *end)
{
	struct happening *happening = mem_new(struct happening);

	*happening = (struct happening){ .when = host->net->now + delay,
					 .order = host->net->order++,
					 .kind = kind,
					 .host = host,
					 .end = end };
	heap_push(host->net, happening);
	return happening;
}

static usec_t random_up_to(struct link_net *net, usec_t limit)
{
	return unit_random(&net->config.seed, limit + 1);
}

static usec_t tcp_delay(struct link_net *net)
{
	return random_up_to(net, net->config.tcp_delay);
}

/* Behind all that `from` has sent. */
static struct happening *post_in_order(struct end *from,
				       enum happening_kind kind)
{
	struct link_net *net = from->host->net;
	usec_t arrival = net->now + tcp_delay(net);

	from->last_arrival = MAX(from->last_arrival, arrival);
	return post(from->other->host, from->last_arrival - net->now, kind,
		    from->other);
}

static struct host *host_of(struct link_net *net, uint32_t id)
{
	return &net->hosts[MIN(id, net->config.node_count)];
}

static uint32_t id_of(const struct host *host)
{
	return host->index < host->net->config.node_count ? host->index :
							    LINK_HEAD;
}

static void note_sent(struct host *host, struct blob *frame)
{
	const struct link_net_config *config = &host->net->config;

	host->public.frames_sent++;
	if (config->tap)
		config->tap(config->tap_arg, id_of(host), frame);
}

static usec_t io_now(void *arg)
{
	return ((struct host *) arg)->net->now;
}

static void io_set_timer(void *arg, usec_t when)
{
	struct host *host = arg;

	post(host, MAX(when, host->net->now) - host->net->now, TIMER, NULL)
		->value = ++host->timer;
}

static void io_defer(void *arg)
{
	post(arg, 0, DEFERRED, NULL);
}

static struct end *end_create(struct host *host)
{
	struct end *end = mem_new(struct end);

	end->host = host;
	STAILQ_INIT(&end->queues[0]);
	STAILQ_INIT(&end->queues[1]);
	SLIST_INSERT_HEAD(&host->ends, end, entry);
	host->public.open_conns++;
	return end;
}

static struct conn *io_dial(void *arg, const struct sockaddr_storage *address,
			    bool is_head)
{
	struct host *host = arg;
	struct end *end = end_create(host);

	post(host, tcp_delay(host->net), DIAL_ARRIVES, end)->value =
		((const struct sockaddr_in *) address)->sin_addr.s_addr;
	return &end->conn;
}

static void dial_arrives(struct end *end, struct host *target)
{
	struct host *host = end->host;
	usec_t delay = tcp_delay(host->net);

	if (target->public.firewall == FIREWALL_DROPS) {
		post(host, DIAL_LIMIT, CONN_CLOSED, end)->value = ETIMEDOUT;
	} else if (target->public.firewall || !target->public.mesh) {
		post(host, delay, CONN_CLOSED, end)->value = ECONNREFUSED;
	} else {
		end->other = end_create(target);
		end->other->other = end;
		end->other->last_arrival = host->net->now + delay;
		post(host, delay, CONN_READY, end);
	}
}

static void io_queue(struct conn *conn, const struct engine_message *message)
{
	struct happening *queued = mem_new(struct happening);
	struct end *end = (struct end *) conn;
	struct host *host = ((struct end *) conn)->host;
	struct writer out = { 0 };

	put_raw(&out, message->header, FRAME_HEADER_BYTES);
	for (size_t i = 0; i < message->span_count; i++)
		put_raw(&out, message->spans[i].data, message->spans[i].len);
	queued->frame = blob_from_writer(&out);
	STAILQ_INSERT_TAIL(&end->queues[message->urgent], queued, entry);
	end->backlog += queued->frame->len;
	host->backlog += queued->frame->len;
	host->public.peak_backlog =
		MAX(host->public.peak_backlog, host->backlog);
	note_sent(host, queued->frame);
}

static void io_flush(struct conn *conn)
{
	struct end *end = (struct end *) conn;

	if (end->backlog && end->buffered < SOCKET_BUFFER)
		end->host->public.writes++;
	while (end->backlog && end->buffered < SOCKET_BUFFER) {
		struct happenings *queue =
			&end->queues[!STAILQ_EMPTY(&end->queues[1])];
		struct happening *queued = STAILQ_FIRST(queue);

		STAILQ_REMOVE_HEAD(queue, entry);
		end->backlog -= queued->frame->len;
		end->host->backlog -= queued->frame->len;
		end->buffered += queued->frame->len;
		post_in_order(end, CONN_FRAME)->frame = queued->frame;
		free(queued);
	}
	end->is_pushed_back |= end->backlog > 0;
}

static size_t io_backlog(void *arg, const struct conn *conn)
{
	return conn ? ((const struct end *) conn)->backlog :
		      ((struct host *) arg)->backlog;
}

static void io_close(struct conn *conn)
{
	struct end *end = (struct end *) conn;

	if (end->is_closed)
		ck_abort_msg("a connection was closed twice");
	end->is_closed = true;
	end->host->public.open_conns--;
	end->host->backlog -= end->backlog;
	end->backlog = 0;
	drop_all(&end->queues[0]);
	drop_all(&end->queues[1]);
	if (end->other)
		post_in_order(end, CONN_CLOSED);
}

static int io_fabric_add_peer(void *arg, const void *name, size_t len,
			      fabric_addr_t *peer)
{
	uint32_t index;

	memcpy(&index, name, sizeof(index));
	*peer = index;
	return 0;
}

static void fabric_carry(struct host *from, struct host *to, struct blob *frame)
{
	struct link_net *net = from->net;
	enum fabric_fault fault = from->public.fabric_fault;
	usec_t delay = random_up_to(net, net->config.fabric_delay);

	from->fabric_in_flight++;
	post(from, delay, FABRIC_SENT, NULL)->value = 1;
	if (fault == FABRIC_FAULT_REPORTS || !to->public.mesh)
		post(from, delay, FABRIC_ERROR, NULL)->value = to->index;
	else if (!fault || (fault == FABRIC_FAULT_LOSES_LONG &&
			    frame->len < LONG_MESSAGE))
		post(to, delay, FABRIC_FRAME, NULL)->frame = blob_ref(frame);
}

static void io_fabric_wake(void *arg)
{
	struct host *host = arg;

	host->fabric_active_at = host->net->now;
}

static int io_fabric_send(void *arg, fabric_addr_t peer,
			  const struct iovec *parts, size_t count)
{
	struct host *host = arg;
	struct link_net *net = host->net;
	struct writer out = { 0 };
	struct blob *frame;

	if (host->public.fabric_fault == FABRIC_FAULT_JAMS ||
	    host->fabric_in_flight >= FABRIC_IN_FLIGHT_MAX) {
		if (!host->has_refused)
			post(host, FABRIC_RETRY, FABRIC_SENT, NULL);
		host->has_refused = true;
		return -EAGAIN;
	}
	for (size_t i = 0; i < count; i++)
		put_raw(&out, parts[i].iov_base, parts[i].iov_len);
	frame = blob_from_writer(&out);
	note_sent(host, frame);
	io_fabric_wake(host);
	fabric_carry(host, &net->hosts[peer], frame);
	if (random_up_to(net, 99) < net->config.duplicate_percent)
		fabric_carry(host, &net->hosts[peer], frame);
	blob_unref(frame);
	return 0;
}

static void read_frame(struct end *end, struct blob *frame)
{
	struct mesh *mesh = end->host->public.mesh;
	ssize_t len = mesh_conn_measure(&end->conn, frame->data);
	struct blob *payload;

	if (len < 0) {
		mesh_conn_closed(mesh, &end->conn, (int) -len);
		return;
	}
	payload = len ? blob_slice(frame, FRAME_HEADER_BYTES, (size_t) len) :
			NULL;
	end->host->public.frames_received++;
	mesh_conn_receive(mesh, &end->conn, frame->data, payload);
	blob_unref(payload);
}

static void happen_to_conn(const struct happening *happening)
{
	struct end *end = happening->end;
	struct mesh *mesh = end->host->public.mesh;

	if (happening->kind == DIAL_ARRIVES) {
		dial_arrives(end, &end->host->net->hosts[happening->value]);
	} else if (happening->kind == CONN_READY) {
		mesh_conn_ready(mesh, &end->conn);
	} else if (happening->kind == CONN_CLOSED) {
		mesh_conn_closed(mesh, &end->conn, (int) happening->value);
	} else if (happening->kind == CONN_WRITABLE) {
		io_flush(&end->conn);
		if (end->is_pushed_back && !end->backlog) {
			end->is_pushed_back = false;
			mesh_conn_drained(mesh, &end->conn);
		}
	} else if (!end->is_broken) {
		end->other->buffered -= happening->frame->len;
		if (end->other->is_pushed_back)
			post(end->other->host, 0, CONN_WRITABLE, end->other);
		read_frame(end, happening->frame);
	}
}

/* Whether it has polled since `arrival`, at the real pace of an idle agent. */
static bool has_polled(const struct host *host, usec_t arrival)
{
	struct pace pace = { .polled = true };

	while (host->fabric_active_at + pace.quiet < arrival)
		pace.quiet += pace_next_poll(&pace);
	return host->fabric_active_at + pace.quiet <= host->net->now;
}

static void receive_once_polled(struct host *host,
				const struct happening *frame)
{
	usec_t arrival = frame->value ? frame->value : host->net->now;

	if (host->public.is_polled && !has_polled(host, arrival)) {
		struct happening *again =
			post(host, FABRIC_LOOK, FABRIC_FRAME, NULL);

		again->frame = blob_ref(frame->frame);
		again->value = arrival;
		return;
	}
	io_fabric_wake(host);
	host->public.frames_received++;
	mesh_fabric_receive(host->public.mesh, frame->frame->data,
			    frame->frame->len);
}

static void happen_to_host(const struct happening *happening)
{
	struct host *host = happening->host;
	struct mesh *mesh = host->public.mesh;

	if (happening->kind == DEFERRED) {
		mesh_settle(mesh);
	} else if (happening->kind == TIMER) {
		if (happening->value == host->timer)
			mesh_expire(mesh);
	} else if (happening->kind == FABRIC_OPENED) {
		mesh_fabric_opened(mesh, host->provider, &host->index,
				   sizeof(host->index), host->public.is_polled);
	} else if (happening->kind == FABRIC_FRAME) {
		receive_once_polled(host, happening);
	} else if (happening->kind == FABRIC_ERROR) {
		mesh_fabric_peer_failed(mesh, happening->value, "unreachable");
	} else {
		host->fabric_in_flight -= happening->value;
		if (host->has_refused) {
			host->has_refused = false;
			mesh_fabric_writable(mesh);
		}
	}
}

bool link_net_step(struct link_net *net)
{
	struct happening *happening;
	struct host *host;

	if (!net->count)
		return false;
	happening = heap_pop(net);
	host = happening->host;
	net->now = MAX(net->now, happening->when);
	if (host->is_stopped) {
		STAILQ_INSERT_TAIL(&host->held, happening, entry);
		return true;
	}
	if (happening->end && !happening->end->is_closed)
		happen_to_conn(happening);
	else if (!happening->end && host->public.mesh)
		happen_to_host(happening);
	happening_destroy(happening);
	return true;
}

void link_net_run_for(struct link_net *net, usec_t span)
{
	usec_t end = net->now + span;

	while (net->count && net->heap[0]->when <= end)
		link_net_step(net);
	net->now = end;
}

void link_net_set_delays(struct link_net *net, usec_t tcp, usec_t fabric)
{
	net->config.tcp_delay = tcp;
	net->config.fabric_delay = fabric;
}

usec_t link_net_now(const struct link_net *net)
{
	return net->now;
}

struct link_net *link_net_create(const struct link_net_config *config)
{
	struct link_net *net = mem_new(struct link_net);

	net->config = *config;
	net->now = SECONDS(1);
	net->hosts = mem_alloc(config->node_count + 1, sizeof(struct host));
	for (uint32_t i = 0; i <= config->node_count; i++) {
		net->hosts[i].net = net;
		net->hosts[i].index = i;
		STAILQ_INIT(&net->hosts[i].held);
	}
	return net;
}

void link_net_destroy(struct link_net *net)
{
	for (uint32_t i = 0; i <= net->config.node_count; i++)
		link_net_kill(net, i);
	for (uint32_t i = 0; i <= net->config.node_count; i++) {
		struct end *end;

		while ((end = SLIST_FIRST(&net->hosts[i].ends))) {
			SLIST_REMOVE_HEAD(&net->hosts[i].ends, entry);
			free(end);
		}
	}
	for (size_t i = 0; i < net->count; i++)
		happening_destroy(net->heap[i]);
	free(net->heap);
	free(net->hosts);
	free(net);
}

struct link_host *link_net_host(struct link_net *net, uint32_t id)
{
	return &host_of(net, id)->public;
}

static void set_address(struct sockaddr_storage *address, uint32_t index)
{
	struct sockaddr_in v4 = { .sin_family = AF_INET,
				  .sin_addr = { index } };

	memcpy(address, &v4, sizeof(v4));
}

struct mesh *link_net_start(struct link_net *net, uint32_t id,
			    const struct link_start *start)
{
	static const struct mesh_io io = {
		.now = io_now,
		.set_timer = io_set_timer,
		.defer = io_defer,
		.dial = io_dial,
		.queue = io_queue,
		.flush = io_flush,
		.backlog = io_backlog,
		.close = io_close,
		.fabric_add_peer = io_fabric_add_peer,
		.fabric_send = io_fabric_send,
		.fabric_wake = io_fabric_wake,
	};
	struct host *host = host_of(net, id);
	struct mesh_config config = { .self = id,
				      .node_count = net->config.node_count,
				      .transport = start->transport,
				      .expects_fabric = start->provider };

	memcpy(config.key, link_net_key, sizeof(config.key));
	set_address(&config.head, net->config.node_count);
	if (start->transport != TRANSPORT_RELAY)
		set_address(&config.address, host->index);
	host->provider = start->provider;
	if (start->provider)
		post(host, start->fabric_opens_after, FABRIC_OPENED, NULL);
	host->public.mesh =
		mesh_create(&config, &io, host, start->ops, start->arg);
	return host->public.mesh;
}

void link_net_stop(struct link_net *net, uint32_t id, bool stopped)
{
	struct host *host = host_of(net, id);
	struct happening *happening;

	host->is_stopped = stopped;
	while (!stopped && (happening = STAILQ_FIRST(&host->held))) {
		STAILQ_REMOVE_HEAD(&host->held, entry);
		heap_push(net, happening);
	}
}

void link_net_kill(struct link_net *net, uint32_t id)
{
	struct host *host = host_of(net, id);
	struct end *end;

	mesh_destroy(host->public.mesh);
	host->public.mesh = NULL;
	link_net_stop(net, id, false);
	SLIST_FOREACH(end, &host->ends, entry)
	if (!end->is_closed)
		io_close(&end->conn);
}

static void break_end(struct end *end)
{
	end->is_broken = true;
	post(end->host, 10 * tcp_delay(end->host->net), CONN_CLOSED, end)
		->value = ECONNRESET;
}

void link_net_reset_conns(struct link_net *net, uint32_t id)
{
	struct end *end;

	SLIST_FOREACH(end, &host_of(net, id)->ends, entry)
	{
		if (!end->other || id_of(end->other->host) == LINK_HEAD ||
		    end->is_closed)
			continue;
		break_end(end);
		break_end(end->other);
	}
}

bool link_net_intrude(struct link_net *net, uint32_t id,
		      struct blob *const *frames, size_t count)
{
	struct end *end = end_create(host_of(net, id));

	for (size_t i = 0; i < count && !end->is_closed; i++)
		read_frame(end, frames[i]);
	return !end->is_closed;
}
