/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "session/session.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "conf/names.h"
#include "io/listen.h"
#include "session/hub.h"
#include "session/rendezvous.h"
#include "util/log.h"

/* Members pick their numbers at random, as nobody could hand them out. */
#define MEMBER_NUMBERS (UINT32_MAX - 1)
#define LEAVE_WAIT SECONDS(2)
#define CLOSE_RETRY_INTERVAL MILLISECONDS(200)

struct session {
	struct view *view;
	struct router *router;
	/* NULL unless we run it. */
	struct hub *hub;
	/* To the hub or, if we run it, to the other heads. May be NULL. */
	struct links *links;
	struct rendezvous *rendezvous;
	char hub_address[HUB_ADDRESS_BYTES];

	uint32_t member_count;
	bool hub_gone, leaving;
	struct timer *leave_timer;
};

static void deliver(void *arg, uint32_t peer, const struct envelope *envelope)
{
	struct session *session = arg;

	if (peer == HUB_LOCAL_PEER)
		router_post(session->router, envelope);
	else
		links_post(session->links, peer, envelope);
}

void session_post(struct session *session, const struct envelope *envelope)
{
	if (session->hub)
		hub_post(session->hub, HUB_LOCAL_PEER, envelope);
	else if (!session->hub_gone)
		links_post(session->links, LINK_HEAD, envelope);
	else if (envelope_wants_reply(envelope))
		rpc_refuse(session->view->rpc, &envelope->from,
			   STATUS_UNREACHABLE);
}

static void on_message(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	struct session *session = arg;
	struct envelope envelope;

	if (type != MESSAGE_ENVELOPE || !envelope_open(&envelope, message))
		return;
	if (session->hub)
		hub_post(session->hub, peer, &envelope);
	else if (!strcmp(envelope.to.nspace, session->view->job->nspace))
		router_post(session->router, &envelope);
	blob_unref(envelope.body);
}

static void try_to_end(void *arg)
{
	struct session *session = arg;

	if (session->hub && session->member_count)
		return;
	if (session->hub && session->rendezvous &&
	    !rendezvous_try_close(session->rendezvous))
		timer_start(session->leave_timer, CLOSE_RETRY_INTERVAL);
	else
		event_base_loopbreak(session->view->base);
}

static void on_joined(void *arg, uint32_t peer)
{
	struct session *session = arg;

	session->member_count++;
}

static void on_ended(void *arg, uint32_t peer, enum link_end end,
		     const char *why)
{
	struct session *session = arg;

	if (session->hub) {
		session->member_count--;
		hub_peer_ended(session->hub, peer);
	} else {
		session->hub_gone = true;
		srun_say(
			session->view->srun,
			"warning: the session's first srun cannot be reached (%s), so names and other steps cannot be",
			why);
	}
	if (session->leaving)
		try_to_end(session);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	const struct session *session = arg;

	srun_say(session->view->srun,
		 "warning: between the session's sruns: %s", why);
}

static void open_links(struct session *session, struct links_config *config,
		       const struct hub_address *hub_address)
{
	static const struct links_ops ops = {
		.receive = on_message,
		.joined = on_joined,
		.ended = on_ended,
		.trouble = on_trouble,
		.left = try_to_end,
	};

	config->node_count = MEMBER_NUMBERS;
	config->transport = TRANSPORT_RELAY;
	memcpy(config->key, hub_address->key, sizeof(config->key));
	hub_address_format(hub_address, session->hub_address);
	session->links =
		links_create(session->view->base, config, &ops, session);
}

const char *session_hub_address(struct session *session)
{
	const struct step *step = session->view->step;
	struct links_config config = { .self = LINK_HEAD };
	struct hub_address hub_address = { 0 };

	if (session->links)
		return session->hub_address;
	config.listener =
		tcp_listen(AF_UNSPEC, step->first_port, step->last_port);
	if (config.listener < 0) {
		errno = -config.listener;
		return NULL;
	}
	gethostname(hub_address.host, sizeof(hub_address.host) - 1);
	hub_address.port = tcp_port(config.listener);
	randombytes_buf(hub_address.key, sizeof(hub_address.key));
	open_links(session, &config, &hub_address);
	return session->hub_address;
}

static bool dial_hub(struct session *session, const char *text,
		     const char *source)
{
	struct links_config config = {
		.self = randombytes_uniform(MEMBER_NUMBERS), .listener = -1
	};
	struct hub_address hub_address;

	if (!hub_address_parse(&hub_address, text)) {
		log_error(
			"%s does not name a session: is its first srun of another pmix_fab release?",
			source);
		return false;
	}
	if (!hub_address_resolve(&hub_address, &config.head))
		return false;
	open_links(session, &config, &hub_address);
	return true;
}

static bool find_or_run_hub(struct session *session)
{
	const char *path = session->view->step->settings.text[SETTING_SESSION];
	const char *parent = getenv(PARENT_VARIABLE);
	char text[HUB_ADDRESS_BYTES];
	bool first = true;

	if (parent && session->view->plan)
		return dial_hub(session, parent, PARENT_VARIABLE);
	if (path &&
	    !(session->rendezvous = rendezvous_open(path, &first, text)))
		return false;
	if (!first)
		return dial_hub(session, text, path);

	session->hub = hub_create(deliver, session);
	if (path && !session_hub_address(session)) {
		log_error(
			"cannot listen on a TCP port for the session: %s; widen SrunPortRange",
			strerror(errno));
		return false;
	}
	return !path ||
	       rendezvous_offer(session->rendezvous, session->hub_address);
}

struct session *session_create(struct view *view, struct router *router)
{
	struct session *session = mem_new(struct session);

	session->view = view;
	session->leave_timer = timer_new(view->base, try_to_end, session);
	session->router = router;
	if (find_or_run_hub(session))
		return session;
	session_destroy(session);
	return NULL;
}

void session_destroy(struct session *session)
{
	if (!session)
		return;
	links_destroy(session->links);
	hub_destroy(session->hub);
	rendezvous_destroy(session->rendezvous);
	timer_free(session->leave_timer);
	free(session);
}

void session_leave(struct session *session)
{
	bool say_goodbye = !session->hub && !session->hub_gone;

	if (session->leaving)
		return;
	session->leaving = true;
	if (say_goodbye)
		links_leave(session->links);
	timer_start(session->leave_timer, say_goodbye ? LEAVE_WAIT : 0);
}
