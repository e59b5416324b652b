/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/network_measure.h"

#include <errno.h>
#include <ifaddrs.h>
#include <limits.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "io/listen.h"
#include "io/tcp.h"
#include "util/descriptor.h"
#include "util/file.h"
#include "util/macros.h"

#define CONTACT_KEY "slurm.fab.check.node.%u"
#define TROUBLE_KEY "slurm.fab.check.trouble"
/* Enough for a lost packet to be sent again twice. */
#define PATIENCE MILLISECONDS(3500)
#define ROUND_TRIPS 20
#define ROUND_TRIPS_SPAN MILLISECONDS(500)
#define FULL_PACKETS 3
#define BULK_SPAN MILLISECONDS(250)
#define BULK_FIRST_BYTES (32 << 10)
#define BULK_LAST_BYTES (16 << 20)
#define PIECE_BYTES (128 << 10)
#define TROUBLE_KBIT_PER_S 50000

struct contact {
	struct sockaddr_storage address;
	uint8_t token[16];
};

struct responder {
	int listener;
	struct contact contact;
	pthread_t thread;
};

/* Moves `len` bytes, of no meaning if `bytes` is NULL. Returns 0 or an errno.
 */
static int transfer(int fd, short direction, void *bytes, size_t len,
		    usec_t deadline)
{
	char filler[PIECE_BYTES];

	if (!bytes && direction == POLLOUT)
		memset(filler, 0, MIN(len, sizeof(filler)));
	for (size_t done = 0; done < len;) {
		char *place = bytes ? (char *) bytes + done : filler;
		size_t piece = MIN(len - done, sizeof(filler));
		usec_t now = clock_now();
		ssize_t moved = direction == POLLOUT ?
					send(fd, place, piece, MSG_NOSIGNAL) :
					recv(fd, place, piece, 0);

		if (moved > 0)
			done += (size_t) moved;
		else if (!moved || errno != EAGAIN)
			return moved ? errno : ECONNRESET;
		else if (now >= deadline ||
			 !poll(&(struct pollfd){ fd, direction, 0 }, 1,
			       (int) ((deadline - now) / 1000)))
			return ETIMEDOUT;
	}
	return 0;
}

/* Each message is a length and so many bytes, and is answered with one. */
static void respond(int fd, const struct contact *own)
{
	uint8_t token[sizeof(own->token)];
	uint32_t len;

	if (transfer(fd, POLLIN, token, sizeof(token),
		     clock_now() + PATIENCE) ||
	    sodium_memcmp(token, own->token, sizeof(token)))
		return;
	while (!transfer(fd, POLLIN, &len, sizeof(len),
			 clock_now() + PATIENCE) &&
	       !transfer(fd, POLLIN, NULL, ntohl(len),
			 clock_now() + PATIENCE) &&
	       !transfer(fd, POLLOUT, NULL, 1, clock_now() + PATIENCE))
		continue;
}

/* Until the listener is shut down. */
static void *respond_to_all(void *arg)
{
	const struct responder *responder = arg;
	struct pollfd listener = { responder->listener, POLLIN, 0 };

	while (poll(&listener, 1, -1) > 0 && listener.revents == POLLIN) {
		int fd = tcp_accept(listener.fd);

		if (fd >= 0)
			respond(fd, &responder->contact);
		fd_close(&fd);
	}
	return NULL;
}

/* False after noting the error. */
static bool time_message(int fd, uint32_t len, struct trial *trial,
			 usec_t *took)
{
	usec_t start = clock_now(), deadline = start + PATIENCE;
	int error = transfer(fd, POLLOUT, &(uint32_t){ htonl(len) },
			     sizeof(len), deadline);

	if (!error)
		error = transfer(fd, POLLOUT, NULL, len, deadline);
	if (!error)
		error = transfer(fd, POLLIN, NULL, 1, deadline);
	trial->error = (uint32_t) error;
	*took = MAX(clock_now() - start, 1);
	return !error;
}

/* The fastest has waited least for other work. */
static bool time_round_trips(int fd, struct trial *trial)
{
	usec_t until = clock_now() + ROUND_TRIPS_SPAN, took;

	for (int i = 0; i < ROUND_TRIPS && clock_now() < until; i++) {
		if (!time_message(fd, 0, trial, &took))
			return false;
		trial->round_trip_us =
			(uint32_t) (i ? MIN(trial->round_trip_us, took) : took);
	}
	return true;
}

/* Only the longest messages count, as a short one may pass within a burst. */
static bool time_bulk(int fd, struct trial *trial)
{
	usec_t until = clock_now() + BULK_SPAN, took;
	uint64_t earlier = 0, rate = 0;

	for (uint32_t len = BULK_FIRST_BYTES;
	     len <= BULK_LAST_BYTES && clock_now() < until; len *= 2) {
		if (!time_message(fd, len, trial, &took))
			return false;
		earlier = rate;
		rate = (uint64_t) len * NBBY * 1000 /
		       MAX(took - MIN(took, trial->round_trip_us),
			   took / 2 + 1);
		trial->kbit_per_s =
			(uint32_t) MIN(MAX(MAX(rate, earlier), 1), UINT32_MAX);
	}
	return true;
}

static struct tcp_info read_kernel(int fd)
{
	struct tcp_info info = { 0 };

	getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info,
		   &(socklen_t){ sizeof(info) });
	return info;
}

static bool format_host(const void *address, char host[NI_MAXHOST])
{
	return address &&
	       !getnameinfo(address, sizeof(struct sockaddr_in6), host,
			    NI_MAXHOST, NULL, 0, NI_NUMERICHOST);
}

/* One connection cannot fill a fast link, so its rate does not show this. */
static uint32_t read_link_speed(int fd)
{
	struct sockaddr_storage own = { 0 };
	struct ifaddrs *all = NULL;
	char own_host[NI_MAXHOST], host[NI_MAXHOST];
	char path[PATH_MAX] = "", speed[sizeof("-2147483648\n")] = "";

	getsockname(fd, (struct sockaddr *) &own, &(socklen_t){ sizeof(own) });
	if (!format_host(&own, own_host) || getifaddrs(&all))
		return 0;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next)
		if (format_host(one->ifa_addr, host) && !strcmp(host, own_host))
			(void) snprintf(path, sizeof(path),
					"/sys/class/net/%s/speed",
					one->ifa_name);
	freeifaddrs(all);
	file_read_start(path, speed, sizeof(speed));
	return (uint32_t) MAX(strtol(speed, NULL, 10), 0);
}

static int dial(int fd, struct contact *partner)
{
	int error =
		poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, PATIENCE / 1000) ?
			-tcp_connect_result(fd) :
			ETIMEDOUT;

	return error ? error :
		       transfer(fd, POLLOUT, partner->token,
				sizeof(partner->token), clock_now() + PATIENCE);
}

static enum trial_outcome run_trial(int fd, struct contact *partner,
				    struct trial *trial)
{
	usec_t took;

	if ((trial->error = (uint32_t) (fd < 0 ? -fd : dial(fd, partner))))
		return TRIAL_NO_CONNECTION;
	trial->mtu = read_kernel(fd).tcpi_pmtu;
	trial->link_mbit_per_s = read_link_speed(fd);
	if (!time_round_trips(fd, trial))
		return TRIAL_NO_ANSWER;
	if (!time_message(fd, FULL_PACKETS * trial->mtu, trial, &took))
		return TRIAL_NO_FULL_PACKETS;
	return time_bulk(fd, trial) ? TRIAL_PASSED : TRIAL_NO_BULK;
}

/* False if the partner has no port, and so says that itself. */
static bool try_partner(struct trial *trial)
{
	char key[PMIX_MAX_KEYLEN];
	struct contact partner;
	struct tcp_info info;
	int fd;

	(void) snprintf(key, sizeof(key), CONTACT_KEY, trial->to);
	if (!ranks_look_up(key, &partner, sizeof(partner)))
		return false;
	fd = tcp_connect(&partner.address);
	trial->outcome = run_trial(fd, &partner, trial);
	info = read_kernel(fd);
	trial->segments = info.tcpi_segs_out;
	trial->retransmissions = info.tcpi_total_retrans;
	/* What is still unsent must not load the link during the next trial. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ true, 0 },
		   sizeof(struct linger));
	if (fd >= 0)
		close(fd);
	return true;
}

static bool start_responder(struct responder *responder, uint32_t node,
			    const struct network_site *site)
{
	char key[PMIX_MAX_KEYLEN];

	if (!site->address.ss_family ||
	    (responder->listener =
		     tcp_listen(site->address.ss_family, site->first_port,
				site->last_port)) < 0)
		return false;
	responder->contact.address = site->address;
	address_set_port(&responder->contact.address,
			 tcp_port(responder->listener));
	randombytes_buf(responder->contact.token,
			sizeof(responder->contact.token));
	if (pthread_create(&responder->thread, NULL, respond_to_all,
			   responder)) {
		close(responder->listener);
		return false;
	}
	(void) snprintf(key, sizeof(key), CONTACT_KEY, node);
	ranks_publish(key, &responder->contact, sizeof(responder->contact));
	return true;
}

bool network_measure(const struct place *place, const struct network_site *site,
		     struct writer *out)
{
	struct responder responder = { 0 };
	bool responds = place->leads && place->node_count > 1 &&
			start_responder(&responder, place->node, site);
	struct trial trials[PARTNERS_MAX] = { 0 };
	bool is_troubled = false;
	uint32_t count = 0;

	/* In each turn, a node calls one partner and is called by one. */
	for (uint32_t turn = 0; turn < ranks_partner_count(place); turn++) {
		struct trial *trial = &trials[count];

		ranks_barrier();
		trial->to = ranks_partner(place, turn);
		if (!place->leads || !try_partner(trial))
			continue;
		is_troubled |= trial->outcome != TRIAL_PASSED ||
			       trial->kbit_per_s < TROUBLE_KBIT_PER_S;
		count++;
	}
	if (is_troubled)
		ranks_publish(TROUBLE_KEY, &is_troubled, sizeof(is_troubled));
	ranks_barrier();
	if (responds) {
		shutdown(responder.listener, SHUT_RDWR);
		pthread_join(responder.thread, NULL);
		close(responder.listener);
	}
	put_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		trial_encode(out, &trials[i]);
	return ranks_look_up(TROUBLE_KEY, &is_troubled, sizeof(is_troubled));
}
