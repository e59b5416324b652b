/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/limit_report.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/descriptor.h"

struct limit_report {
	const struct node *node;
	/* Both are NULL until the head has sent it. */
	char *text, *path;
	uint64_t inode;
	usec_t from, until;
};

static void on_report(void *arg, const struct envelope *call)
{
	const struct msg_limit_report *told = call->message;
	struct limit_report *report = arg;

	free(report->text);
	free(report->path);
	report->text = mem_strdup(told->text);
	report->path = mem_strdup(told->path);
	report->inode = told->inode;
	report->from = clock_now() + SECONDS(told->from_seconds);
	report->until = clock_now() + SECONDS(told->until_seconds);
}

struct limit_report *limit_report_create(struct node *node)
{
	struct limit_report *report = mem_new(struct limit_report);

	report->node = node;
	rpc_serve(node->rpc, CALL_LIMIT_REPORT, on_report, report);
	return report;
}

/* srun may see other files than we do, as in a container. */
static bool append(const struct limit_report *report)
{
	int fd =
		open(report->path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY);
	struct stat file;
	bool is_written = fd >= 0 && !fstat(fd, &file) &&
			  file.st_ino == report->inode &&
			  dprintf(fd, "%s", report->text) > 0;

	fd_close(&fd);
	return is_written;
}

void limit_report_finish(const struct limit_report *report)
{
	usec_t now = clock_now();

	/* A child writes, as the user's file system may hang. */
	if (!report->text || !report->node->was_signalled ||
	    now < report->from || now > report->until || fork())
		return;
	fds_close_from(STDERR_FILENO);
	_exit(append(report) ? EXIT_SUCCESS : EXIT_FAILURE);
}
