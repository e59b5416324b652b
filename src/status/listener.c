/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/listener.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/tcp.h"
#include "proto/status_request.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/timer.h"
#include "util/watch.h"

#define QUERIES_MAX 8
#define STATUS_REQUEST_INTERVAL MILLISECONDS(20)
#define QUERY_WAIT SECONDS(30)

enum stage {
	STAGE_REQUESTING,
	/* The asker answers only one of the nodes that call back. */
	STAGE_CALLING,
	STAGE_FETCHING,
	STAGE_SENDING,
	STAGE_SENDING_LAST,
};

struct query {
	struct status_listener *status_listener;
	enum stage stage;
	/* From slurmd, and then to the asker; NULL if this place is free. */
	struct bufferevent *line;
	struct timer *deadline;
	struct msg_get_status look;
};

struct status_listener {
	struct node *node;
	struct event *listener;
	struct timer *pause;
	struct query all[QUERIES_MAX];
	uint32_t last_number;
};

static void end(void *arg)
{
	struct query *query = arg;

	bufferevent_free(query->line);
	timer_free(query->deadline);
	*query = (struct query){ 0 };
}

static void fetch(struct query *query)
{
	query->stage = STAGE_FETCHING;
	rpc_tell(query->status_listener->node->rpc, NODE_HEAD, CALL_GET_STATUS,
		 &query->look);
}

static void on_input(struct bufferevent *line, void *arg)
{
	struct query *query = arg;

	if (query->stage == STAGE_CALLING &&
	    query->status_listener->node->headless)
		end(query);
	else if (query->stage == STAGE_CALLING)
		fetch(query);
}

static void on_sent(struct bufferevent *line, void *arg)
{
	struct query *query = arg;

	if (query->stage == STAGE_SENDING)
		fetch(query);
	else if (query->stage == STAGE_SENDING_LAST)
		end(query);
}

static void on_end(struct bufferevent *line, short events, void *arg);

static void take_line(struct query *query, int fd)
{
	if (query->line)
		bufferevent_free(query->line);
	query->line = mem_check(bufferevent_socket_new(
		query->status_listener->node->base, fd, BEV_OPT_CLOSE_ON_FREE));
	bufferevent_setcb(query->line, on_input, on_sent, on_end, query);
	bufferevent_setwatermark(query->line, EV_READ, 0,
				 STATUS_REQUEST_BYTES_MAX);
	bufferevent_enable(query->line, EV_READ);
}

static bool may_look(const struct node *node, uid_t uid)
{
	return !uid || uid == node->step->uid;
}

static void on_end(struct bufferevent *line, short events, void *arg)
{
	struct evbuffer *input = bufferevent_get_input(line);
	struct query *query = arg;
	struct status_request status_request;
	uint32_t uid;
	int fd;

	if (query->stage != STAGE_REQUESTING ||
	    !status_request_read(reader_of(evbuffer_pullup(input, -1),
					   evbuffer_get_length(input)),
				 &uid, &status_request) ||
	    !may_look(query->status_listener->node, uid) ||
	    (fd = tcp_connect(&status_request.address)) < 0) {
		end(query);
		return;
	}
	query->stage = STAGE_CALLING;
	query->look.with_stacks = status_request.with_stacks;
	take_line(query, fd);
	bufferevent_write(query->line, status_request.token,
			  sizeof(status_request.token));
}

/* A free place, or else that of the oldest, who may have gone unheard. */
static struct query *find_place(struct status_listener *status_listener)
{
	struct query *oldest = status_listener->all;

	for (struct query *query = status_listener->all;
	     query < status_listener->all + QUERIES_MAX; query++)
		if (query->look.query < oldest->look.query)
			oldest = query;
	if (oldest->line)
		end(oldest);
	return oldest;
}

static void on_status_request(evutil_socket_t listener, short events, void *arg)
{
	struct status_listener *status_listener = arg;
	int fd = socket_accept(listener);
	socklen_t len = sizeof(struct ucred);
	struct query *query;
	struct ucred peer;

	event_del(status_listener->listener);
	timer_start(status_listener->pause, STATUS_REQUEST_INTERVAL);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) ||
	    !may_look(status_listener->node, peer.uid)) {
		fd_close(&fd);
		return;
	}
	query = find_place(status_listener);
	*query = (struct query){
		status_listener,
		.deadline = timer_new(status_listener->node->base, end, query),
		.look.query = ++status_listener->last_number
	};
	timer_start(query->deadline, QUERY_WAIT);
	take_line(query, fd);
}

static void resume(void *arg)
{
	event_add(((struct status_listener *) arg)->listener, NULL);
}

static void on_page(void *arg, const struct envelope *call)
{
	const struct msg_page *page = call->message;
	struct status_listener *status_listener = arg;

	for (struct query *query = status_listener->all;
	     query < status_listener->all + QUERIES_MAX; query++) {
		if (query->stage != STAGE_FETCHING ||
		    query->look.query != page->query)
			continue;
		query->stage =
			page->is_last ? STAGE_SENDING_LAST : STAGE_SENDING;
		query->look.serial = page->serial;
		query->look.offset += (uint32_t) page->data_len;
		if (!page->data_len ||
		    bufferevent_write(query->line, page->data, page->data_len))
			end(query);
	}
}

struct status_listener *status_listener_create(struct node *node, int listener)
{
	struct status_listener *status_listener;

	if (listener < 0) {
		log_debug("there is no socket for `pmix-fab status`");
		return NULL;
	}
	status_listener = mem_new(struct status_listener);
	status_listener->node = node;
	status_listener->listener = watch_open(
		node->base, listener, on_status_request, status_listener);
	status_listener->pause = timer_new(node->base, resume, status_listener);
	rpc_serve(node->rpc, CALL_PAGE, on_page, status_listener);
	return status_listener;
}
