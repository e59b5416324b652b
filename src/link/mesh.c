/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the caller sends goes out at once. All that the links say on their own
 * behalf waits for mesh_settle(), so that it is batched, or rides on a reply.
 */
#include <assert.h>
#include <sodium.h>
#include <string.h>

#include "link/directory.h"
#include "link/mesh.h"
#include "link/peer.h"
#include "util/log.h"

/* Deadlines are rounded up to this, so that many share one wake-up. */
#define TIMER_GRAIN MILLISECONDS(25)
/* How long a dead node's last frames may trail the news of its death. */
#define LAST_WORDS_WAIT MILLISECONDS(250)

enum notice_kind {
	NOTICE_MESSAGE,
	NOTICE_ENDED,
	NOTICE_TROUBLE,
};

/* A call of links_ops that waits for the event loop. */
struct notice {
	STAILQ_ENTRY(notice) entry;
	enum notice_kind kind;
	uint32_t peer;
	/* The type of message, the end or the trouble. */
	unsigned code;
	struct blob *message;
	char *why;
};

void mesh_defer(struct mesh *mesh)
{
	if (mesh->is_deferred)
		return;
	mesh->is_deferred = true;
	mesh->io->defer(mesh->io_arg);
}

void mesh_wake_by(struct mesh *mesh, usec_t when)
{
	when = roundup(when, TIMER_GRAIN);
	if (mesh->timer_at && mesh->timer_at <= when)
		return;
	mesh->timer_at = when;
	mesh->io->set_timer(mesh->io_arg, when);
}

static struct notice *notice_post(struct mesh *mesh, enum notice_kind kind,
				  uint32_t peer, unsigned code)
{
	struct notice *notice = mem_new(struct notice);

	notice->kind = kind;
	notice->peer = peer;
	notice->code = code;
	STAILQ_INSERT_TAIL(&mesh->notices, notice, entry);
	mesh_defer(mesh);
	return notice;
}

static void notice_deliver(struct mesh *mesh, const struct notice *notice)
{
	if (notice->kind == NOTICE_MESSAGE)
		mesh->ops->receive(mesh->arg, notice->peer,
				   (uint8_t) notice->code, notice->message);
	else if (notice->kind == NOTICE_ENDED)
		mesh->ops->ended(mesh->arg, notice->peer, notice->code,
				 notice->why);
	else
		mesh->ops->trouble(mesh->arg, notice->peer, notice->code,
				   notice->why);
}

/* Takes those posted so far; their callbacks may post more. */
static void notices_drain(struct mesh *mesh, bool deliver)
{
	struct notice *notice = STAILQ_FIRST(&mesh->notices), *next;

	STAILQ_INIT(&mesh->notices);
	for (; notice; notice = next) {
		next = STAILQ_NEXT(notice, entry);
		if (deliver)
			notice_deliver(mesh, notice);
		blob_unref(notice->message);
		free(notice->why);
		free(notice);
	}
}

void mesh_trouble(struct mesh *mesh, struct peer *peer,
		  enum link_trouble trouble, const char *format, ...)
{
	unsigned *told = peer ? &peer->troubles_told : &mesh->troubles_told;
	struct notice *notice;
	va_list args;

	if (*told & (1U << trouble))
		return;
	*told |= 1U << trouble;
	notice = notice_post(mesh, NOTICE_TROUBLE,
			     peer ? peer->id : mesh->config.self, trouble);
	va_start(args, format);
	notice->why = mem_vprintf(format, args);
	va_end(args);
	log_debug("link to %u: %s", notice->peer, notice->why);
}

bool mesh_is_other_node(const struct mesh *mesh, uint32_t id)
{
	return id < mesh->config.node_count && id != mesh->config.self;
}

struct peer *mesh_find_peer(const struct mesh *mesh, uint32_t id)
{
	return map_get(&mesh->peers, &id, sizeof(id));
}

struct peer *mesh_peer(struct mesh *mesh, uint32_t id)
{
	const struct mesh_config *config = &mesh->config;
	struct peer *peer = mesh_find_peer(mesh, id);

	if (peer)
		return peer;
	peer = mem_new(struct peer);
	peer->id = id;
	peer->mesh = mesh;
	channel_init(&peer->channel);
	STAILQ_INIT(&peer->held_order);
	frame_key_derive(&peer->key_out, config->key, config->self, id);
	frame_key_derive(&peer->key_in, config->key, id, config->self);
	for (int way = 0; way < WAYS; way++)
		peer->nonces[way] = mesh->first_nonce;
	map_put(&mesh->peers, &id, sizeof(id), peer);
	SLIST_INSERT_HEAD(&mesh->all, peer, all_entry);
	reach_use_spare_card(peer);
	return peer;
}

static void peer_empty(struct peer *peer)
{
	peer->mesh->backlog -= channel_backlog(&peer->channel);
	channel_clear(&peer->channel);
	relay_forget(peer);
	blob_unref(peer->card);
	peer->card = NULL;
	free(peer->news.data);
	peer->news = (struct writer){ 0 };
	free(peer->fabric_error);
	peer->fabric_error = NULL;
}

static void peer_destroy(void *peer)
{
	peer_empty(peer);
	sodium_memzero(peer, sizeof(struct peer));
	free(peer);
}

void peer_touch(struct peer *peer)
{
	if (peer->is_dirty)
		return;
	peer->is_dirty = true;
	STAILQ_INSERT_TAIL(&peer->mesh->dirty, peer, dirty_entry);
	mesh_defer(peer->mesh);
}

void peer_schedule(struct peer *peer)
{
	const usec_t deadlines[] = { peer->ack_at, peer->probe.deadline,
				     peer->dial_at, peer->resume_at,
				     peer->end_at };
	usec_t first = UINT64_MAX;

	for (size_t i = 0; i < ARRAY_SIZE(deadlines); i++)
		if (deadlines[i])
			first = MIN(first, deadlines[i]);
	if (first == UINT64_MAX || peer->has_ended)
		return;
	if (!peer->is_timed)
		SLIST_INSERT_HEAD(&peer->mesh->timed, peer, timed_entry);
	peer->is_timed = true;
	mesh_wake_by(peer->mesh, first);
}

void peer_queue(struct peer *peer, enum lane_id lane, uint8_t type,
		struct blob *const *parts, size_t count)
{
	size_t before = channel_backlog(&peer->channel);

	if (peer->has_ended || peer->was_told_goodbye)
		return;
	channel_queue(&peer->channel, lane, type, parts, count);
	peer->mesh->backlog += channel_backlog(&peer->channel) - before;
}

void peer_count_fallback(struct peer *peer)
{
	if (!peer->has_fallen_back)
		peer->mesh->fallbacks++;
	peer->has_fallen_back = true;
}

void peer_end(struct peer *peer, enum link_end end, const char *why)
{
	struct mesh *mesh = peer->mesh;

	if (peer->has_ended)
		return;
	log_debug("link to %u ended: %s", peer->id, why);
	peer->has_ended = true;
	probe_stop(&peer->probe);
	dial_hang_up(peer);
	peer_empty(peer);
	mesh_defer(mesh);
	if (mesh_is_head(mesh) && peer->has_joined)
		mesh->connected_nodes--;

	/* Hanging up is its answer to our goodbye, not an end of its own. */
	if (peer->was_told_goodbye)
		return;
	if (mesh_is_head(mesh))
		directory_end(mesh->directory, peer->id, end);
	notice_post(mesh, NOTICE_ENDED, peer->id, end)->why = mem_strdup(why);
}

void peer_end_as_told(struct peer *peer, enum link_end end)
{
	static const char *const reasons[] = {
		[LINK_END_LEFT] = "it has finished",
		[LINK_END_DIED] = "its connection with srun closed",
		[LINK_END_SILENT] = "its machine stopped answering",
	};

	/* One that left had all its data acknowledged; a dead one had not. */
	if (end == LINK_END_DIED && !peer->end_at &&
	    (dial_conn(peer) || peer->has_fabric_address)) {
		peer->coming_end = end;
		peer->end_at = mesh_now(peer->mesh) + LAST_WORDS_WAIT;
		peer_schedule(peer);
		return;
	}
	peer_end(peer, end, reasons[end]);
}

struct mesh *mesh_create(const struct mesh_config *config,
			 const struct mesh_io *io, void *io_arg,
			 const struct links_ops *ops, void *arg)
{
	struct mesh *mesh = mem_new(struct mesh);

	if (sodium_init() < 0)
		abort();
	mesh->config = *config;
	mesh->io = io;
	mesh->io_arg = io_arg;
	mesh->ops = ops;
	mesh->arg = arg;
	STAILQ_INIT(&mesh->dirty);
	STAILQ_INIT(&mesh->notices);
	/* Should a number ever be used twice under one key, nonces are not. */
	randombytes_buf(&mesh->first_nonce, sizeof(mesh->first_nonce));
	mesh->first_nonce >>= 1;

	control_init(mesh);
	if (!mesh_is_head(mesh)) {
		mesh->head = mesh_peer(mesh, LINK_HEAD);
		reach_publish(mesh,
			      config->expects_fabric ? CARD_FABRIC_OPENING :
						       CARD_FABRIC_NONE,
			      NULL, 0);
		dial_ensure(mesh->head);
	}
	return mesh;
}

void mesh_destroy(struct mesh *mesh)
{
	if (!mesh)
		return;
	notices_drain(mesh, false);
	map_clear(&mesh->peers_by_address, NULL);
	map_clear(&mesh->spare_cards, free);
	map_clear(&mesh->peers, peer_destroy);
	directory_destroy(mesh->directory);
	blob_unref(mesh->card);
	free(mesh->questions.data);
	free(mesh->provider);
	sodium_memzero(mesh->config.key, sizeof(mesh->config.key));
	free(mesh);
}

static void peer_want(struct peer *peer, bool ask_at_once)
{
	if (!peer_is_fellow(peer) || peer->has_ended)
		return;
	control_watch(peer, ask_at_once || !peer->card);
	if (peer->is_wanted)
		return;
	peer->is_wanted = true;
	reach_review(peer);
}

void mesh_prepare(struct mesh *mesh, const uint32_t *nodes, size_t count)
{
	for (size_t i = 0; i < count && !mesh_is_head(mesh); i++) {
		struct peer *peer;

		if (!mesh_is_other_node(mesh, nodes[i]))
			continue;
		peer = mesh_peer(mesh, nodes[i]);
		peer->dial_due = mesh->config.transport != TRANSPORT_FABRIC;
		peer_want(peer, false);
		peer_touch(peer);
	}
}

void mesh_watch(struct mesh *mesh, uint32_t node)
{
	if (!mesh_is_head(mesh) && mesh_is_other_node(mesh, node))
		control_watch(mesh_peer(mesh, node), true);
}

/* By the timer, since the caller may be handling one of its messages. */
void mesh_ban(struct mesh *mesh, uint32_t node)
{
	struct peer *peer;

	if (!mesh_is_other_node(mesh, node))
		return;
	peer = mesh_peer(mesh, node);
	peer->coming_end = LINK_END_SILENT;
	peer->end_at = mesh_now(mesh) + 1;
	peer_schedule(peer);
}

static struct blob *join_parts(struct blob *const *parts, size_t count,
			       size_t len)
{
	struct blob *message;

	if (count == 1)
		return blob_ref(parts[0]);
	message = blob_create(len);
	len = 0;
	for (size_t i = 0; i < count; i++) {
		memcpy(message->data + len, parts[i]->data, parts[i]->len);
		len += parts[i]->len;
	}
	return message;
}

void mesh_send(struct mesh *mesh, uint32_t id, enum lane_id lane, uint8_t type,
	       struct blob *const *parts, size_t count)
{
	size_t len = 0;

	assert(type < LINK_TYPE_LIMIT);
	for (size_t i = 0; i < count; i++)
		len += parts[i]->len;
	if (mesh->phase >= MESH_SAID_GOODBYE)
		return;

	if (len > LINK_MESSAGE_MAX) {
		mesh_trouble(mesh, NULL, LINK_TROUBLE_FATAL,
			     "a message of %zu bytes is past the limit of %zu",
			     len, LINK_MESSAGE_MAX);
	} else if (id == mesh->config.self) {
		notice_post(mesh, NOTICE_MESSAGE, id, type)->message =
			join_parts(parts, count, len);
	} else if (id == LINK_HEAD || mesh_is_other_node(mesh, id)) {
		struct peer *peer = mesh_peer(mesh, id);

		peer_want(peer, false);
		peer_queue(peer, lane, type, parts, count);
		outbound_pump(peer);
	} else {
		mesh_trouble(mesh, NULL, LINK_TROUBLE_FATAL,
			     "a message is for node %u, but there are only %u",
			     id, mesh->config.node_count);
	}
}

size_t mesh_backlog(const struct mesh *mesh)
{
	return mesh->backlog;
}

enum link_way mesh_way(const struct mesh *mesh, uint32_t id)
{
	const struct peer *peer = mesh_find_peer(mesh, id);

	return peer ? outbound_way(peer) : LINK_WAY_NONE;
}

void mesh_get_stats(const struct mesh *mesh, struct links_stats *stats)
{
	*stats = (struct links_stats){
		.fabric_bytes = mesh->bytes_by_way[LINK_WAY_FABRIC],
		.tcp_bytes = mesh->bytes_by_way[LINK_WAY_TCP],
		.relayed_bytes = mesh->bytes_by_way[LINK_WAY_RELAY],
		.fallbacks = mesh->fallbacks,
		.provider = mesh->provider,
	};
}

void mesh_leave(struct mesh *mesh)
{
	struct peer *peer;

	if (mesh->phase != MESH_RUNNING)
		return;
	mesh->phase = MESH_LEAVING;
	mesh_defer(mesh);
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	{
		if (!peer_is_fellow(peer) || peer->has_ended)
			continue;
		peer->hurry_due = !channel_is_settled(&peer->channel);
		peer->ack_now = true;
		/* With no connection to close, only the head shows its end. */
		if (peer->hurry_due && !dial_conn(peer))
			control_watch(peer, true);
		peer_touch(peer);
	}
}

static bool peer_holds_us_up(const struct peer *peer)
{
	if (!peer_is_fellow(peer) || channel_is_settled(&peer->channel))
		return false;
	/* Without the head, we would never hear that waiting is in vain. */
	return !peer->mesh->head->has_ended || peer->dialled ||
	       peer->accepted || peer->probe.state == PROBE_UP;
}

static bool fellows_have_all(struct mesh *mesh)
{
	struct peer *peer;

	if (mesh->awaited && peer_holds_us_up(mesh->awaited))
		return false;
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	{
		mesh->awaited = peer;
		if (peer_holds_us_up(peer))
			return false;
	}
	return true;
}

/*
 * A goodbye is the last message on a connection with the head, and its
 * receiver hangs up. So it needs no acknowledgement before or after.
 */
static void advance_leave(struct mesh *mesh)
{
	struct peer *peer;

	if (mesh->phase == MESH_LEAVING && fellows_have_all(mesh)) {
		if (mesh->ops->drained)
			mesh->ops->drained(mesh->arg);
		mesh->phase = MESH_SAID_GOODBYE;
		SLIST_FOREACH(peer, &mesh->all, all_entry)
		if (!peer_is_fellow(peer))
			control_send_goodbye(peer);
	}
	if (mesh->phase == MESH_SAID_GOODBYE &&
	    (mesh->head ? mesh->head->has_ended : !mesh->connected_nodes)) {
		mesh->phase = MESH_LEFT;
		mesh->ops->left(mesh->arg);
	}
}

void mesh_settle(struct mesh *mesh)
{
	struct peer *peer;

	mesh->is_deferred = false;
	notices_drain(mesh, true);
	if (mesh->ask_at && mesh->ask_at <= mesh_now(mesh))
		control_ask(mesh);

	while ((peer = STAILQ_FIRST(&mesh->dirty))) {
		STAILQ_REMOVE_HEAD(&mesh->dirty, dirty_entry);
		control_send_news(peer);
		peer->is_dirty = false;
		outbound_pump(peer);
	}
	if (STAILQ_EMPTY(&mesh->notices))
		advance_leave(mesh);
}

static bool deadline_passes(usec_t *deadline, usec_t now)
{
	if (!*deadline || now < *deadline)
		return false;
	*deadline = 0;
	return true;
}

static void peer_expire(struct peer *peer, usec_t now)
{
	if (peer->end_at && now >= peer->end_at) {
		peer_end_as_told(peer, peer->coming_end);
		return;
	}
	if (deadline_passes(&peer->ack_at, now)) {
		peer->ack_now = true;
		peer_touch(peer);
	}
	if (deadline_passes(&peer->dial_at, now))
		dial_expire(peer);
	if (deadline_passes(&peer->resume_at, now))
		relay_resume(peer);
	reach_expire(peer, now);
	peer_schedule(peer);
}

void mesh_expire(struct mesh *mesh)
{
	struct peer *peer = SLIST_FIRST(&mesh->timed), *next;
	usec_t now = mesh_now(mesh);

	mesh->timer_at = 0;
	SLIST_INIT(&mesh->timed);
	for (; peer; peer = next) {
		next = SLIST_NEXT(peer, timed_entry);
		peer->is_timed = false;
		if (!peer->has_ended)
			peer_expire(peer, now);
	}
	if (mesh->ask_at > now)
		mesh_wake_by(mesh, mesh->ask_at);
	else if (mesh->ask_at)
		control_ask(mesh);
}
