/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How long each part of a step's start took, as JSON. */
#ifndef PMIX_FAB_PROTO_START_TIMES_H
#define PMIX_FAB_PROTO_START_TIMES_H

#include "proto/messages.h"
#include "util/json.h"

/* A member for each part that is over. */
void start_times_add_json(struct json_object *to,
			  const struct slowest start[START_PART_COUNT],
			  const struct job *job);

#endif
