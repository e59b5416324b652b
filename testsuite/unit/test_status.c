/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `pmix-fab status` makes of the nodes' answers, up to 16,384 of them. */
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/status_request.h"
#include "status/print.h"
#include "status/rank_set.h"
#include "status/report_draft.h"
#include "status/stack_text.h"
#include "unit.h"
#include "util/bits.h"

#define NODES 16384
#define PER_NODE 6
#define ODD_RANK 70001
#define SILENT_NODE 9000

static const struct {
	const char *ranks, *ranges;
} sets[] = {
	{ "", "" },	      { "..x", "2" },
	{ "x.xxx", "0,2-4" }, { "x.x.x.xxx", "0-6:2,7-8" },
	{ "x.x.x", "0,2,4" }, { "xx.xx.xx.xx.xx", "0-1,3-4,6-7,..." },
};

START_TEST(ranks_fold_into_ranges)
{
	struct job job = { .rank_count = (uint32_t) strlen(sets[_i].ranks) };
	uint8_t *set = rank_set_create(&job);
	char *ranges;

	for (uint32_t rank = 0; rank < job.rank_count; rank++)
		if (sets[_i].ranks[rank] == 'x')
			bits_set(set, rank);
	ranges = rank_set_ranges(set, &job, 10);
	ck_assert_str_eq(ranges, sets[_i].ranges);
	free(ranges);
	free(set);
}
END_TEST

static struct job *huge_job(void)
{
	static uint32_t rank_node[NODES * PER_NODE];
	static char names[NODES][8];
	static const char *node_names[NODES];

	for (uint32_t node = 0; node < NODES; node++) {
		snprintf(names[node], sizeof(*names), "n%u", node);
		node_names[node] = names[node];
	}
	for (uint32_t rank = 0; rank < ARRAY_SIZE(rank_node); rank++)
		rank_node[rank] = rank / PER_NODE;
	return job_create(&(struct step){ .node_count = NODES,
					  .rank_count = ARRAY_SIZE(rank_node),
					  .node_names = node_names,
					  .rank_node = rank_node,
					  .cwd = "/",
					  .multi_prog = "" },
			  NULL, 0);
}

/* All but one rank poll in a fence, each in a place of its own. */
static void answer_as(struct report_draft *report_draft, uint32_t node)
{
	struct rank_status ranks[PER_NODE];
	uint32_t arrived[PER_NODE];
	uint16_t by_rank[PER_NODE];
	struct node_wait fence = { .is_whole_job = true,
				   .subject = "",
				   .seconds = 40,
				   .arrived = arrived };
	char polling[64];
	const char *stacks[] = { polling, "_start\nmain\nsolve\nsleep" };

	snprintf(polling, sizeof(polling),
		 "_start\nmain\nsolve\nMPI_Barrier\npoll%u", node % 500);
	for (uint32_t i = 0, rank = node * PER_NODE; i < PER_NODE;
	     i++, rank++) {
		bool odd = rank == ODD_RANK;

		ranks[i] = (struct rank_status){ 100 + i,
						 odd ? ACTIVITY_INITIALISED :
						       ACTIVITY_WAITING,
						 .cpu_percent = odd ? 0 : 99 };
		by_rank[i] = (uint16_t) (1 + odd);
		if (!odd)
			arrived[fence.count++] = rank;
	}
	report_draft_take_snapshot(report_draft, node,
				   &(struct msg_snapshot){ ranks, PER_NODE,
							   &fence,
							   .wait_count = 1 });
	report_draft_take_stacks(
		report_draft, node,
		&(struct msg_stacks){ stacks, 2, by_rank,
				      .rank_count = PER_NODE });
}

static void print_into(char *text, size_t size,
		       const struct status_report *report)
{
	int file = memfd_create("text", 0), usual = dup(STDOUT_FILENO);

	fflush(stdout);
	dup2(file, STDOUT_FILENO);
	report_print(report, false);
	report_print_stacks(report);
	fflush(stdout);
	dup2(usual, STDOUT_FILENO);
	ck_assert_int_lt(pread(file, text, size, 0), (ssize_t) size);
	close(file);
	close(usual);
}

static size_t bytes_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

START_TEST(a_huge_step_fits_on_a_screen)
{
	static const char *const lines[] = {
		"fence for 40 s: waits for ranks 54000-54005,70001 on n9000,n11666\n",
		"ranks 54000-54005 on n9000: silent",
		"rank 70001 on n11666, pid 105: initialised, 0% CPU\n",
		"ranks 0-53999,54006-98303: main > solve\n",
		"  ranks 0-53999,54006-70000,70002-98303: MPI_Barrier\n",
		"  rank 70001: sleep\n",
	};
	struct job *job = huge_job();
	size_t before = bytes_in_use();
	struct report_draft *report_draft = report_draft_create(job);
	struct status_report report;
	char text[1024] = "";
	struct blob *encoded;

	for (uint32_t node = 0; node < NODES; node++)
		if (node != SILENT_NODE)
			answer_as(report_draft, node);
	ck_assert_uint_le(bytes_in_use(),
			  before + (size_t) 16 * job->rank_count + (512 << 10));
	encoded = report_draft_finish(
		report_draft, (struct status_report){ .phase = PHASE_RUNNING });
	ck_assert(report_read(blob_reader(encoded), &report));
	ck_assert_uint_eq(report.stack_count, 501);
	print_into(text, sizeof(text), &report);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		ck_assert_msg(strstr(text, lines[i]), "no '%s' in:\n%s",
			      lines[i], text);
	report_free(&report);
	blob_unref(encoded);
	report_draft_destroy(report_draft);
	job_destroy(job);
}
END_TEST

START_TEST(stacks_past_the_limit_share_one_place)
{
	struct job *job = huge_job();
	struct report_draft *report_draft = report_draft_create(job);
	char text[16];

	for (uint32_t node = 0; node < NODES; node++) {
		snprintf(text, sizeof(text), "f%u", node);
		report_draft_take_stacks(
			report_draft, node,
			&(struct msg_stacks){ &(const char *){ text }, 1,
					      &(uint16_t){ 1 },
					      .rank_count = 1 });
		ck_assert_uint_eq(
			report_draft_rank(report_draft, node * PER_NODE)->stack,
			MIN(node + 1, STACKS_MAX));
	}
	report_draft_destroy(report_draft);
	job_destroy(job);
}
END_TEST

START_TEST(a_narrow_line_keeps_the_reason_for_a_missing_stack)
{
	const char *frames =
		STACK_MISSING "a debugger has it)\n"
			      "sleeping in the kernel's hrtimer_nanosleep\n";
	char *line = stack_text_format(frames, strlen(frames), 50);

	ck_assert_str_eq(
		line,
		"(no stack: a debugger has it) > sleeping in the kernel's hrtimer_nanosleep");
	free(line);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests,
		       a_narrow_line_keeps_the_reason_for_a_missing_stack);
	tcase_add_loop_test(tests, ranks_fold_into_ranges, 0, ARRAY_SIZE(sets));
	tcase_add_test(tests, a_huge_step_fits_on_a_screen);
	tcase_add_test(tests, stacks_past_the_limit_share_one_place);
}
