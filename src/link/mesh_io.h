/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a mesh is made with. */
#ifndef PMIX_FAB_LINK_MESH_IO_H
#define PMIX_FAB_LINK_MESH_IO_H

#include <sys/socket.h>
#include <sys/uio.h>

#include "fabric/types.h"
#include "link/frame.h"

struct mesh;
struct peer;

/* A connection's part that is the mesh's. It starts zeroed. */
struct conn {
	/* NULL until a hello has shown who dialled it. */
	struct peer *peer;
};

/* None of these may call a mesh_ function. */
struct mesh_io {
	/* Never 0. */
	usec_t (*now)(void *arg);
	/* Call mesh_expire() at that time, instead of any set before. */
	void (*set_timer)(void *arg, usec_t when);
	/* Call mesh_settle() once the events at hand have been dealt with. */
	void (*defer)(void *arg);

	/* mesh_conn_ready() or mesh_conn_closed() follows. */
	struct conn *(*dial)(void *arg, const struct sockaddr_storage *address,
			     bool is_head);
	void (*queue)(struct conn *conn, const struct engine_message *frame);
	void (*flush)(struct conn *conn);
	/* Bytes that wait for `conn`, or for all connections if it is NULL. */
	size_t (*backlog)(void *arg, const struct conn *conn);
	/* The mesh hears no more of it. */
	void (*close)(struct conn *conn);

	/* As in fabric.h. */
	int (*fabric_add_peer)(void *arg, const void *name, size_t len,
			       fabric_addr_t *peer);
	int (*fabric_send)(void *arg, fabric_addr_t peer,
			   const struct iovec *parts, size_t count);
	void (*fabric_wake)(void *arg);
};

struct mesh_config {
	uint32_t self;
	uint32_t node_count;
	uint8_t key[LINK_KEY_BYTES];
	enum transport transport;
	struct sockaddr_storage head;
	/* With the port; AF_UNSPEC without a listener. */
	struct sockaddr_storage address;
	/* Whether mesh_fabric_opened() or mesh_fabric_failed() is to come. */
	bool expects_fabric;
};

#endif
