/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "io/tcp.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/macros.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define KEEPALIVE_PROBES 20
/* So that tcp_check() has a recent answer to count from. */
#define KEEPALIVE_GAP_MAX 10
#define KEEPALIVE_SECONDS_MAX 32767
/* Tries in a row that must go unanswered before a machine counts as silent. */
#define UNANSWERED_MIN 3
/* Beyond any round trip in a cluster, and a delayed acknowledgement. */
#define ANSWER_WAIT MILLISECONDS(250)

/* These options only tune, and a TCP socket takes them all. */
static void set_option(int fd, int level, int name, int value)
{
	(void) setsockopt(fd, level, name, &value, sizeof(value));
}

static int whole_seconds(usec_t span)
{
	return (int) MIN(MAX(span / SECONDS(1), 1), KEEPALIVE_SECONDS_MAX);
}

static socklen_t address_len(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					       sizeof(struct sockaddr_in6);
}

int tcp_connect(const struct sockaddr_storage *address)
{
	int fd = socket(address->ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);
	int error;

	if (fd < 0)
		return -errno;
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	if (!connect(fd, (const struct sockaddr *) address,
		     address_len(address)) ||
	    errno == EINPROGRESS)
		return fd;

	error = errno;
	close(fd);
	return -error;
}

int tcp_connect_result(int fd)
{
	int error = 0;
	socklen_t len = sizeof(error);

	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &len))
		return -errno;
	return -error;
}

int tcp_accept(int listener)
{
	int fd = socket_accept(listener);

	if (fd < 0)
		return -errno;
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	return fd;
}

void tcp_defer_accept(int listener, usec_t limit)
{
	set_option(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT,
		   whole_seconds(limit));
}

static int keepalive_gap(usec_t limit)
{
	return MIN(whole_seconds(limit / KEEPALIVE_PROBES), KEEPALIVE_GAP_MAX);
}

/* Silence may begin just before our first probe, and after theirs. */
usec_t tcp_outlast(usec_t limit)
{
	return limit + 2 * SECONDS(keepalive_gap(limit));
}

void tcp_keep_alive(int fd, usec_t limit, bool outlast)
{
	int gap = keepalive_gap(limit);

	set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, gap);
	set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, gap);
	set_option(
		fd, IPPROTO_TCP, TCP_KEEPCNT,
		MAX(howmany(whole_seconds(outlast ? tcp_outlast(limit) : limit),
			    gap),
		    2));
	set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
}

/* A receiver that is out of memory drops data too, but it answers each try. */
static bool goes_unanswered(const struct tcp_info *info, usec_t slack)
{
	usec_t since_try = MILLISECONDS(info->tcpi_last_data_sent);
	bool tried_since_answer =
		since_try + slack < MILLISECONDS(info->tcpi_last_ack_recv);
	bool cannot_even_try = since_try > info->tcpi_rto + slack;

	return info->tcpi_probes >= UNANSWERED_MIN ||
	       (info->tcpi_retransmits >= UNANSWERED_MIN &&
		(tried_since_answer || cannot_even_try));
}

/*
 * A machine that is cut off one way keeps sending, but nothing in answer to a
 * try. Each wait is twice the last, so the current one equals all before it.
 */
static bool is_deaf(const struct tcp_info *info, usec_t limit)
{
	usec_t since_try = MILLISECONDS(info->tcpi_last_data_sent);

	return info->tcpi_retransmits >= UNANSWERED_MIN &&
	       info->tcpi_rto + since_try >= limit &&
	       since_try >= ANSWER_WAIT &&
	       info->tcpi_last_ack_recv > info->tcpi_last_data_sent;
}

/*
 * TCP_USER_TIMEOUT will not do here: it also ends a connection whose window
 * stays shut, which is how a stopped process looks.
 */
enum tcp_health tcp_check(int fd, usec_t limit)
{
	struct tcp_info info;
	socklen_t len = sizeof(info);
	int queued = 0;

	if (ioctl(fd, SIOCOUTQ, &queued) || !queued ||
	    getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &len))
		return TCP_HEALTH_IDLE;

	if (is_deaf(&info, limit) ||
	    (MILLISECONDS(info.tcpi_last_ack_recv) >= limit &&
	     goes_unanswered(&info, limit / 4)))
		return TCP_HEALTH_SILENT;
	return TCP_HEALTH_SENDING;
}

void tcp_fall_silent(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 1);
}

struct tcp_address_text
tcp_address_format(const struct sockaddr_storage *address)
{
	struct tcp_address_text out = { "an unknown address" };
	char host[INET6_ADDRSTRLEN], port[sizeof("65535")];

	if (!getnameinfo((const struct sockaddr *) address,
			 address_len(address), host, sizeof(host), port,
			 sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV))
		snprintf(out.text, sizeof(out.text),
			 address->ss_family == AF_INET ? "%s:%s" : "[%s]:%s",
			 host, port);
	return out;
}
