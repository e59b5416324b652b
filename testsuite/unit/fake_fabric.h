/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An in-process implementation of fabric/worker.h, linked instead of the real
 * one. It opens any provider but "broken".
 */
#ifndef PMIX_FAB_FAKE_FABRIC_H
#define PMIX_FAB_FAKE_FABRIC_H

#include "fabric/worker.h"
#include "util/clock.h"

struct fake_fabric {
	/* Drop every message. */
	bool is_cut;
	/* Each message takes a random time up to this, so they pass others. */
	usec_t delay;
	unsigned duplicate_percent;
	uint64_t seed;

	/* Counted by the fake. */
	unsigned opened;
	size_t delivered_bytes;
};

/* It rules all endpoints of the process, and may change at any time. */
extern struct fake_fabric fake_fabric;

#endif
