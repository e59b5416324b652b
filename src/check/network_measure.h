/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node tries its partners over TCP as an MPI library would: on connections of
 * its own, with no other way round a fault.
 */
#ifndef PMIX_FAB_CHECK_NETWORK_MEASURE_H
#define PMIX_FAB_CHECK_NETWORK_MEASURE_H

#include <sys/socket.h>

#include "check/ranks.h"
#include "check/trial.h"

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

#endif
