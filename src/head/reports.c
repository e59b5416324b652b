/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "head/reports.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "common/control.h"
#include "common/head_address.h"
#include "common/timer.h"
#include "common/watch.h"

/* Past this the oldest is dropped, so silent strangers hold nobody up. */
#define CONNECTIONS_MAX 64
#define CONNECTION_WAIT SECONDS(5)
/* Out of descriptors, a listener stays readable. */
#define ACCEPT_PAUSE MILLISECONDS(100)

struct connection {
	TAILQ_ENTRY(connection) entry;
	struct event *input;
	struct timer *deadline;
	size_t len;
	uint8_t bytes[REPORT_MAX];
};

static struct {
	struct head *head;
	const char *token;
	struct event *listener;
	struct timer *pause;
	TAILQ_HEAD(, connection) connections;
	size_t count;
} reports;

static void drop(void *arg)
{
	struct connection *connection = arg;

	TAILQ_REMOVE(&reports.connections, connection, entry);
	reports.count--;
	watch_close(&connection->input);
	timer_free(connection->deadline);
	free(connection);
}

static void take_report(int fd, struct reader in)
{
	const char *token = get_text(&in);
	uint32_t node = get_below(&in, reports.head->job->node_count);
	const char *why = get_text(&in);

	if (!reader_done(&in) || strlen(token) != HEAD_TOKEN_DIGITS ||
	    sodium_memcmp(token, reports.token, HEAD_TOKEN_DIGITS))
		return;
	head_agent_failed(reports.head, node, why);
	send(fd, "", 1, MSG_NOSIGNAL);
}

static void on_input(evutil_socket_t fd, short events, void *arg)
{
	struct connection *connection = arg;
	ssize_t got = read(fd, connection->bytes + connection->len,
			   sizeof(connection->bytes) - connection->len);
	struct reader in;
	const void *body;
	size_t len;

	if (got < 0 && errno == EAGAIN)
		return;
	connection->len += (size_t) MAX(got, 0);
	in = reader_of(connection->bytes, connection->len);
	if ((body = get_bytes(&in, &len)))
		take_report(fd, reader_of(body, len));
	if (body || got <= 0)
		drop(connection);
}

static void on_connection(evutil_socket_t listener, short events, void *arg)
{
	int fd = socket_accept(listener);
	struct connection *connection;

	if (fd < 0) {
		event_del(reports.listener);
		timer_start(reports.pause, ACCEPT_PAUSE);
		return;
	}
	if (reports.count == CONNECTIONS_MAX)
		drop(TAILQ_FIRST(&reports.connections));
	connection = mem_new(struct connection);
	connection->input =
		watch_open(reports.head->base, fd, on_input, connection);
	connection->deadline = timer_new(reports.head->base, drop, connection);
	timer_start(connection->deadline, CONNECTION_WAIT);
	TAILQ_INSERT_TAIL(&reports.connections, connection, entry);
	reports.count++;
}

static void resume(void *arg)
{
	event_add(reports.listener, NULL);
}

void reports_listen(struct head *head, int listener, const char *token)
{
	reports.head = head;
	reports.token = token;
	TAILQ_INIT(&reports.connections);
	reports.listener =
		watch_open(head->base, listener, on_connection, NULL);
	reports.pause = timer_new(head->base, resume, NULL);
}
