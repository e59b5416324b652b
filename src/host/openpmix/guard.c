/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx listens on a loopback TCP port, and believes the uid that a client
 * claims. It has no hook for a new connection, so this file stands in for the C
 * library's accept(), and asks the kernel who owns the other end. A stranger is
 * gone before OpenPMIx reads a byte. It reads a handshake blocking, so it gets
 * a connection only when all of that has come.
 *
 * OpenPMIx 4 accepts on a thread of its own.
 */
#include "host/openpmix/guard.h"

#include <errno.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/openpmix/private_api.h"
#include "io/owner.h"
#include "util/descriptor.h"
#include "util/mem.h"

/* No process may have more, unless fs.nr_open is raised. */
#define FDS_MAX (1 << 20)
/* Its own handshakes have some hundred bytes. */
#define HANDSHAKE_BYTES_MAX 32768
/* A debugger may hold a rank for long, and a waiting one costs only a socket.
 */
#define HANDSHAKE_WAIT_SECONDS (24 * 3600)

/* In network order; 0 for all. */
static _Atomic uint16_t guarded_port;
static bool is_lifted;
static _Atomic int64_t last_refused;
static struct event *_Atomic refusal_event;
static void (*report_refusal)(int64_t owner);
/* By descriptor: it has passed, and its client has yet to be announced. */
static atomic_bool vetted[FDS_MAX];

static void refuse(int64_t owner)
{
	struct event *event = refusal_event;

	last_refused = owner;
	if (event)
		event_active(event, 0, 0);
}

static bool may_enter(int fd)
{
	/* The port has the same place in an address of either family. */
	struct sockaddr_in6 ours = { 0 };
	socklen_t len = sizeof(ours);
	uint16_t port = guarded_port;
	struct tcp_owner owner = { 0 };
	int error;

	if (getsockname(fd, (struct sockaddr *) &ours, &len))
		return false;
	if (port && (ours.sin6_family == AF_UNIX || ours.sin6_port != port))
		return true;

	error = fd < FDS_MAX ? tcp_owner_of(fd, &owner) : -EMFILE;
	if (error || owner.uid != geteuid()) {
		if (error != -ENOTCONN)
			refuse(error ? error : (int64_t) owner.uid);
		return false;
	}
	vetted[fd] = true;
	return true;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict len)
{
	int fd = accept4(listener, address, len, SOCK_CLOEXEC);

	if (is_lifted || (fd < 0 && errno != EMFILE && errno != ENFILE))
		return fd;
	/* OpenPMIx would stop listening, and leave its clients to wait. */
	if (fd < 0)
		refuse(-EMFILE);
	else if (may_enter(fd))
		return fd;
	fd_close(&fd);
	errno = EAGAIN;
	return -1;
}

void guard_lift(void)
{
	is_lifted = true;
}

bool guard_has_vetted(int fd)
{
	return fd >= 0 && fd < FDS_MAX && atomic_exchange(&vetted[fd], false);
}

static void on_refusal(evutil_socket_t fd, short events, void *arg)
{
	report_refusal(last_refused);
}

/* As far as can be told from what has come. */
static size_t handshake_bytes(int fd)
{
	pmix_ptl_hdr_t header;

	if (recv(fd, &header, sizeof(header), MSG_PEEK | MSG_DONTWAIT) !=
	    sizeof(header))
		return sizeof(header);
	return sizeof(header) + header.nbytes;
}

static void set_low_water(int fd, size_t bytes)
{
	setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){ (int) bytes },
		   sizeof(int));
}

static bool has_hung_up(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLRDHUP }, 1, 0) >
	       0;
}

/* First with EV_WRITE, by OpenPMIx. */
static void await_handshake(evutil_socket_t unused, short events, void *arg)
{
	pmix_pending_connection_t *connection = arg;
	struct timeval wait = { HANDSHAKE_WAIT_SECONDS, 0 };
	int fd = connection->sd, present = 0;
	size_t needed;

	ioctl(fd, FIONREAD, &present);
	needed = handshake_bytes(fd);
	if ((size_t) present >= needed) {
		if (events != EV_WRITE)
			set_low_water(fd, 1);
		pmix_ptl_base_connection_handler(-1, EV_WRITE, connection);
	} else if (events & EV_TIMEOUT || needed > HANDSHAKE_BYTES_MAX ||
		   has_hung_up(fd)) {
		close(fd);
		PMIX_RELEASE(connection);
	} else {
		set_low_water(fd, needed);
		event_base_once(pmix_globals.evbase, fd, EV_READ,
				await_handshake, connection, &wait);
	}
}

int guard_listener(void)
{
	return pmix_ptl_base.listener.socket;
}

static pmix_status_t believe(struct pmix_peer_t *peer,
			     const pmix_info_t directives[],
			     size_t directive_count, pmix_info_t **info,
			     size_t *info_count,
			     const pmix_byte_object_t *credential)
{
	return PMIX_SUCCESS;
}

static pmix_psec_module_t *believing_module(void)
{
	static pmix_psec_module_t module = { .name = (char *) "none",
					     .validate_cred = believe };

	return &module;
}

void guard_take_any_credential(void)
{
	static const char *const names[] = { "munge", "native", "none" };
	static pmix_psec_base_component_t components[ARRAY_SIZE(names)];
	static pmix_psec_base_active_module_t entries[ARRAY_SIZE(names)];

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		memcpy(components[i].base.pmix_mca_component_name, names[i],
		       strlen(names[i]));
		components[i].assign_module = believing_module;
		PMIX_CONSTRUCT(&entries[i].super, pmix_list_item_t);
		entries[i].component = &components[i];
		pmix_list_prepend(&pmix_psec_globals.actives,
				  &entries[i].super);
	}
}

void guard_narrow(uint16_t port, struct event_base *base,
		  void (*refused)(int64_t owner))
{
	report_refusal = refused;
	refusal_event = mem_check(event_new(base, -1, 0, on_refusal, NULL));
	guarded_port = htons(port);
	pmix_ptl_base.listener.cbfunc = await_handshake;
}
