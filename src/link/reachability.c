/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/reachability.h"

#include <string.h>

#include "link/control.h"
#include "util/log.h"

#define RELAPSES_TO_BLAME 3

void reach_publish(struct mesh *mesh, enum contact_fabric fabric,
		   const void *name, size_t len)
{
	struct contact contact = { .node = mesh->config.self,
				   .edition = ++mesh->edition,
				   .address = mesh->config.address,
				   .fabric = fabric,
				   .provider = mesh->provider,
				   .name = name,
				   .name_len = len };

	blob_unref(mesh->contact);
	mesh->contact = contact_encode(&contact);
	control_send_contact(mesh);
}

void mesh_put_contact(const struct mesh *mesh, struct writer *out)
{
	const struct blob *contact = mesh->contact;

	put_bytes(out, contact ? contact->data : NULL,
		  contact ? contact->len : 0);
}

/* Returns whether the contact is that of another node. */
static bool read_contact(const struct mesh *mesh, struct reader *in,
			 struct contact *contact, struct reader *bytes)
{
	bytes->next = get_bytes(in, &bytes->left);
	if (in->failed || !contact_decode(contact, bytes->next, bytes->left) ||
	    contact->node >= mesh->config.node_count)
		in->failed = true;
	return !in->failed && contact->node != mesh->config.self &&
	       !mesh_is_head(mesh);
}

static void take_contact(struct peer *peer, const struct contact *contact,
			 const void *bytes, size_t len)
{
	if (contact->edition <= peer->edition || peer->has_ended)
		return;
	peer_take_contact(peer, contact, blob_copy(bytes, len));
	reach_review(peer);
}

struct peer *reach_read_contact(struct mesh *mesh, struct reader *in)
{
	struct reader bytes = { 0 };
	struct peer *peer;
	struct contact contact;

	if (!read_contact(mesh, in, &contact, &bytes))
		return NULL;
	peer = mesh_peer(mesh, contact.node);
	take_contact(peer, &contact, bytes.next, bytes.left);
	return peer;
}

void mesh_get_contact(struct mesh *mesh, struct reader *in)
{
	struct reader bytes = { 0 };
	struct peer *peer;
	struct contact contact;

	if (!read_contact(mesh, in, &contact, &bytes))
		return;
	peer = mesh_find_peer(mesh, contact.node);
	if (peer)
		take_contact(peer, &contact, bytes.next, bytes.left);
	else
		spare_contacts_keep(&mesh->spare_contacts, &contact, bytes);
}

static bool is_fabric_only(const struct mesh *mesh)
{
	return mesh->config.transport == TRANSPORT_FABRIC;
}

/* Act on what the probe has made of an event. */
static void follow_probe(struct peer *peer, enum probe_state before)
{
	if (before == PROBE_UP && peer->probe.state != PROBE_UP) {
		log_debug("link to %u: leaving the fabric", peer->id);
		peer_resend(peer);
	}
	peer_touch(peer);
}

static void give_fabric_up(struct peer *peer)
{
	enum probe_state before = peer->probe.state;

	if (peer->probe.was_up && !is_fabric_only(peer->mesh))
		peer_count_fallback(peer);
	probe_stop(&peer->probe);
	peer->has_fabric_address = peer->pong_due = false;
	follow_probe(peer, before);
}

static void blame_fabric(struct peer *peer, const char *what, const char *why)
{
	struct mesh *mesh = peer->mesh;

	if (!is_fabric_only(mesh))
		peer_count_fallback(peer);
	mesh_trouble(mesh, peer, LINK_TROUBLE_FABRIC_PEER, "%s %s%s%s",
		     mesh->provider, what, why ? ": " : "", why ? why : "");
}

static void open_fabric_to(struct peer *peer, const struct contact *contact)
{
	struct mesh *mesh = peer->mesh;
	int rc = mesh->io->fabric_add_peer(mesh->io_arg, contact->name,
					   contact->name_len,
					   &peer->fabric_address);

	if (rc) {
		give_fabric_up(peer);
		blame_fabric(peer, "refuses the peer's address", strerror(-rc));
		return;
	}
	peer->has_fabric_address = true;
	map_put(&mesh->peers_by_address, &peer->fabric_address,
		sizeof(peer->fabric_address), peer);
	peer->probe.is_patient = is_fabric_only(mesh);
	probe_start(&peer->probe, mesh_now(mesh));
}

void reach_review(struct peer *peer)
{
	struct mesh *mesh = peer->mesh;
	struct contact contact;

	if (!peer->is_wanted || !peer->contact)
		return;
	peer_touch(peer);
	if (!mesh->provider ||
	    !contact_decode(&contact, peer->contact->data, peer->contact->len))
		return;

	if (contact.fabric == CONTACT_FABRIC_OPENING) {
		control_watch(peer, true);
	} else if (contact.fabric == CONTACT_FABRIC_NONE) {
		give_fabric_up(peer);
		if (is_fabric_only(mesh))
			blame_fabric(peer, "cannot reach a node with no fabric",
				     NULL);
	} else if (strcmp(contact.provider, mesh->provider) != 0) {
		give_fabric_up(peer);
		if (is_fabric_only(mesh))
			blame_fabric(peer, "cannot reach another provider",
				     contact.provider);
	} else if (peer->probe.state == PROBE_UNTRIED) {
		open_fabric_to(peer, &contact);
	}
}

void reach_note_pong(struct peer *peer, uint64_t epoch)
{
	enum probe_state before = peer->probe.state;

	probe_note_pong(&peer->probe, epoch, mesh_now(peer->mesh));
	if (peer->probe.state == before)
		return;
	log_debug("link to %u: %s the fabric", peer->id,
		  peer->probe.state == PROBE_UP ? "moving to" : "staying off");
	/* Without an error, the peer may only have been slow. */
	if (peer->probe.state == PROBE_RESTING && peer->fabric_error &&
	    peer->probe.relapses >= RELAPSES_TO_BLAME)
		blame_fabric(peer, "keeps losing messages", peer->fabric_error);
}

void reach_note_error(struct peer *peer, const char *why)
{
	enum probe_state before = peer->probe.state;

	if (before == PROBE_UNTRIED || before == PROBE_DOWN)
		return;
	free(peer->fabric_error);
	peer->fabric_error = mem_strdup(why);
	probe_note_error(&peer->probe, mesh_now(peer->mesh));
	if (before == PROBE_UP)
		follow_probe(peer, before);
}

void reach_expire(struct peer *peer, usec_t now)
{
	struct probe *probe = &peer->probe;
	enum probe_state before = probe->state;

	if (!probe->deadline || now < probe->deadline)
		return;
	if (before == PROBE_UP && peer->mesh->chooses_way &&
	    channel_oldest_way(&peer->channel) == LINK_WAY_TCP) {
		log_debug("link to %u: TCP has stalled", peer->id);
		way_choice_note_tcp_stall(&peer->choice, SECONDS(1));
		probe_note_backlog(probe, true, true, now);
		peer_resend(peer);
		return;
	}
	probe_expire(probe, now);
	follow_probe(peer, before);
	if (probe->state == PROBE_DOWN)
		blame_fabric(
			peer,
			probe->was_up ?
				"stopped getting answers, though TCP does" :
				"gets no answer, though TCP does",
			peer->fabric_error);
}

void mesh_fabric_opened(struct mesh *mesh, const char *provider,
			const void *name, size_t len, bool is_polled)
{
	struct peer *peer;

	if (!len || len + strlen(provider) > CONTACT_BYTES_MAX / 2) {
		mesh_fabric_failed(mesh,
				   "the endpoint's name is empty or too long");
		return;
	}
	mesh->provider = mem_strdup(provider);
	mesh->fabric_is_polled = is_polled;
	reach_publish(mesh, CONTACT_FABRIC_OPEN, name, len);
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	reach_review(peer);
}

void mesh_fabric_failed(struct mesh *mesh, const char *why)
{
	struct peer *peer;

	free(mesh->provider);
	mesh->provider = NULL;
	if (why)
		mesh_trouble(mesh, NULL, LINK_TROUBLE_NO_FABRIC, "%s", why);
	reach_publish(mesh, CONTACT_FABRIC_NONE, NULL, 0);
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	if (peer->has_fabric_address)
		give_fabric_up(peer);
	mesh_fabric_writable(mesh);
}

void mesh_avoid_fabric(struct mesh *mesh, bool avoid)
{
	struct peer *peer;

	mesh->chooses_way = false;
	if (avoid == mesh->avoids_fabric)
		return;
	mesh->avoids_fabric = avoid;
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	if (peer->probe.state == PROBE_UP)
		peer_resend(peer);
}

void mesh_fabric_writable(struct mesh *mesh)
{
	struct peer *peer;

	SLIST_FOREACH(peer, &mesh->blocked, blocked_entry)
	{
		peer->is_blocked = false;
		peer_touch(peer);
	}
	SLIST_INIT(&mesh->blocked);
}

void mesh_fabric_peer_failed(struct mesh *mesh, fabric_addr_t address,
			     const char *why)
{
	struct peer *peer =
		map_get(&mesh->peers_by_address, &address, sizeof(address));

	if (peer)
		reach_note_error(peer, why);
}
