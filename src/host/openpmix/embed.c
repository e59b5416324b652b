/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/embed.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/openpmix/private_api.h"
#include "util/descriptor.h"
#include "util/mem.h"

/* Its own handshakes have some hundred bytes. */
#define HANDSHAKE_BYTES_MAX 32768
/* A debugger may hold a rank for long, which costs only a socket. */
#define HANDSHAKE_WAIT_SECONDS (24 * 3600)

static bool is_starting;

/* OpenPMIx always listens. So it is given a descriptor where nothing arrives.
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int listen(int fd, int backlog)
{
	int silent, result;

	if (!is_starting)
		return (int) syscall(SYS_listen, fd, backlog);
	silent = eventfd(0, EFD_CLOEXEC);
	result = silent < 0 || dup2(silent, fd) < 0 ? -1 : 0;
	fd_close(&silent);
	return result;
}

static bool is_socket(int fd)
{
	return !getsockopt(fd, SOL_SOCKET, SO_TYPE, &(int){ 0 },
			   &(socklen_t){ sizeof(int) });
}

/* Its thread is left with an event base that has nothing to do. */
static void move_to(struct event_base *base)
{
	pmix_hotel_t *cache = &pmix_globals.notifications;

	pmix_globals.evbase = cache->evbase = base;
	for (int i = 0; i < cache->num_rooms; i++)
		event_base_set(base, &cache->rooms[i].eviction_timer_event);
}

const char *embed_start(struct event_base *base, pmix_server_module_t *module,
			pmix_info_t *infos, size_t count)
{
	pmix_status_t status;
	bool listens;

	is_starting = true;
	status = PMIx_server_init(module, infos, count);
	is_starting = false;
	if (status != PMIX_SUCCESS)
		return PMIx_Error_string(status);
	listens = is_socket(pmix_ptl_base.listener.socket);
	pmix_ptl_base_stop_listening();
	if (listens)
		return "it takes connections past the check of their user, as it does not call listen()";
	move_to(base);
	return NULL;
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

static void hand_over(pmix_pending_connection_t *connection)
{
	event_assign(&connection->ev, pmix_globals.evbase, connection->sd,
		     EV_READ, pmix_ptl_base_connection_handler, connection);
#if PMIX_VERSION_MAJOR >= 7
	/* Its handler takes it off this list. */
	pmix_list_append(&pmix_ptl_base.pending_connections,
			 &connection->super);
#endif
	pmix_ptl_base_connection_handler(connection->sd, EV_READ, connection);
}

/* OpenPMIx reads a handshake blocking, so it gets only a whole one. */
static void await_handshake(evutil_socket_t unused, short events, void *arg)
{
	pmix_pending_connection_t *connection = arg;
	struct timeval wait = { HANDSHAKE_WAIT_SECONDS, 0 };
	int fd = connection->sd, present = 0;
	size_t needed;

	ioctl(fd, FIONREAD, &present);
	needed = handshake_bytes(fd);
	if ((size_t) present >= needed) {
		if (events)
			set_low_water(fd, 1);
		hand_over(connection);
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

void embed_take_connection(int fd)
{
	pmix_pending_connection_t *connection =
		mem_check(PMIX_NEW(pmix_pending_connection_t));

	connection->protocol = pmix_ptl_base.listener.protocol;
	connection->sd = fd;
	await_handshake(-1, 0, connection);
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

void embed_take_any_credential(void)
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
