/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/sockets.h"

#include <errno.h>
#include <unistd.h>

#include "io/tcp.h"
#include "util/timer.h"

/* Long enough for a lost SYN to be sent again. Then the head relays. */
#define NODE_DIAL_LIMIT MILLISECONDS(1500)
#define HEAD_DIAL_LIMIT SECONDS(25)
#define NODE_SILENCE_LIMIT MILLISECONDS(2500)
#define STRANGER_LIMIT SECONDS(5)
/* While there are strangers, or data that the kernel has yet to deliver. */
#define AUDIT_PERIOD SECONDS(1)
#define ACCEPT_PAUSE MILLISECONDS(250)
/* Each is read before the next turn, so a real peer is never crowded out. */
#define ACCEPTS_PER_TURN (SOCKETS_STRANGERS_MAX / 4)

TAILQ_HEAD(stream_list, stream);

struct stream {
	struct conn conn;
	struct sockets *sockets;
	TAILQ_ENTRY(stream) entry;
	struct stream_list *list;
	struct engine *engine;
	/* -errno if the dial failed at once. */
	int fd;
	/* While it is set, the socket is not the engine's yet. */
	struct event *dial;
	/* It joins a node and the head, so its loss is an end. */
	bool is_vital;
	usec_t accepted_at;
};

struct sockets {
	struct event_base *base;
	struct mesh *mesh;
	usec_t silence_limit;
	bool is_head, outlasts;
	int listener;
	link_divert_f *divert;
	void *divert_arg;
	struct event *acceptable, *sweep;
	struct timer *resume, *audit;
	/* Each stream is in one of these. */
	struct stream_list strangers, idle, sending, closed;
	size_t stranger_count;
	size_t backlog;
};

static struct stream *stream_of(const struct conn *conn)
{
	return (struct stream *) conn;
}

static void stream_move(struct stream *stream, struct stream_list *list)
{
	struct sockets *sockets = stream->sockets;

	if (stream->list == &sockets->strangers)
		sockets->stranger_count--;
	if (list == &sockets->strangers)
		sockets->stranger_count++;
	if (stream->list)
		TAILQ_REMOVE(stream->list, stream, entry);
	TAILQ_INSERT_TAIL(list, stream, entry);
	stream->list = list;

	if (list == &sockets->strangers || list == &sockets->sending)
		timer_start(sockets->audit, AUDIT_PERIOD);
}

static ssize_t on_measure(void *arg, const uint8_t *header)
{
	const struct stream *stream = arg;

	return mesh_conn_measure(&stream->conn, header);
}

static void on_receive(void *arg, const uint8_t *header, struct blob *payload)
{
	struct stream *stream = arg;
	struct sockets *sockets = stream->sockets;

	/* Its first frame is a hello, or else the mesh closes it. */
	if (stream->list == &sockets->strangers) {
		stream_move(stream, &sockets->idle);
		if (stream->is_vital)
			tcp_keep_alive(stream->fd, sockets->silence_limit,
				       sockets->outlasts);
	}
	mesh_conn_receive(sockets->mesh, &stream->conn, header, payload);
}

static void on_sent(void *arg, void *cookie, size_t len, int error)
{
	struct stream *stream = arg;

	stream->sockets->backlog -= len;
}

static void on_drained(void *arg)
{
	struct stream *stream = arg;

	mesh_conn_drained(stream->sockets->mesh, &stream->conn);
}

static void on_closed(void *arg, int error)
{
	struct stream *stream = arg;

	mesh_conn_closed(stream->sockets->mesh, &stream->conn, error);
}

static struct stream *stream_create(struct sockets *sockets, int fd,
				    bool is_vital)
{
	static const struct engine_ops ops = { on_measure, on_receive, on_sent,
					       on_drained, on_closed };
	struct stream *stream = mem_new(struct stream);

	stream->sockets = sockets;
	stream->fd = fd;
	stream->is_vital = is_vital;
	stream->engine =
		engine_create(sockets->base, FRAME_HEADER_BYTES, &ops, stream);
	return stream;
}

static void stream_shut(struct stream *stream)
{
	if (stream->dial) {
		event_free(stream->dial);
		stream->dial = NULL;
		if (stream->fd >= 0)
			close(stream->fd);
	}
	engine_finalise(stream->engine);
}

static void destroy_streams(struct stream_list *list)
{
	struct stream *stream, *next;

	TAILQ_FOREACH_SAFE (stream, list, entry, next) {
		stream_shut(stream);
		engine_destroy(stream->engine);
		free(stream);
	}
	TAILQ_INIT(list);
}

/* Its engine may be calling us, so it is freed later. */
void sockets_close(struct conn *conn)
{
	struct stream *stream = stream_of(conn);

	stream_shut(stream);
	stream_move(stream, &stream->sockets->closed);
	event_active(stream->sockets->sweep, 0, 0);
}

static void on_sweep(evutil_socket_t fd, short what, void *arg)
{
	struct sockets *sockets = arg;

	destroy_streams(&sockets->closed);
}

static void on_dialled(evutil_socket_t fd, short what, void *arg)
{
	struct stream *stream = arg;
	struct sockets *sockets = stream->sockets;
	int rc = stream->fd;

	if (rc >= 0)
		rc = what & EV_WRITE ? tcp_connect_result(fd) : -ETIMEDOUT;
	if (rc) {
		on_closed(stream, -rc);
		return;
	}
	event_free(stream->dial);
	stream->dial = NULL;
	if (stream->is_vital)
		tcp_keep_alive(fd, sockets->silence_limit, sockets->outlasts);
	engine_attach(stream->engine, fd);
	mesh_conn_ready(sockets->mesh, &stream->conn);
}

struct conn *sockets_dial(struct sockets *sockets,
			  const struct sockaddr_storage *address, bool is_head)
{
	struct timeval limit = clock_timeval(
		is_head ? MIN(sockets->silence_limit, HEAD_DIAL_LIMIT) :
			  NODE_DIAL_LIMIT);
	int fd = tcp_connect(address);
	struct stream *stream = stream_create(sockets, fd, is_head);

	stream_move(stream, &sockets->idle);
	stream->dial =
		mem_check(event_new(sockets->base, MAX(fd, -1),
				    fd < 0 ? 0 : EV_WRITE, on_dialled, stream));
	if (fd < 0)
		event_active(stream->dial, 0, 0);
	else if (event_add(stream->dial, &limit))
		mem_exhausted();
	return &stream->conn;
}

void sockets_queue(struct conn *conn, const struct engine_message *frame)
{
	struct stream *stream = stream_of(conn);
	struct sockets *sockets = stream->sockets;

	sockets->backlog += FRAME_HEADER_BYTES;
	for (size_t i = 0; i < frame->span_count; i++)
		sockets->backlog += frame->spans[i].len;
	engine_queue(stream->engine, frame);
	if (stream->list == &sockets->idle)
		stream_move(stream, &sockets->sending);
}

void sockets_flush(struct conn *conn)
{
	engine_flush(stream_of(conn)->engine);
}

size_t sockets_backlog(const struct sockets *sockets, const struct conn *conn)
{
	return conn ? engine_backlog(stream_of(conn)->engine) :
		      sockets->backlog;
}

enum tcp_health sockets_health(const struct conn *conn, usec_t limit)
{
	return tcp_check(stream_of(conn)->fd, limit);
}

/* Streams that we have written to, until the other machine has it all. */
static void audit_sending(struct sockets *sockets)
{
	struct stream_list silent = TAILQ_HEAD_INITIALIZER(silent);
	usec_t vital_limit = sockets->is_head && sockets->outlasts ?
				     tcp_outlast(sockets->silence_limit) :
				     sockets->silence_limit;
	struct stream *stream, *next;

	TAILQ_FOREACH_SAFE (stream, &sockets->sending, entry, next) {
		enum tcp_health health = tcp_check(
			stream->fd,
			stream->is_vital ? vital_limit : NODE_SILENCE_LIMIT);

		if (health == TCP_HEALTH_SILENT)
			stream_move(stream, &silent);
		else if (health == TCP_HEALTH_IDLE &&
			 !engine_backlog(stream->engine))
			stream_move(stream, &sockets->idle);
	}
	/* Closing one may close others, each of which leaves this list. */
	while ((stream = TAILQ_FIRST(&silent))) {
		tcp_fall_silent(stream->fd);
		on_closed(stream, ETIMEDOUT);
	}
}

static void on_audit(void *arg)
{
	struct sockets *sockets = arg;
	usec_t now = clock_now();
	struct stream *stream;

	while ((stream = TAILQ_FIRST(&sockets->strangers)) &&
	       now - stream->accepted_at >= STRANGER_LIMIT)
		sockets_close(&stream->conn);
	audit_sending(sockets);
	if (sockets->stranger_count || !TAILQ_EMPTY(&sockets->sending))
		timer_start(sockets->audit, AUDIT_PERIOD);
}

static void drop_oldest_stranger(struct sockets *sockets)
{
	sockets_close(&TAILQ_FIRST(&sockets->strangers)->conn);
}

static void admit_stranger(struct sockets *sockets, int fd)
{
	struct stream *stream = stream_create(sockets, fd, sockets->is_head);

	if (sockets->stranger_count == SOCKETS_STRANGERS_MAX)
		drop_oldest_stranger(sockets);
	stream->accepted_at = clock_now();
	stream_move(stream, &sockets->strangers);
	engine_attach(stream->engine, fd);
	engine_expect(stream->engine);
}

/* The listener stays readable, so it must rest until there may be room. */
static void pause_accepting(struct sockets *sockets, int error)
{
	event_del(sockets->acceptable);
	timer_start(sockets->resume, ACCEPT_PAUSE);
	mesh_accept_failed(sockets->mesh, error);
}

static void on_resume(void *arg)
{
	struct sockets *sockets = arg;

	if (event_add(sockets->acceptable, NULL))
		mem_exhausted();
}

/* Whether the error belongs to one connection, which is now gone. */
static bool is_passing(int error)
{
	return error == EAGAIN || error == EINTR || error == ECONNABORTED ||
	       error == EPROTO || error == EPERM || error == ENETDOWN ||
	       error == ENETUNREACH || error == EHOSTDOWN ||
	       error == EHOSTUNREACH;
}

static void on_acceptable(evutil_socket_t listener, short what, void *arg)
{
	struct sockets *sockets = arg;

	for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
		int fd = tcp_accept(listener);

		if (fd >= 0) {
			if (!sockets->divert ||
			    !sockets->divert(sockets->divert_arg, fd))
				admit_stranger(sockets, fd);
			continue;
		}
		/* Past the first, we do not know that anyone is waiting. */
		if (i || is_passing(-fd))
			return;
		if (sockets->stranger_count)
			drop_oldest_stranger(sockets);
		else
			pause_accepting(sockets, -fd);
		return;
	}
}

struct sockets *sockets_create(struct event_base *base, usec_t silence_limit,
			       bool is_head, bool outlasts)
{
	struct sockets *sockets = mem_new(struct sockets);

	sockets->base = base;
	sockets->silence_limit = silence_limit;
	sockets->is_head = is_head;
	sockets->outlasts = outlasts;
	sockets->listener = -1;
	sockets->resume = timer_new(base, on_resume, sockets);
	sockets->audit = timer_new(base, on_audit, sockets);
	sockets->sweep = mem_check(evtimer_new(base, on_sweep, sockets));
	TAILQ_INIT(&sockets->strangers);
	TAILQ_INIT(&sockets->idle);
	TAILQ_INIT(&sockets->sending);
	TAILQ_INIT(&sockets->closed);
	return sockets;
}

void sockets_serve(struct sockets *sockets, struct mesh *mesh, int listener)
{
	sockets->mesh = mesh;
	sockets->listener = listener;
	if (listener < 0)
		return;
	tcp_defer_accept(listener, STRANGER_LIMIT);
	sockets->acceptable = mem_check(event_new(sockets->base, listener,
						  EV_READ | EV_PERSIST,
						  on_acceptable, sockets));
	on_resume(sockets);
}

void sockets_divert(struct sockets *sockets, link_divert_f *divert, void *arg)
{
	sockets->divert = divert;
	sockets->divert_arg = arg;
}

void sockets_destroy(struct sockets *sockets)
{
	if (sockets->acceptable) {
		event_free(sockets->acceptable);
		close(sockets->listener);
	}
	destroy_streams(&sockets->strangers);
	destroy_streams(&sockets->idle);
	destroy_streams(&sockets->sending);
	destroy_streams(&sockets->closed);
	timer_free(sockets->resume);
	timer_free(sockets->audit);
	event_free(sockets->sweep);
	free(sockets);
}
