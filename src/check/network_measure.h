/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node tries its partners over TCP as an MPI library would: on connections of
 * its own, with no other way round a fault.
 */
#ifndef PMIX_FAB_CHECK_NETWORK_MEASURE_H
#define PMIX_FAB_CHECK_NETWORK_MEASURE_H

#include <sys/socket.h>

#include "check/ranks.h"
#include "util/wire.h"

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
	/* Each is 0 if it is not known. The MTU is that of `from`. */
	uint32_t mtu, round_trip_us, kbit_per_s;
	/* As the kernel has counted them. */
	uint32_t segments, retransmissions;
};

struct network_site {
	/* Where other nodes reach this one, or AF_UNSPEC. */
	struct sockaddr_storage address;
	uint16_t first_port, last_port;
};

/*
 * For all ranks together. Those that lead their nodes add their trials to
 * `out`. Returns whether any node has found the network so bad that large
 * fences would take long.
 */
bool network_measure(const struct place *place, const struct network_site *site,
		     struct writer *out);

void trial_decode(struct reader *in, uint32_t node_count, struct trial *trial);

#endif
