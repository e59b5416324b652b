/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All of the links' logic, with no I/O or clock of its own. links.c runs it on
 * sockets and libfabric; tests run thousands in one process, in virtual time.
 */
#ifndef PMIX_FAB_MESH_H
#define PMIX_FAB_MESH_H

#include "link/mesh_io.h"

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
void mesh_put_card(const struct mesh *mesh, struct writer *out);
void mesh_get_card(struct mesh *mesh, struct reader *in);
size_t mesh_backlog(const struct mesh *mesh);
enum link_way mesh_way(const struct mesh *mesh, uint32_t id);
void mesh_get_stats(const struct mesh *mesh, struct links_stats *stats);
void mesh_avoid_fabric(struct mesh *mesh, bool avoid);
void mesh_leave(struct mesh *mesh);

/* The connection in use, or NULL. */
const struct conn *mesh_conn_to(const struct mesh *mesh, uint32_t id);

/* Events. Only these lead to calls of links_ops. */
void mesh_expire(struct mesh *mesh);
void mesh_settle(struct mesh *mesh);

void mesh_conn_ready(struct mesh *mesh, struct conn *conn);
/* The length of the payload behind `header`, or -errno to close `conn`. */
ssize_t mesh_conn_measure(const struct conn *conn, const uint8_t *header);
/* `payload` has that length, and is NULL for 0. */
void mesh_conn_receive(struct mesh *mesh, struct conn *conn,
		       const uint8_t *header, struct blob *payload);
/* It had a backlog after a flush, and now has none. */
void mesh_conn_drained(struct mesh *mesh, struct conn *conn);
/* `error` is an errno value, or 0. The mesh then calls io->close. */
void mesh_conn_closed(struct mesh *mesh, struct conn *conn, int error);
void mesh_accept_failed(struct mesh *mesh, int error);

void mesh_fabric_opened(struct mesh *mesh, const char *provider,
			const void *name, size_t len, bool is_polled);
/* `why` is NULL if that is no trouble. */
void mesh_fabric_failed(struct mesh *mesh, const char *why);
void mesh_fabric_receive(struct mesh *mesh, const void *data, size_t len);
void mesh_fabric_writable(struct mesh *mesh);
void mesh_fabric_peer_failed(struct mesh *mesh, fabric_addr_t address,
			     const char *why);

#endif
