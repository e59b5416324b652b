/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/status_request.h"

#include "util/macros.h"

bool status_request_read(struct reader in, uint32_t *uid,
			 struct status_request *status_request)
{
	const void *body;
	size_t len;

	*uid = get_u32(&in);
	body = get_bytes(&in, &len);
	return reader_done(&in) &&
	       record_decode(reader_of(body, len), TYPE_OF(status_request),
			     status_request, NO_BOUNDS) &&
	       (status_request->address.ss_family == AF_INET ||
		status_request->address.ss_family == AF_INET6);
}

bool report_read(struct reader in, struct status_report *report)
{
	const struct job *job = &report->job;
	bool sound =
		record_decode(in, TYPE_OF(status_report), report, NO_BOUNDS) &&
		job->app_count && job->rank_count &&
		report->rank_count == job->rank_count;
	size_t set_bytes = howmany((size_t) job->rank_count, NBBY);

	for (uint32_t rank = 0; sound && rank < report->rank_count; rank++)
		sound = report->ranks[rank].stack <= report->stack_count;
	for (uint32_t i = 0; sound && i < report->thread_count; i++)
		sound = report->threads[i].rank < job->rank_count &&
			report->threads[i].stack &&
			report->threads[i].stack <= report->stack_count;
	for (uint32_t i = 0; sound && i < report->wait_count; i++)
		sound = report->waits[i].arrived_len == set_bytes &&
			report->waits[i].awaited_len == set_bytes;
	for (size_t part = 0; sound && part < START_PART_COUNT; part++)
		sound = report->start[part].node < job->node_count;
	return sound;
}

void report_free(struct status_report *report)
{
	record_free(TYPE_OF(status_report), report);
}
