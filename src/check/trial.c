/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/trial.h"

#include "util/macros.h"

void trial_encode(struct writer *out, const struct trial *trial)
{
	const uint32_t fields[] = { trial->to,
				    trial->outcome,
				    trial->error,
				    trial->mtu,
				    trial->link_mbit_per_s,
				    trial->round_trip_us,
				    trial->kbit_per_s,
				    trial->segments,
				    trial->retransmissions };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		put_u32(out, fields[i]);
}

void trial_decode(struct reader *in, uint32_t node_count, struct trial *trial)
{
	uint32_t *const fields[] = {
		&trial->error,		 &trial->mtu,
		&trial->link_mbit_per_s, &trial->round_trip_us,
		&trial->kbit_per_s,	 &trial->segments,
		&trial->retransmissions
	};

	trial->to = get_below(in, node_count);
	trial->outcome = get_below(in, TRIAL_OUTCOME_COUNT);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		*fields[i] = get_u32(in);
}
