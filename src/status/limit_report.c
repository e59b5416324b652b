/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "status/limit_report.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "util/descriptor.h"

struct limit_report {
	struct node *node;
	/* The job's output, or -1. */
	int output;
	char *text;
	usec_t from, until;
};

static void on_report(void *arg, const struct envelope *call)
{
	const struct msg_limit_report *told = call->message;
	struct limit_report *report = arg;
	struct stat file;

	fd_close(&report->output);
	report->output = open(told->path, O_WRONLY | O_APPEND | O_NONBLOCK |
						  O_NOCTTY | O_CLOEXEC);
	/* srun may see other files than we do, as in a container. */
	if (report->output < 0 || fstat(report->output, &file) ||
	    file.st_ino != told->inode) {
		fd_close(&report->output);
		rpc_refuse(report->node->rpc, &call->from, STATUS_NOT_FOUND);
		return;
	}
	free(report->text);
	report->text = mem_strdup(told->text);
	report->from = clock_now() + SECONDS(told->from_seconds);
	report->until = clock_now() + SECONDS(told->until_seconds);
	rpc_answer(report->node->rpc, &call->from, STATUS_OK, NULL);
}

struct limit_report *limit_report_create(struct node *node)
{
	struct limit_report *report = mem_new(struct limit_report);

	*report = (struct limit_report){ .node = node, .output = -1 };
	rpc_serve(node->rpc, CALL_LIMIT_REPORT, on_report, report);
	return report;
}

void limit_report_finish(struct limit_report *report)
{
	usec_t now = clock_now();

	if (report->output >= 0 && report->node->was_signalled &&
	    now >= report->from && now <= report->until)
		dprintf(report->output, "%s", report->text);
	fd_close(&report->output);
}
