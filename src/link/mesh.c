/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the caller sends goes out at once. All that the links say on their own
 * behalf waits for mesh_settle(), so that it is batched, or rides on a reply.
 */
#include "link/mesh.h"

#include <assert.h>
#include <sodium.h>
#include <string.h>

#include "link/control.h"
#include "link/directory.h"
#include "link/outbound.h"
#include "link/relay.h"

struct mesh *mesh_create(const struct mesh_config *config,
			 const struct mesh_io *io, void *io_arg,
			 const struct links_ops *ops, void *arg)
{
	struct mesh *mesh = mem_new(struct mesh);

	if (sodium_init() < 0)
		abort();
	mesh->config = *config;
	mesh->chooses_way = config->transport == TRANSPORT_AUTO;
	mesh->io = io;
	mesh->io_arg = io_arg;
	mesh->ops = ops;
	mesh->arg = arg;
	STAILQ_INIT(&mesh->dirty);
	mesh->notices = notices_create(ops, arg);
	/* Should a number ever be used twice under one key, nonces are not. */
	randombytes_buf(&mesh->first_nonce, sizeof(mesh->first_nonce));
	mesh->first_nonce >>= 1;

	control_init(mesh);
	if (!mesh_is_head(mesh)) {
		mesh->head = mesh_peer(mesh, LINK_HEAD);
		reach_publish(mesh,
			      config->expects_fabric ? CONTACT_FABRIC_OPENING :
						       CONTACT_FABRIC_NONE,
			      NULL, 0);
		dial_ensure(mesh->head);
	}
	return mesh;
}

void mesh_destroy(struct mesh *mesh)
{
	if (!mesh)
		return;
	notices_destroy(mesh->notices);
	map_clear(&mesh->peers_by_address, NULL);
	spare_contacts_clear(&mesh->spare_contacts);
	map_clear(&mesh->peers, peer_destroy);
	directory_destroy(mesh->directory);
	blob_unref(mesh->contact);
	free(mesh->questions.data);
	free(mesh->provider);
	sodium_memzero(mesh->config.key, sizeof(mesh->config.key));
	free(mesh);
}

static void peer_want(struct peer *peer, bool ask_at_once)
{
	if (!peer_is_node(peer) || peer->has_ended)
		return;
	control_watch(peer, ask_at_once || !peer->contact);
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
		notices_add_message(mesh->notices, id, type,
				    join_parts(parts, count, len));
		mesh_defer(mesh);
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

bool mesh_chooses_way(const struct mesh *mesh)
{
	return mesh->chooses_way;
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
		if (!peer_is_node(peer) || peer->has_ended)
			continue;
		peer->hurry_due = !channel_is_settled(&peer->channel);
		peer->ack_now = true;
		/* With no connection to close, only the head shows its end. */
		if (peer->hurry_due && !peer_conn(peer))
			control_watch(peer, true);
		peer_touch(peer);
	}
}

static bool peer_holds_us_up(const struct peer *peer)
{
	if (!peer_is_node(peer) || channel_is_settled(&peer->channel))
		return false;
	/* Without the head, we would never hear that waiting is in vain. */
	return !peer->mesh->head->has_ended || peer->dialled ||
	       peer->accepted || peer->probe.state == PROBE_UP;
}

static bool nodes_have_all(struct mesh *mesh)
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

	if (mesh->phase == MESH_LEAVING && nodes_have_all(mesh)) {
		if (mesh->ops->drained)
			mesh->ops->drained(mesh->arg);
		mesh->phase = MESH_SAID_GOODBYE;
		SLIST_FOREACH(peer, &mesh->all, all_entry)
		if (!peer_is_node(peer))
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
	notices_deliver(mesh->notices);
	if (mesh->ask_at && mesh->ask_at <= mesh_now(mesh))
		control_ask(mesh);

	while ((peer = STAILQ_FIRST(&mesh->dirty))) {
		STAILQ_REMOVE_HEAD(&mesh->dirty, dirty_entry);
		control_send_news(peer);
		peer->is_dirty = false;
		outbound_pump(peer);
	}
	if (!notices_are_waiting(mesh->notices))
		advance_leave(mesh);
}

const struct conn *mesh_conn_to(const struct mesh *mesh, uint32_t id)
{
	const struct peer *peer = mesh_find_peer(mesh, id);

	return peer ? peer_conn(peer) : NULL;
}

void mesh_conn_drained(struct mesh *mesh, struct conn *conn)
{
	if (conn->peer)
		relay_resume(conn->peer);
}

void mesh_conn_ready(struct mesh *mesh, struct conn *conn)
{
	outbound_hello(conn->peer, conn);
	dial_note_ready(conn->peer);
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
