/* SPDX-License-Identifier: GPL-2.0-or-later */
/* These travel in the normal lane, so an end trails all that was relayed. */
#include "link/directory.h"
#include "link/peer.h"

/* How long a question may wait for others when its answer is not needed. */
#define QUESTION_DELAY MILLISECONDS(250)

enum control_type {
	/* To the head. */
	CONTROL_CARD = LINK_TYPE_LIMIT,
	CONTROL_WATCH,
	/* From the head. */
	CONTROL_NEWS,
	/* Either way. */
	CONTROL_GOODBYE,
};

enum news_item {
	NEWS_CARD,
	NEWS_END,
	NEWS_RESEND,
};

static void send_written(struct peer *peer, enum control_type type,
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

static void tell_card(void *mesh, uint32_t watcher, const struct blob *card)
{
	put_bytes(add_news(mesh_peer(mesh, watcher), NEWS_CARD), card->data,
		  card->len);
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
	static const struct directory_ops ops = { tell_card, tell_end };

	if (mesh_is_head(mesh))
		mesh->directory = directory_create(&ops, mesh);
}

void control_send_card(struct mesh *mesh)
{
	peer_queue(mesh->head, LANE_NORMAL, CONTROL_CARD, &mesh->card, 1);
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

static bool take_card(struct peer *peer, struct blob *message)
{
	struct card card;

	if (!card_decode(&card, message->data, message->len) ||
	    card.node != peer->id)
		return false;
	directory_publish(peer->mesh->directory, peer->id, card.edition,
			  message);
	return true;
}

static bool take_watches(struct peer *peer, struct reader in)
{
	struct mesh *mesh = peer->mesh;

	while (in.left) {
		uint32_t node = get_below(&in, mesh->config.node_count);
		uint8_t edition = get_u8(&in);

		if (in.failed || node == peer->id)
			return false;
		directory_watch(mesh->directory, peer->id, node, edition);
	}
	return true;
}

static bool take_news_item(struct mesh *mesh, struct reader *in)
{
	uint8_t item = get_u8(in);
	uint32_t node, end;

	if (item == NEWS_CARD)
		return reach_read_card(mesh, in);

	node = get_u32(in);
	end = item == NEWS_END ? get_below(in, LINK_END_SILENT + 1) : 0;
	if (in->failed || item > NEWS_RESEND || !mesh_is_other_node(mesh, node))
		return false;
	if (item == NEWS_END) {
		peer_end_as_told(mesh_peer(mesh, node), end);
	} else {
		outbound_recover(mesh_peer(mesh, node));
		outbound_force_ack(mesh_peer(mesh, node), LINK_WAY_RELAY);
	}
	return true;
}

static bool take_news(struct mesh *mesh, struct reader in)
{
	while (in.left)
		if (!take_news_item(mesh, &in))
			return false;
	return true;
}

bool control_receive(struct peer *peer, uint8_t type, struct blob *message)
{
	bool on_head = mesh_is_head(peer->mesh);

	if (peer_is_fellow(peer))
		return false;
	switch (type) {
	case CONTROL_CARD:
		return on_head && take_card(peer, message);
	case CONTROL_WATCH:
		return on_head && take_watches(peer, blob_reader(message));
	case CONTROL_NEWS:
		return !on_head && take_news(peer->mesh, blob_reader(message));
	case CONTROL_GOODBYE:
		peer_end(peer, LINK_END_LEFT, "it has finished");
		return true;
	default:
		return false;
	}
}
