/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/start_times.h"

void start_times_add_json(struct json_object *to,
			  const struct slowest start[START_PART_COUNT],
			  const struct job *job)
{
	for (size_t part = 0; part < START_PART_COUNT; part++) {
		struct json_object *item;

		if (!start[part].span)
			continue;
		item = json_add_object(to, start_part_names[part]);
		json_add_milliseconds(item, "milliseconds", start[part].span);
		json_add_text(item, "slowest",
			      job->node_names[start[part].node]);
	}
}
