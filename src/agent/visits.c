/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/visits.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/tcp.h"
#include "proto/knock.h"
#include "util/descriptor.h"
#include "util/log.h"
#include "util/timer.h"
#include "util/watch.h"

#define VISITS_MAX 8
#define KNOCK_INTERVAL MILLISECONDS(20)
#define VISIT_WAIT SECONDS(30)

enum stage {
	STAGE_KNOCKING,
	/* The visitor answers only one of the nodes that call back. */
	STAGE_CALLING,
	STAGE_FETCHING,
	STAGE_SENDING,
	STAGE_SENDING_LAST,
};

struct visit {
	struct visits *visits;
	enum stage stage;
	/* From slurmd, and then to the visitor; NULL if this place is free. */
	struct bufferevent *line;
	struct timer *deadline;
	struct msg_look look;
};

struct visits {
	struct node *node;
	struct event *listener;
	struct timer *pause;
	struct visit all[VISITS_MAX];
	uint32_t last_number;
};

static void end(void *arg)
{
	struct visit *visit = arg;

	bufferevent_free(visit->line);
	timer_free(visit->deadline);
	*visit = (struct visit){ 0 };
}

static void fetch(struct visit *visit)
{
	visit->stage = STAGE_FETCHING;
	rpc_tell(visit->visits->node->rpc, NODE_HEAD, CALL_LOOK, &visit->look);
}

static void on_input(struct bufferevent *line, void *arg)
{
	struct visit *visit = arg;

	if (visit->stage == STAGE_CALLING && visit->visits->node->headless)
		end(visit);
	else if (visit->stage == STAGE_CALLING)
		fetch(visit);
}

static void on_sent(struct bufferevent *line, void *arg)
{
	struct visit *visit = arg;

	if (visit->stage == STAGE_SENDING)
		fetch(visit);
	else if (visit->stage == STAGE_SENDING_LAST)
		end(visit);
}

static void on_end(struct bufferevent *line, short events, void *arg);

static void take_line(struct visit *visit, int fd)
{
	if (visit->line)
		bufferevent_free(visit->line);
	visit->line = mem_check(bufferevent_socket_new(
		visit->visits->node->base, fd, BEV_OPT_CLOSE_ON_FREE));
	bufferevent_setcb(visit->line, on_input, on_sent, on_end, visit);
	bufferevent_setwatermark(visit->line, EV_READ, 0, KNOCK_BYTES_MAX);
	bufferevent_enable(visit->line, EV_READ);
}

static bool may_look(const struct node *node, uid_t uid)
{
	return !uid || uid == node->step->uid;
}

static void on_end(struct bufferevent *line, short events, void *arg)
{
	struct evbuffer *input = bufferevent_get_input(line);
	struct visit *visit = arg;
	struct knock knock;
	uint32_t uid;
	int fd;

	if (visit->stage != STAGE_KNOCKING ||
	    !knock_read(reader_of(evbuffer_pullup(input, -1),
				  evbuffer_get_length(input)),
			&uid, &knock) ||
	    !may_look(visit->visits->node, uid) ||
	    (fd = tcp_connect(&knock.address)) < 0) {
		end(visit);
		return;
	}
	visit->stage = STAGE_CALLING;
	visit->look.with_stacks = knock.with_stacks;
	take_line(visit, fd);
	bufferevent_write(visit->line, knock.token, sizeof(knock.token));
}

/* A free place, or else that of the oldest, who may have gone unheard. */
static struct visit *find_place(struct visits *visits)
{
	struct visit *oldest = visits->all;

	for (struct visit *visit = visits->all;
	     visit < visits->all + VISITS_MAX; visit++)
		if (visit->look.visit < oldest->look.visit)
			oldest = visit;
	if (oldest->line)
		end(oldest);
	return oldest;
}

static void on_knock(evutil_socket_t listener, short events, void *arg)
{
	struct visits *visits = arg;
	int fd = socket_accept(listener);
	socklen_t len = sizeof(struct ucred);
	struct visit *visit;
	struct ucred peer;

	event_del(visits->listener);
	timer_start(visits->pause, KNOCK_INTERVAL);
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &len) ||
	    !may_look(visits->node, peer.uid)) {
		fd_close(&fd);
		return;
	}
	visit = find_place(visits);
	*visit = (struct visit){
		visits, .deadline = timer_new(visits->node->base, end, visit),
		.look.visit = ++visits->last_number
	};
	timer_start(visit->deadline, VISIT_WAIT);
	take_line(visit, fd);
}

static void resume(void *arg)
{
	event_add(((struct visits *) arg)->listener, NULL);
}

static void on_page(void *arg, const struct envelope *call)
{
	const struct msg_page *page = call->message;
	struct visits *visits = arg;

	for (struct visit *visit = visits->all;
	     visit < visits->all + VISITS_MAX; visit++) {
		if (visit->stage != STAGE_FETCHING ||
		    visit->look.visit != page->visit)
			continue;
		visit->stage =
			page->is_last ? STAGE_SENDING_LAST : STAGE_SENDING;
		visit->look.serial = page->serial;
		visit->look.offset += (uint32_t) page->data_len;
		if (!page->data_len ||
		    bufferevent_write(visit->line, page->data, page->data_len))
			end(visit);
	}
}

struct visits *visits_create(struct node *node, int listener)
{
	struct visits *visits;

	if (listener < 0) {
		log_debug("there is no socket for `pmix-fab status`");
		return NULL;
	}
	visits = mem_new(struct visits);
	visits->node = node;
	visits->listener = watch_open(node->base, listener, on_knock, visits);
	visits->pause = timer_new(node->base, resume, visits);
	rpc_serve(node->rpc, CALL_PAGE, on_page, visits);
	return visits;
}
