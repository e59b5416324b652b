/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Frames coming in. These are events from the mesh's owner. */
#ifndef PMIX_FAB_LINK_INBOUND_H
#define PMIX_FAB_LINK_INBOUND_H

#include "link/peer.h"

/* The length of the payload behind `header`, or -errno to close `conn`. */
ssize_t mesh_conn_measure(const struct conn *conn, const uint8_t *header);
/* `payload` has that length, and is NULL for 0. */
void mesh_conn_receive(struct mesh *mesh, struct conn *conn,
		       const uint8_t *header, struct blob *payload);
void mesh_fabric_receive(struct mesh *mesh, const void *data, size_t len);

#endif
