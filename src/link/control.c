/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/control.h"

#include "link/directory.h"

/* How long a question may wait for others when its answer is not needed. */
#define QUESTION_DELAY MILLISECONDS(250)

static void send_written(struct peer *peer, enum link_control type,
			 struct writer *out)
{
	struct blob *message;

	if (!out->len && !out->failed)
		return;
	message = blob_from_writer(out);
	peer_queue(peer, LANE_NORMAL, type, &message, 1);
	blob_unref(message);
	peer_touch(peer);
}

static struct writer *add_news(struct peer *peer, enum news_item item)
{
	put_u8(&peer->news, item);
	peer_touch(peer);
	return &peer->news;
}

static void tell_contact(void *mesh, uint32_t watcher,
			 const struct blob *contact)
{
	put_bytes(add_news(mesh_peer(mesh, watcher), NEWS_CONTACT),
		  contact->data, contact->len);
}

static void tell_end(void *mesh, uint32_t watcher, uint32_t node,
		     enum link_end end)
{
	struct writer *out = add_news(mesh_peer(mesh, watcher), NEWS_END);

	put_u32(out, node);
	put_u32(out, end);
}

void control_tell_resend(struct peer *sender, uint32_t target)
{
	put_u32(add_news(sender, NEWS_RESEND), target);
}

void control_send_news(struct peer *peer)
{
	send_written(peer, CONTROL_NEWS, &peer->news);
}

void control_init(struct mesh *mesh)
{
	static const struct directory_ops ops = { tell_contact, tell_end };

	if (mesh_is_head(mesh))
		mesh->directory = directory_create(&ops, mesh);
}

void control_send_contact(struct mesh *mesh)
{
	peer_queue(mesh->head, LANE_NORMAL, CONTROL_CONTACT, &mesh->contact, 1);
	peer_touch(mesh->head);
}

void control_watch(struct peer *peer, bool at_once)
{
	struct mesh *mesh = peer->mesh;

	if (peer->watch == WATCH_ASKED || peer->has_ended)
		return;
	if (peer->watch == WATCH_NONE) {
		peer->watch = WATCH_QUEUED;
		put_u32(&mesh->questions, peer->id);
		put_u8(&mesh->questions, peer->edition);
	}
	if (at_once) {
		mesh->ask_at = mesh_now(mesh);
		mesh_defer(mesh);
	} else if (!mesh->ask_at) {
		mesh->ask_at = mesh_now(mesh) + QUESTION_DELAY;
		mesh_wake_by(mesh, mesh->ask_at);
	}
}

void control_ask(struct mesh *mesh)
{
	struct reader in = reader_of(mesh->questions.data, mesh->questions.len);

	while (in.left && !in.failed) {
		mesh_peer(mesh, get_u32(&in))->watch = WATCH_ASKED;
		get_u8(&in);
	}
	mesh->ask_at = 0;
	send_written(mesh->head, CONTROL_WATCH, &mesh->questions);
}

void control_send_goodbye(struct peer *peer)
{
	control_send_news(peer);
	peer_queue(peer, LANE_NORMAL, CONTROL_GOODBYE, NULL, 0);
	peer->was_told_goodbye = true;
	peer_touch(peer);
}
