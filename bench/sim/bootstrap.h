/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The start of a step, by the product's links, directory and collectives. */
#ifndef PMIX_FAB_SIM_BOOTSTRAP_H
#define PMIX_FAB_SIM_BOOTSTRAP_H

#include <stddef.h>
#include <stdint.h>

struct bootstrap {
	/* Frames to and from the head, acknowledgements included. */
	size_t head_frames, head_bytes;
	/* The most connections of one agent, the head's included. */
	size_t connections;
};

/*
 * Nodes start in a scattered order, open their fabric and their neighbours'
 * links, and run a barrier. Exits if any does not get through it.
 */
struct bootstrap bootstrap_run(uint32_t node_count);

#endif
