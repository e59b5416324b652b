/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A small step for the targets that need one, and a check of what they print.
 */
#ifndef PMIX_FAB_FUZZ_SAMPLE_H
#define PMIX_FAB_FUZZ_SAMPLE_H

#include <string.h>

#include "job/step.h"

#define SAMPLE_NODES 4
#define SAMPLE_RANKS 8

static inline struct step *sample_step(void)
{
	static const char *names[SAMPLE_NODES] = { "n1", "n2", "n3", "n4" };
	static uint32_t rank_node[SAMPLE_RANKS] = { 0, 0, 1, 2, 3, 1, 2, 3 };
	static struct step step = {
		.job_id = 1,
		.settings.number = { [SETTING_TIMEOUT] = 300 },
		/* No port is in this range, so nothing listens or is spawned.
		 */
		.first_port = 2,
		.last_port = 1,
		.node_count = SAMPLE_NODES,
		.rank_count = SAMPLE_RANKS,
		.node_names = names,
		.rank_node = rank_node,
		.cwd = "/",
		.multi_prog = "0-2 a\n* b",
		.srun_path = "/bin/false",
	};

	return &step;
}

/* Whether it is free of the characters that a terminal obeys. */
static inline bool is_harmless(const char *text)
{
	for (const uint8_t *at = (const uint8_t *) text; *at; at++)
		if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f ||
		    (*at == 0xc2 && at[1] < 0xa0))
			return false;
	return true;
}

#endif
