/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The wire. A packet is sent until the peer answers with a status, and a
 * thread answers whether or not the program polls, as a NIC does. Packets are
 * numbered for each peer, and only WINDOW numbers are in use at a time, which
 * is what lets the receiver tell a repeat from a late arrival.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "emulator.h"

#define WINDOW 32
#define RETRANSMIT_AFTER MILLISECONDS(20)
#define NOT_READY_PAUSE 200
#define RETRY_FOREVER 7
#define SOCKET_BUFFER_BYTES (4 << 20)
#define NEVER UINT64_MAX

/* Both ends are on one machine, so byte order does not matter. */
struct header {
	uint64_t number;
	union ibv_gid source;
	uint32_t source_qkey, qkey;
	/* How often the packet has been refused so far. */
	uint32_t refusals;
	uint16_t is_answer, status;
};

struct send {
	uint64_t number;
	usec_t due, unanswered_since;
	unsigned int refusals;
	TAILQ_ENTRY(send) link;
	struct packet packet;
};

/* A repeat gets the same answer, or a refused packet could still arrive. */
struct verdict {
	uint64_t number;
	uint32_t refusals;
	enum status status;
};

struct peer {
	struct sockaddr_in address;
	uint32_t qkey;
	TAILQ_HEAD(, send) sends;
	uint64_t last_sent, highest_received;
	struct verdict verdicts[WINDOW];
	bool has_answered;
	SLIST_ENTRY(peer) link;
};

struct nic {
	struct ibv_qp *qp;
	union ibv_gid gid;
	uint32_t qkey;
	unsigned int retries;
	int socket, doorbell;
	pthread_t thread;
	usec_t asleep_until;
	bool stopping;
	unsigned short random_state[3];
	SLIST_HEAD(, peer) peers;
};

static uint64_t random_below(struct nic *nic, uint64_t limit)
{
	return limit ? (uint64_t) nrand48(nic->random_state) % limit : 0;
}

static struct peer *peer_for(struct nic *nic, const struct sockaddr_in *address,
			     uint32_t qkey)
{
	struct peer *peer;

	for (peer = SLIST_FIRST(&nic->peers); peer;
	     peer = SLIST_NEXT(peer, link))
		if (peer->qkey == qkey &&
		    peer->address.sin_port == address->sin_port &&
		    peer->address.sin_addr.s_addr == address->sin_addr.s_addr)
			return peer;

	peer = emulator_alloc(sizeof(*peer));
	peer->address = *address;
	peer->qkey = qkey;
	TAILQ_INIT(&peer->sends);
	SLIST_INSERT_HEAD(&nic->peers, peer, link);
	return peer;
}

static void transmit(const struct nic *nic, struct peer *peer,
		     struct header *header, void *data, size_t len)
{
	struct iovec parts[] = { { header, sizeof(*header) }, { data, len } };
	struct msghdr message = { .msg_name = &peer->address,
				  .msg_namelen = sizeof(peer->address),
				  .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts) };

	/* The first try may only report an earlier packet's closed port. */
	if (!faults_drop(nic->qp, peer->address.sin_addr) &&
	    sendmsg(nic->socket, &message, 0) < 0 && errno == ECONNREFUSED)
		sendmsg(nic->socket, &message, 0);
}

static void finish(struct nic *nic, struct peer *peer, struct send *send,
		   enum status status)
{
	if (status == STATUS_OK) {
		counter_add(COUNT_SENT_PACKETS, 1);
		counter_add(COUNT_SENT_BYTES, (int64_t) send->packet.len);
	} else {
		counter_add(COUNT_FAILED_SENDS, 1);
	}
	qp_complete_send(nic->qp, &send->packet, status);
	TAILQ_REMOVE(&peer->sends, send, link);
	free(send);
}

static void attempt(struct nic *nic, struct peer *peer, struct send *send,
		    usec_t now)
{
	struct header header = { .number = send->number,
				 .source = nic->gid,
				 .source_qkey = nic->qkey,
				 .qkey = peer->qkey,
				 .refusals = send->refusals };

	if (!send->unanswered_since)
		send->unanswered_since = now;
	send->due = now + RETRANSMIT_AFTER;
	transmit(nic, peer, &header, send->packet.data, send->packet.len);
}

/* Sends what is due, and returns when more will be. */
static usec_t serve(struct nic *nic, struct peer *peer)
{
	usec_t now = emulator_now(), next = NEVER;
	struct send *send, *following;
	uint64_t oldest = 0;

	TAILQ_FOREACH_SAFE (send, &peer->sends, link, following) {
		if (send->unanswered_since &&
		    now - send->unanswered_since >=
			    faults_of(nic->qp)->timeout) {
			finish(nic, peer, send,
			       peer->has_answered ? STATUS_UNRESPONSIVE :
						    STATUS_UNREACHABLE);
			continue;
		}
		if (!oldest)
			oldest = send->number;
		if (send->number >= oldest + WINDOW)
			break;
		if (send->due <= now)
			attempt(nic, peer, send, now);
		next = MIN(next, send->due);
	}
	return next;
}

void nic_send(struct nic *nic, const struct packet *packet)
{
	const struct faults *faults = faults_of(nic->qp);
	const struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t) packet->qp_number),
		.sin_addr = gid_address(&packet->gid),
	};
	struct peer *peer = peer_for(nic, &address, packet->qkey);
	struct send *send = emulator_alloc(sizeof(*send));

	memcpy(&send->packet, packet,
	       offsetof(struct packet, data) + packet->len);
	send->number = ++peer->last_sent;
	send->due = emulator_now() + faults->delay +
		    random_below(nic, faults->reorder);
	TAILQ_INSERT_TAIL(&peer->sends, send, link);

	if (serve(nic, peer) < nic->asleep_until) {
		nic->asleep_until = 0;
		eventfd_write(nic->doorbell, 1);
	}
}

static void take_answer(struct nic *nic, struct peer *peer,
			const struct header *header)
{
	struct send *send = TAILQ_FIRST(&peer->sends);

	while (send && send->number != header->number)
		send = TAILQ_NEXT(send, link);
	if (!send || send->refusals != header->refusals)
		return;

	peer->has_answered = true;
	if (header->status == STATUS_NOT_READY &&
	    (send->refusals++ < nic->retries ||
	     nic->retries == RETRY_FOREVER)) {
		send->unanswered_since = 0;
		send->due = emulator_now() + NOT_READY_PAUSE;
	} else {
		finish(nic, peer, send, header->status);
	}
}

static enum status take_packet(struct nic *nic, struct peer *peer,
			       const struct header *header,
			       const struct packet *packet)
{
	struct verdict *last = &peer->verdicts[header->number % WINDOW];
	enum status status = STATUS_NOT_READY;

	if (header->qkey != nic->qkey)
		return STATUS_BAD_DESTINATION_QP;
	if (header->number < last->number ||
	    (header->number == last->number &&
	     header->refusals <= last->refusals))
		return last->status;

	if (random_below(nic, 100) >= faults_of(nic->qp)->no_receives)
		status = qp_deliver(nic->qp, packet);
	*last = (struct verdict){ header->number, header->refusals, status };
	if (status == STATUS_NOT_READY)
		counter_add(COUNT_NOT_READY, 1);
	if (status != STATUS_OK)
		return status;

	counter_add(COUNT_RECEIVED_PACKETS, 1);
	counter_add(COUNT_RECEIVED_BYTES, (int64_t) packet->len);
	if (header->number < peer->highest_received)
		counter_add(COUNT_REORDERED, 1);
	peer->highest_received = MAX(peer->highest_received, header->number);
	return STATUS_OK;
}

/* With MSG_ERRQUEUE, it reads our own packets that met a closed port. */
static bool receive(struct nic *nic, int flags)
{
	struct header header;
	struct packet packet;
	struct sockaddr_in address;
	struct iovec parts[] = { { &header, sizeof(header) },
				 { packet.data, sizeof(packet.data) } };
	struct msghdr message = { .msg_name = &address,
				  .msg_namelen = sizeof(address),
				  .msg_iov = parts,
				  .msg_iovlen = ARRAY_SIZE(parts) };
	ssize_t len = recvmsg(nic->socket, &message, flags);
	struct peer *peer;

	if (len < (ssize_t) sizeof(header))
		return len >= 0;
	if (faults_drop(nic->qp, address.sin_addr) ||
	    (flags && header.is_answer))
		return true;

	if (flags)
		header.status = STATUS_BAD_DESTINATION_QP;
	if (flags || header.is_answer) {
		take_answer(nic, peer_for(nic, &address, header.qkey), &header);
		return true;
	}

	peer = peer_for(nic, &address, header.source_qkey);
	packet.gid = header.source;
	packet.qp_number = ntohs(address.sin_port);
	packet.len = (size_t) len - sizeof(header);
	header.status = take_packet(nic, peer, &header, &packet);
	header.is_answer = true;
	transmit(nic, peer, &header, NULL, 0);
	return true;
}

/* Returns whether the socket has errors to report. */
static bool sleep_until(struct nic *nic, usec_t due)
{
	struct pollfd waits[] = { { .fd = nic->socket, .events = POLLIN },
				  { .fd = nic->doorbell, .events = POLLIN } };
	usec_t now = emulator_now(), span = due > now ? due - now : 0;
	struct timespec timeout = { (time_t) (span / SECONDS(1)),
				    (long) (span % SECONDS(1)) * 1000 };
	eventfd_t rings;

	nic->asleep_until = due;
	emulator_unlock();
	ppoll(waits, ARRAY_SIZE(waits), due == NEVER ? NULL : &timeout, NULL);
	if (waits[1].revents)
		eventfd_read(nic->doorbell, &rings);
	emulator_lock();
	return waits[0].revents & POLLERR;
}

static void *run(void *arg)
{
	struct nic *nic = arg;
	usec_t due = 0;

	emulator_lock();
	while (!nic->stopping) {
		if (sleep_until(nic, due))
			receive(nic, MSG_ERRQUEUE);
		for (int i = 0; i < 4 * WINDOW && receive(nic, 0); i++)
			continue;

		due = NEVER;
		for (struct peer *peer = SLIST_FIRST(&nic->peers); peer;
		     peer = SLIST_NEXT(peer, link)) {
			usec_t next = serve(nic, peer);

			due = MIN(due, next);
		}
	}
	emulator_unlock();
	return NULL;
}

static bool open_socket(struct nic *nic)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr = gid_address(&nic->gid) };
	const int on = 1, size = SOCKET_BUFFER_BYTES;
	socklen_t len = sizeof(address);

	nic->socket =
		socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (nic->socket < 0 ||
	    setsockopt(nic->socket, IPPROTO_IP, IP_RECVERR, &on, sizeof(on)) ||
	    setsockopt(nic->socket, SOL_SOCKET, SO_RCVBUF, &size,
		       sizeof(size)) ||
	    bind(nic->socket, (struct sockaddr *) &address, len) ||
	    getsockname(nic->socket, (struct sockaddr *) &address, &len))
		return false;
	nic->qp->qp_num = ntohs(address.sin_port);
	return true;
}

static bool start_thread(struct nic *nic)
{
	sigset_t all, before;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&nic->thread, NULL, run, nic);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error)
		pthread_setname_np(nic->thread, "efa-emulator");
	errno = error;
	return !error;
}

static void nic_free(struct nic *nic)
{
	struct send *send, *next;
	struct peer *peer;

	while ((peer = SLIST_FIRST(&nic->peers))) {
		SLIST_REMOVE_HEAD(&nic->peers, link);
		TAILQ_FOREACH_SAFE (send, &peer->sends, link, next)
			free(send);
		free(peer);
	}
	if (nic->socket >= 0)
		close(nic->socket);
	if (nic->doorbell >= 0)
		close(nic->doorbell);
	free(nic);
}

struct nic *nic_create(struct ibv_qp *qp)
{
	struct nic *nic = emulator_alloc(sizeof(*nic));

	nic->qp = qp;
	nic->gid = device_gid(qp->context);
	nic->retries = RETRY_FOREVER;
	nic->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (open_socket(nic) && nic->doorbell >= 0 && start_thread(nic))
		return nic;
	nic_free(nic);
	return NULL;
}

void nic_destroy(struct nic *nic)
{
	emulator_lock();
	nic->stopping = true;
	eventfd_write(nic->doorbell, 1);
	emulator_unlock();
	pthread_join(nic->thread, NULL);
	nic_free(nic);
}

void nic_set_qkey(struct nic *nic, uint32_t qkey)
{
	nic->qkey = qkey;
}

void nic_set_retries(struct nic *nic, unsigned int when_not_ready)
{
	nic->retries = when_not_ready;
}
