/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a node has found by trying another over TCP. */
#ifndef PMIX_FAB_CHECK_TRIAL_H
#define PMIX_FAB_CHECK_TRIAL_H

#include "util/wire.h"

/* The nodes that one is tried against: the two after it, and the two before. */
#define PARTNERS_MAX 4

/* How far a trial got. */
enum trial_outcome {
	TRIAL_NO_CONNECTION,
	TRIAL_NO_ANSWER,
	TRIAL_NO_FULL_PACKETS,
	TRIAL_NO_BULK,
	TRIAL_PASSED,
	TRIAL_OUTCOME_COUNT,
};

struct trial {
	uint32_t from, to;
	enum trial_outcome outcome;
	/* An errno, unless it passed. */
	uint32_t error;
	/* Each is 0 if it is not known. The first two are those of `from`. */
	uint32_t mtu, link_mbit_per_s, round_trip_us, kbit_per_s;
	/* As the kernel has counted them. */
	uint32_t segments, retransmissions;
};

/* Without `from`. */
void trial_encode(struct writer *out, const struct trial *trial);
void trial_decode(struct reader *in, uint32_t node_count, struct trial *trial);

#endif
