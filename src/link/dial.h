/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which TCP connection a peer has. */
#ifndef PMIX_FAB_LINK_DIAL_H
#define PMIX_FAB_LINK_DIAL_H

#include "link/peer.h"

bool dial_is_possible(const struct peer *peer);
/* Dial, unless there is a connection, a dial or no hope. */
void dial_ensure(struct peer *peer);
/* Its `dial_at` has come. */
void dial_expire(struct peer *peer);
/* Our dial has connected, and has its hello. */
void dial_note_ready(struct peer *peer);
void dial_accept(struct peer *peer, struct conn *conn);
void dial_note_relay_pong(struct peer *peer);
/* The peer has had the head pass data on to us. */
void dial_note_relayed_data(struct peer *peer);

/* Events from the mesh's owner. */
/* `error` is an errno value, or 0. The mesh then calls io->close. */
void mesh_conn_closed(struct mesh *mesh, struct conn *conn, int error);
void mesh_accept_failed(struct mesh *mesh, int error);

#endif
