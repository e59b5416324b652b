/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which ranks' data is sent unasked, for each order in which programs read. */
#include "host/scan.h"
#include "unit.h"

#define NODES 16
#define PER_NODE 64
#define RANKS (NODES * PER_NODE)

static uint32_t rank_node[RANKS];
static const struct job job = { .rank_count = RANKS, .rank_node = rank_node };

struct reads {
	struct scan scan;
	bool is_cached[RANKS];
	uint32_t requests, wanted, sent;
};

static struct reads reads_by(uint32_t reader, bool cyclic)
{
	for (uint32_t rank = 0; rank < RANKS; rank++)
		rank_node[rank] = cyclic ? rank % NODES : rank / PER_NODE;
	return (struct reads){ .scan = { .job = &job, .reader = reader } };
}

static void deliver(struct reads *reads, uint32_t rank)
{
	ck_assert_uint_lt(rank, RANKS);
	ck_assert_uint_ne(rank, reads->scan.reader);
	scan_note(&reads->scan, rank);
	reads->is_cached[rank] = true;
	reads->sent++;
}

static void read_rank(struct reads *reads, uint32_t rank)
{
	if (rank == reads->scan.reader)
		return;
	reads->wanted++;
	if (reads->is_cached[rank])
		return;
	reads->requests++;
	deliver(reads, rank);
	for (uint32_t left = scan_allowance(&reads->scan);
	     left && scan_next(&reads->scan, &rank); left--)
		deliver(reads, rank);
}

static const struct {
	uint32_t reader;
	bool cyclic;
	uint32_t first, stride, count;
} whole_scans[] = {
	/* The job: from its start, from the reader on, and backwards. */
	{ 0, false, 0, 1, RANKS },
	{ 1, false, 0, 1, RANKS },
	{ 700, true, 0, 1, RANKS },
	{ 700, false, 700, 1, RANKS },
	{ 700, false, RANKS - 1, RANKS - 1, RANKS },
	/* The reader's node. */
	{ 70, false, PER_NODE, 1, PER_NODE },
	{ 35, true, 3, NODES, PER_NODE },
	/* The first rank of each node. */
	{ 70, false, 0, PER_NODE, NODES },
};

START_TEST(a_whole_scan_takes_few_requests_and_wastes_nothing)
{
	struct reads reads =
		reads_by(whole_scans[_i].reader, whole_scans[_i].cyclic);

	for (uint32_t i = 0; i < whole_scans[_i].count; i++)
		read_rank(&reads,
			  (whole_scans[_i].first + i * whole_scans[_i].stride) %
				  RANKS);
	ck_assert_uint_le(reads.requests, 14);
	ck_assert_uint_lt(reads.requests, reads.wanted / 2);
	ck_assert_uint_le(reads.sent, reads.wanted + 1);
}
END_TEST

START_TEST(a_stencil_gets_only_its_neighbours)
{
	static const int offsets[] = { -100, -10, -2, -1, 1, 2, 10, 100 };
	struct reads reads = reads_by(500, false);

	for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
		read_rank(&reads, (uint32_t) (500 + offsets[i]));
	ck_assert_uint_eq(reads.sent, ARRAY_SIZE(offsets));
}
END_TEST

START_TEST(a_broken_off_scan_is_sent_twice_its_length_at_most)
{
	uint64_t seed = 1;

	for (int round = 0; round < 200; round++) {
		struct reads reads =
			reads_by(unit_random(&seed, RANKS), round % 2);
		uint32_t first = unit_random(&seed, RANKS);
		uint32_t stride = 1 + unit_random(&seed, 4);

		for (uint32_t i = unit_random(&seed, 200); i; i--)
			read_rank(&reads, (first + i * stride) % RANKS);
		ck_assert_uint_le(reads.sent, 2 * (uintmax_t) reads.wanted);
	}
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests,
			    a_whole_scan_takes_few_requests_and_wastes_nothing,
			    0, ARRAY_SIZE(whole_scans));
	tcase_add_test(tests, a_stencil_gets_only_its_neighbours);
	tcase_add_test(tests,
		       a_broken_off_scan_is_sent_twice_its_length_at_most);
}
