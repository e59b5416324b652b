/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/receiver.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "util/macros.h"

/* Longer requests are read straight to their place. */
#define READ_BYTES 8192

struct receiver {
	pmix_peer_t *peer;
	/* The request that has begun to come. `filled` counts its header too.
	 */
	pmix_ptl_hdr_t header;
	char *body;
	size_t filled;
};

static void dispatch(struct receiver *receiver)
{
	pmix_ptl_posted_recv_t *handler;
	pmix_buffer_t in;

	PMIX_CONSTRUCT(&in, pmix_buffer_t);
	in.type = receiver->peer->nptr->compat.type;
	in.base_ptr = in.unpack_ptr = receiver->body;
	in.bytes_allocated = in.bytes_used = receiver->header.nbytes;
	in.pack_ptr = in.base_ptr + in.bytes_used;
	receiver->body = NULL;
	receiver->filled = 0;
	PMIX_LIST_FOREACH (handler, &pmix_ptl_base.posted_recvs,
			   pmix_ptl_posted_recv_t) {
		if (handler->tag == receiver->header.tag ||
		    handler->tag == UINT32_MAX) {
			handler->cbfunc(receiver->peer, &receiver->header, &in,
					handler->cbdata);
			break;
		}
	}
	PMIX_DESTRUCT(&in);
}

/* Where the next bytes belong, and how many. */
static char *vacancy(struct receiver *receiver, size_t *len)
{
	size_t header_len = sizeof(receiver->header);

	*len = header_len - receiver->filled +
	       (receiver->body ? receiver->header.nbytes : 0);
	return receiver->body ?
		       receiver->body + (receiver->filled - header_len) :
		       (char *) &receiver->header + receiver->filled;
}

static void advance(struct receiver *receiver, size_t len)
{
	pmix_ptl_hdr_t *header = &receiver->header;

	receiver->filled += len;
	if (!receiver->body && receiver->filled == sizeof(*header)) {
		header->pindex = (int32_t) ntohl((uint32_t) header->pindex);
		header->tag = ntohl(header->tag);
		header->nbytes = ntohl((uint32_t) header->nbytes);
		receiver->body = mem_resize(NULL, MAX(header->nbytes, 1), 1);
	}
	if (receiver->body &&
	    receiver->filled == sizeof(*header) + header->nbytes)
		dispatch(receiver);
}

static void on_readable(evutil_socket_t fd, short events, void *arg)
{
	struct receiver *receiver = arg;
	pmix_peer_t *peer = receiver->peer;
	char bytes[READ_BYTES], *place;
	size_t room, len;
	ssize_t got;

	place = vacancy(receiver, &room);
	got = room > sizeof(bytes) ? read(fd, place, room) :
				     read(fd, bytes, sizeof(bytes));
	if (got <= 0) {
		if (!got || (errno != EAGAIN && errno != EINTR))
			pmix_ptl_base_recv_handler(fd, events, peer);
		return;
	}
	if (room > sizeof(bytes)) {
		advance(receiver, (size_t) got);
		return;
	}
	PMIX_RETAIN(peer);
	for (size_t used = 0; used < (size_t) got && peer->recv_ev_active;
	     used += len) {
		place = vacancy(receiver, &room);
		len = MIN(room, (size_t) got - used);
		memcpy(place, bytes + used, len);
		advance(receiver, len);
	}
	PMIX_RELEASE(peer);
}

struct receiver *receiver_create(pmix_peer_t *peer)
{
	struct receiver *receiver = mem_new(struct receiver);

	receiver->peer = peer;
	if (peer->recv_ev_active && !peer->recv_msg) {
		event_del(&peer->recv_event);
		event_assign(&peer->recv_event, pmix_globals.evbase, peer->sd,
			     EV_READ | EV_PERSIST, on_readable, receiver);
		event_add(&peer->recv_event, NULL);
	}
	return receiver;
}

void receiver_destroy(struct receiver *receiver)
{
	if (receiver)
		free(receiver->body);
	free(receiver);
}
