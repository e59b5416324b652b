/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A mesh's connections as TCP sockets: listener, dials and health. */
#ifndef PMIX_FAB_SOCKETS_H
#define PMIX_FAB_SOCKETS_H

#include "link/mesh.h"

/* Connections that have yet to show the key. One more drops the oldest. */
#define SOCKETS_STRANGERS_MAX 128

struct sockets;

/* For `outlasts`, see tcp_keep_alive(). */
struct sockets *sockets_create(struct event_base *base, usec_t silence_limit,
			       bool is_head, bool outlasts);

/* Call before the loop runs. Takes over `listener`, which may be -1. */
void sockets_serve(struct sockets *sockets, struct mesh *mesh, int listener);

/* As links_divert_strangers(). */
void sockets_divert(struct sockets *sockets, link_divert_f *divert, void *arg);

/* Closes all, and does not tell the mesh. */
void sockets_destroy(struct sockets *sockets);

/* As in struct mesh_io. */
struct conn *sockets_dial(struct sockets *sockets,
			  const struct sockaddr_storage *address, bool is_head);
void sockets_queue(struct conn *conn, const struct engine_message *frame);
void sockets_flush(struct conn *conn);
size_t sockets_backlog(const struct sockets *sockets, const struct conn *conn);
void sockets_close(struct conn *conn);

enum tcp_health sockets_health(const struct conn *conn, usec_t limit);

#endif
