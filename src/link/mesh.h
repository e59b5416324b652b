/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All of the links' logic, with no I/O or clock of its own. links.c runs it on
 * sockets and libfabric; tests run thousands in one process, in virtual time.
 */
#ifndef PMIX_FAB_MESH_H
#define PMIX_FAB_MESH_H

#include "link/dial.h"
#include "link/inbound.h"
#include "link/reachability.h"

struct mesh *mesh_create(const struct mesh_config *config,
			 const struct mesh_io *io, void *io_arg,
			 const struct links_ops *ops, void *arg);

/* Leaves the connections to their maker. Accepts NULL. */
void mesh_destroy(struct mesh *mesh);

/* As their namesakes in links.h. */
void mesh_prepare(struct mesh *mesh, const uint32_t *nodes, size_t count);
void mesh_watch(struct mesh *mesh, uint32_t node);
void mesh_ban(struct mesh *mesh, uint32_t node);
void mesh_send(struct mesh *mesh, uint32_t id, enum lane_id lane, uint8_t type,
	       struct blob *const *parts, size_t count);
size_t mesh_backlog(const struct mesh *mesh);
/* Whether each message takes the faster of TCP and the fabric. */
bool mesh_chooses_way(const struct mesh *mesh);
enum link_way mesh_way(const struct mesh *mesh, uint32_t id);
void mesh_get_stats(const struct mesh *mesh, struct links_stats *stats);
void mesh_leave(struct mesh *mesh);

/* The connection in use, or NULL. */
const struct conn *mesh_conn_to(const struct mesh *mesh, uint32_t id);

/* Events, as are those of the headers above. Only they lead to links_ops. */
void mesh_expire(struct mesh *mesh);
void mesh_settle(struct mesh *mesh);

void mesh_conn_ready(struct mesh *mesh, struct conn *conn);
/* It had a backlog after a flush, and now has none. */
void mesh_conn_drained(struct mesh *mesh, struct conn *conn);

#endif
