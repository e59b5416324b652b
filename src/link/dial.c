/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Whoever dials sends a hello, and data right behind it. If two nodes have
 * both got that far, the higher one's connection stays. The lower one closes
 * its own and sends again, so nobody sees the connection that it uses refused.
 */
#include "link/dial.h"

#include <errno.h>
#include <string.h>

#include "io/tcp.h"
#include "link/control.h"

/* A listener that strangers crowd may drop a connection before its hello. */
#define UNANSWERED_DIALS_MAX 3
/* Unanswered dials are tried again for this long, while the head relays. */
#define REDIAL_SPAN SECONDS(8)
#define REDIAL_PAUSE MILLISECONDS(500)

bool dial_is_possible(const struct peer *peer)
{
	if (peer->dial_error || mesh_is_head(peer->mesh))
		return false;
	return peer->id == LINK_HEAD ||
	       (peer->listens &&
		peer->mesh->config.transport != TRANSPORT_RELAY);
}

static struct sockaddr_storage address_of(const struct peer *peer)
{
	struct contact contact = { 0 };

	if (peer->id == LINK_HEAD)
		return peer->mesh->config.head;
	if (peer->contact)
		contact_decode(&contact, peer->contact->data,
			       peer->contact->len);
	return contact.address;
}

void dial_ensure(struct peer *peer)
{
	struct mesh *mesh = peer->mesh;
	struct sockaddr_storage address;

	if (peer->dialled || peer->accepted || peer->end_at ||
	    !dial_is_possible(peer))
		return;
	address = address_of(peer);
	peer->dial_at = 0;
	peer->unanswered_dials++;
	peer->dialled =
		mesh->io->dial(mesh->io_arg, &address, peer->id == LINK_HEAD);
	peer->dialled->peer = peer;
}

void dial_expire(struct peer *peer)
{
	peer->dial_error = 0;
	dial_ensure(peer);
}

/* Acknowledgements too may have gone down with an earlier connection. */
static void start_using_conn(struct peer *peer)
{
	peer->dial_at = 0;
	peer->dial_due = false;
	peer->dial_error = 0;
	peer->unreached_since = 0;
	if (channel_has_received(&peer->channel))
		peer_force_ack(peer, LINK_WAY_TCP);
	peer_touch(peer);
}

void dial_note_ready(struct peer *peer)
{
	struct mesh *mesh = peer->mesh;
	struct peer *other;

	peer->dial_is_ready = true;
	start_using_conn(peer);
	if (peer != mesh->head)
		return;
	SLIST_FOREACH(other, &mesh->all, all_entry)
	peer_touch(other);
}

void dial_accept(struct peer *peer, struct conn *conn)
{
	struct mesh *mesh = peer->mesh;
	bool had_conn = peer_conn(peer);

	/* It dials again only when it has lost the connection before. */
	peer_close_conn(peer, &peer->accepted);
	if (!peer->dial_is_ready || mesh->config.self < peer->id)
		peer_close_conn(peer, &peer->dialled);
	peer->accepted = conn;
	conn->peer = peer;
	if (peer->dial_is_ready)
		return;

	if (had_conn)
		peer_resend(peer);
	start_using_conn(peer);
	if (mesh_is_head(mesh)) {
		peer->has_joined = true;
		mesh->connected_nodes++;
		peer_force_ack(peer, LINK_WAY_TCP);
		mesh->ops->joined(mesh->arg, peer->id);
	}
}

static bool is_shortage(int error)
{
	return error == EMFILE || error == ENFILE || error == ENOBUFS ||
	       error == ENOMEM;
}

static bool is_silence(int error)
{
	return error == ETIMEDOUT || error == EHOSTUNREACH ||
	       error == ENETUNREACH || error == EHOSTDOWN;
}

static const char *shortage_advice(int error)
{
	return error == EMFILE ? "; raise the limit on open files" : "";
}

void mesh_accept_failed(struct mesh *mesh, int error)
{
	mesh_trouble(mesh, NULL, LINK_TROUBLE_FATAL,
		     "cannot accept a connection: %s%s", strerror(error),
		     shortage_advice(error));
}

static void lose_head_link(struct peer *peer, bool was_ready, int error)
{
	struct sockaddr_storage address = address_of(peer);
	char *why;

	if (!peer->has_joined && was_ready && !is_silence(error) &&
	    peer->unanswered_dials < UNANSWERED_DIALS_MAX) {
		peer_resend(peer);
		dial_ensure(peer);
		return;
	}

	if (!peer->has_joined && was_ready && !is_silence(error))
		why = mem_printf(
			"%s closed the connection unanswered; it may belong to another step or release",
			tcp_address_format(&address).text);
	else if (!peer->has_joined)
		why = mem_printf("cannot connect to %s: %s%s",
				 tcp_address_format(&address).text,
				 strerror(error), shortage_advice(error));
	else if (is_silence(error))
		why = mem_strdup("its machine stopped answering");
	else if (!error || error == ECONNRESET || error == EPIPE)
		why = mem_strdup("its connection closed");
	else
		why = mem_printf("its connection failed: %s", strerror(error));
	peer_end(peer, is_silence(error) ? LINK_END_SILENT : LINK_END_DIED,
		 why);
	free(why);
}

/* A peer that has left refuses us too, so the relay must first show it. */
static void stop_dialling(struct peer *peer, int error)
{
	peer->dial_error = error ? error : ECONNRESET;
	if (is_shortage(error))
		mesh_trouble(peer->mesh, peer, LINK_TROUBLE_FATAL,
			     "cannot open a connection: %s%s", strerror(error),
			     shortage_advice(error));
	else
		peer->relay_ping_due = true;
	peer_touch(peer);
}

/* Or a chain of new links would wait for one dial after another. */
static void suspect_firewall(struct mesh *mesh)
{
	struct peer *peer;

	if (mesh->suspects_firewall)
		return;
	mesh->suspects_firewall = true;
	SLIST_FOREACH(peer, &mesh->all, all_entry)
	peer_touch(peer);
}

void dial_note_relayed_data(struct peer *peer)
{
	if (peer->has_relayed)
		return;
	peer->has_relayed = true;
	peer_touch(peer);
	/* One that does not listen relays by choice. */
	if (!peer->contact || peer->listens)
		suspect_firewall(peer->mesh);
}

void dial_note_relay_pong(struct peer *peer)
{
	struct sockaddr_storage address = address_of(peer);
	usec_t now = mesh_now(peer->mesh);

	if (!peer->dial_error || peer_conn(peer))
		return;
	suspect_firewall(peer->mesh);
	if (!peer->unreached_since)
		peer->unreached_since = now;
	if (is_silence(peer->dial_error) &&
	    now < peer->unreached_since + REDIAL_SPAN) {
		peer->dial_at = now + REDIAL_PAUSE;
		peer->unanswered_dials = 0;
		return;
	}
	peer_count_fallback(peer);
	mesh_trouble(peer->mesh, peer, LINK_TROUBLE_TCP_PEER,
		     "cannot connect to %s: %s",
		     tcp_address_format(&address).text,
		     strerror(peer->dial_error));
}

void mesh_conn_closed(struct mesh *mesh, struct conn *conn, int error)
{
	struct peer *peer = conn->peer;
	bool was_in_use, was_dialled;

	if (!peer) {
		mesh->io->close(conn);
		return;
	}
	was_in_use = conn == peer_conn(peer);
	was_dialled = conn == peer->dialled;
	peer_close_conn(peer, was_dialled ? &peer->dialled : &peer->accepted);
	if (!peer_is_node(peer)) {
		lose_head_link(peer, was_in_use, error);
		return;
	}

	if (peer->end_at && !peer_conn(peer) && !peer->has_fabric_address) {
		peer_end_as_told(peer, peer->coming_end);
		return;
	}
	if (was_in_use)
		peer_resend(peer);
	if (peer_conn(peer)) {
		if (was_in_use)
			start_using_conn(peer);
		return;
	}
	if (was_dialled && (!was_in_use || is_silence(error) ||
			    peer->unanswered_dials >= UNANSWERED_DIALS_MAX))
		stop_dialling(peer, error);
	/* Whether it has ended is now of interest. */
	if (peer->watch == WATCH_QUEUED)
		control_watch(peer, true);
	mesh_defer(mesh);
}
