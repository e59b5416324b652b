/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/scan.h"

#include "common/util.h"

/* A stencil's neighbours are fewer in a row. */
#define LENGTH_MIN 5
/* Bounds the time that one reply takes from the event loop. */
#define ALLOWANCE_MAX 512

static bool is_local(const struct scan *scan, uint32_t rank)
{
	return scan->job->rank_node[rank] == scan->job->rank_node[scan->reader];
}

static uint32_t after(const struct scan *scan, uint32_t rank)
{
	return (uint32_t) (((uint64_t) rank + scan->stride) %
			   scan->job->rank_count);
}

/* A rank has its own data already. */
static uint32_t expected(const struct scan *scan)
{
	uint32_t rank = after(scan, scan->last);

	return rank == scan->reader ? after(scan, rank) : rank;
}

void scan_note(struct scan *scan, uint32_t rank)
{
	uint32_t size = scan->job->rank_count;

	if (rank == scan->reader || (scan->length && rank == scan->last))
		return;
	if (scan->length && (rank != expected(scan) || rank == scan->first)) {
		scan->first = scan->last;
		scan->stride = rank > scan->last ? rank - scan->last :
						   size - (scan->last - rank);
		scan->length = 1;
		scan->has_left_node = !is_local(scan, scan->first);
	}
	scan->last = rank;
	scan->length++;
	scan->has_left_node |= !is_local(scan, rank);
}

uint32_t scan_allowance(const struct scan *scan)
{
	return scan->length < LENGTH_MIN ? 0 : MIN(scan->length, ALLOWANCE_MAX);
}

bool scan_next(const struct scan *scan, uint32_t *rank)
{
	*rank = expected(scan);
	/* Open MPI reads the ranks of its own node, and no others. */
	return *rank != scan->first &&
	       (scan->has_left_node || is_local(scan, *rank));
}
