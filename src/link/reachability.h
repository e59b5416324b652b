/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Contacts, and whether the fabric reaches a peer. */
#ifndef PMIX_FAB_LINK_REACHABILITY_H
#define PMIX_FAB_LINK_REACHABILITY_H

#include "link/peer.h"

void reach_publish(struct mesh *mesh, enum contact_fabric fabric,
		   const void *name, size_t len);
/* Returns the contact's peer; NULL for our own contact, and with `in` failed.
 */
struct peer *reach_read_contact(struct mesh *mesh, struct reader *in);
/* Open the fabric to the peer, or give it up, as the contacts now allow. */
void reach_review(struct peer *peer);
void reach_note_pong(struct peer *peer, uint64_t epoch);
void reach_note_error(struct peer *peer, const char *why);
void reach_expire(struct peer *peer, usec_t now);

/* As their namesakes in links.h. */
void mesh_put_contact(const struct mesh *mesh, struct writer *out);
void mesh_get_contact(struct mesh *mesh, struct reader *in);
void mesh_avoid_fabric(struct mesh *mesh, bool avoid);

/* Events from the mesh's owner. */
void mesh_fabric_opened(struct mesh *mesh, const char *provider,
			const void *name, size_t len, bool is_polled);
/* `why` is NULL if that is no trouble. */
void mesh_fabric_failed(struct mesh *mesh, const char *why);
void mesh_fabric_writable(struct mesh *mesh);
void mesh_fabric_peer_failed(struct mesh *mesh, fabric_addr_t address,
			     const char *why);

#endif
