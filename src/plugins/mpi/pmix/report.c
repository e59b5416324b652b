/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/report.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "plugins/mpi/pmix/process.h"
#include "proto/head_address.h"
#include "proto/hook.h"
#include "util/descriptor.h"

#define REPORT_WAIT SECONDS(3)

static bool exchange(int fd, const struct sockaddr_storage *address,
		     const struct writer *report, uint8_t *kills)
{
	usec_t deadline = clock_now() + REPORT_WAIT;

	if (connect(fd, (const struct sockaddr *) address, sizeof(*address)) &&
	    errno != EINPROGRESS)
		return false;
	return wait_for_fd(fd, POLLOUT, deadline) &&
	       send(fd, report->data, report->len, MSG_NOSIGNAL) ==
		       (ssize_t) report->len &&
	       wait_for_fd(fd, POLLIN, deadline) &&
	       recv(fd, kills, sizeof(*kills), 0) == sizeof(*kills);
}

enum report_answer report_failure(const struct step *step, const char *why,
				  bool is_needed)
{
	struct writer body = { 0 }, report = { 0 };
	struct sockaddr_storage address = step->srun_address;
	struct head_address head;
	uint8_t kills = 0;
	bool taken;
	int fd;

	if (!head_address_parse(&head, step->head_text))
		return REPORT_UNHEARD;
	address_set_port(&address, head.port);
	fd = socket(address.ss_family,
		    SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return REPORT_UNHEARD;

	put_record(&body, TYPE_OF(stepd_report),
		   &(struct stepd_report){ head.report_token, step->node, why,
					   is_needed });
	put_bytes(&report, body.data, body.len);
	taken = !body.failed && !report.failed &&
		exchange(fd, &address, &report, &kills);

	free(body.data);
	free(report.data);
	close(fd);
	return !taken ? REPORT_UNHEARD :
	       kills  ? REPORT_KILL_TASKS :
			REPORT_TAKEN;
}
