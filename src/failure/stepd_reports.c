/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "failure/stepd_reports.h"

#include <errno.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "proto/head_address.h"
#include "util/watch.h"

/* Past this the oldest is dropped, so silent strangers hold nobody up. */
#define CONNECTIONS_MAX 64
#define CONNECTION_WAIT SECONDS(5)

struct connection {
	TAILQ_ENTRY(connection) entry;
	struct reports *reports;
	struct event *input;
	struct timer *deadline;
	size_t len;
	uint8_t bytes[REPORT_MAX];
};

struct reports {
	const struct view *view;
	const char *token;
	TAILQ_HEAD(, connection) connections;
	size_t count;
	report_f *reported;
	void *arg;
};

static void drop(void *arg)
{
	struct connection *connection = arg;

	TAILQ_REMOVE(&connection->reports->connections, connection, entry);
	connection->reports->count--;
	watch_close(&connection->input);
	timer_free(connection->deadline);
	free(connection);
}

static void take_report(const struct reports *reports, int fd, struct reader in)
{
	struct stepd_report report;
	uint8_t kills;

	if (!record_decode(in, TYPE_OF(stepd_report), &report,
			   job_bounds(reports->view->job)) ||
	    strlen(report.token) != HEAD_TOKEN_DIGITS ||
	    sodium_memcmp(report.token, reports->token, HEAD_TOKEN_DIGITS))
		return;
	kills = reports->reported(reports->arg, &report);
	send(fd, &kills, sizeof(kills), MSG_NOSIGNAL);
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
		take_report(connection->reports, fd, reader_of(body, len));
	if (body || got <= 0)
		drop(connection);
}

/* A report starts with its length, and so with a 0. A frame never does. */
static bool on_connection(void *arg, int fd)
{
	struct reports *reports = arg;
	struct connection *connection;
	uint8_t first;

	if (recv(fd, &first, sizeof(first), MSG_PEEK) != sizeof(first) || first)
		return false;
	if (reports->count == CONNECTIONS_MAX)
		drop(TAILQ_FIRST(&reports->connections));
	connection = mem_new(struct connection);
	connection->reports = reports;
	connection->input =
		watch_open(reports->view->base, fd, on_input, connection);
	connection->deadline = timer_new(reports->view->base, drop, connection);
	timer_start(connection->deadline, CONNECTION_WAIT);
	TAILQ_INSERT_TAIL(&reports->connections, connection, entry);
	reports->count++;
	return true;
}

struct reports *reports_create(const struct view *view, const char *token,
			       report_f *reported, void *arg)
{
	struct reports *reports = mem_new(struct reports);

	*reports = (struct reports){
		.view = view,
		.token = token,
		.reported = reported,
		.arg = arg,
	};
	TAILQ_INIT(&reports->connections);
	links_divert_strangers(view->links, on_connection, reports);
	return reports;
}

void reports_destroy(struct reports *reports)
{
	if (!reports)
		return;
	while (!TAILQ_EMPTY(&reports->connections))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		drop(TAILQ_FIRST(&reports->connections));
	free(reports);
}
