/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/control_receive.h"

#include "link/control.h"
#include "link/directory.h"
#include "link/reachability.h"

static bool take_contact(struct peer *peer, struct blob *message)
{
	struct contact contact;

	if (!contact_decode(&contact, message->data, message->len) ||
	    contact.node != peer->id)
		return false;
	directory_publish(peer->mesh->directory, peer->id, contact.edition,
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

	if (item == NEWS_CONTACT)
		return reach_read_contact(mesh, in);

	node = get_u32(in);
	end = item == NEWS_END ? get_below(in, LINK_END_SILENT + 1) : 0;
	if (in->failed || item > NEWS_RESEND || !mesh_is_other_node(mesh, node))
		return false;
	if (item == NEWS_END) {
		peer_end_as_told(mesh_peer(mesh, node), end);
	} else {
		peer_resend(mesh_peer(mesh, node));
		peer_force_ack(mesh_peer(mesh, node), LINK_WAY_RELAY);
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

	if (peer_is_node(peer))
		return false;
	switch (type) {
	case CONTROL_CONTACT:
		return on_head && take_contact(peer, message);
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
