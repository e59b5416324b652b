/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/peer.h"

#include <sodium.h>

#include "link/directory.h"
#include "util/log.h"

/* Deadlines are rounded up to this, so that many share one wake-up. */
#define TIMER_GRAIN MILLISECONDS(25)
/* How long a dead node's last frames may trail the news of its death. */
#define LAST_WORDS_WAIT MILLISECONDS(250)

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

void mesh_trouble(struct mesh *mesh, struct peer *peer,
		  enum link_trouble trouble, const char *format, ...)
{
	unsigned *told = peer ? &peer->troubles_told : &mesh->troubles_told;
	uint32_t id = peer ? peer->id : mesh->config.self;
	va_list args;
	char *why;

	if (*told & (1U << trouble))
		return;
	*told |= 1U << trouble;
	va_start(args, format);
	why = mem_vprintf(format, args);
	va_end(args);
	log_debug("link to %u: %s", id, why);
	notices_add_trouble(mesh->notices, id, trouble, why);
	mesh_defer(mesh);
}

bool mesh_is_other_node(const struct mesh *mesh, uint32_t id)
{
	return id < mesh->config.node_count && id != mesh->config.self;
}

struct peer *mesh_find_peer(const struct mesh *mesh, uint32_t id)
{
	return map_get(&mesh->peers, &id, sizeof(id));
}

void peer_take_contact(struct peer *peer, const struct contact *contact,
		       struct blob *bytes)
{
	blob_unref(peer->contact);
	peer->contact = bytes;
	peer->edition = contact->edition;
	peer->listens = contact->address.ss_family != AF_UNSPEC;
}

static void use_spare_contact(struct peer *peer)
{
	struct blob *bytes =
		spare_contacts_take(&peer->mesh->spare_contacts, peer->id);
	struct contact contact;

	if (bytes && contact_decode(&contact, bytes->data, bytes->len))
		peer_take_contact(peer, &contact, blob_ref(bytes));
	blob_unref(bytes);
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
	use_spare_contact(peer);
	return peer;
}

static void peer_empty(struct peer *peer)
{
	peer->mesh->backlog -= channel_backlog(&peer->channel);
	channel_clear(&peer->channel);
	map_clear(&peer->held_up, free);
	STAILQ_INIT(&peer->held_order);
	blob_unref(peer->contact);
	peer->contact = NULL;
	free(peer->news.data);
	peer->news = (struct writer){ 0 };
	free(peer->fabric_error);
	peer->fabric_error = NULL;
}

void peer_destroy(void *peer)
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

struct conn *peer_conn(const struct peer *peer)
{
	return peer->dial_is_ready ? peer->dialled : peer->accepted;
}

void peer_close_conn(struct peer *peer, struct conn **slot)
{
	if (*slot)
		peer->mesh->io->close(*slot);
	*slot = NULL;
	if (!peer->dialled)
		peer->dial_is_ready = false;
}

void peer_hang_up(struct peer *peer)
{
	peer_close_conn(peer, &peer->dialled);
	peer_close_conn(peer, &peer->accepted);
}

void peer_resend(struct peer *peer)
{
	channel_rewind(&peer->channel);
	peer->timed.began_at = 0;
	peer->plan.is_timed = false;
	probe_repeat_cross_check(&peer->probe);
	/* The peer may never have known the connection that our answer took. */
	peer->cross_check_pong_due = peer->cross_check_epoch;
	peer_touch(peer);
}

void peer_force_ack(struct peer *peer, enum link_way way)
{
	peer->acks_owed |= WAY_BIT(way);
	peer->ack_now = true;
	peer_touch(peer);
}

void peer_end(struct peer *peer, enum link_end end, const char *why)
{
	struct mesh *mesh = peer->mesh;

	if (peer->has_ended)
		return;
	log_debug("link to %u ended: %s", peer->id, why);
	peer->has_ended = true;
	probe_stop(&peer->probe);
	peer_hang_up(peer);
	peer_empty(peer);
	mesh_defer(mesh);
	if (mesh_is_head(mesh) && peer->has_joined)
		mesh->connected_nodes--;

	/* Hanging up is its answer to our goodbye, not an end of its own. */
	if (peer->was_told_goodbye)
		return;
	if (mesh_is_head(mesh))
		directory_end(mesh->directory, peer->id, end);
	notices_add_end(mesh->notices, peer->id, end, mem_strdup(why));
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
	    (peer_conn(peer) || peer->has_fabric_address)) {
		peer->coming_end = end;
		peer->end_at = mesh_now(peer->mesh) + LAST_WORDS_WAIT;
		peer_schedule(peer);
		return;
	}
	peer_end(peer, end, reasons[end]);
}
