/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trouble with the transports, from many nodes, told once for the step. */
#ifndef PMIX_FAB_HEAD_TROUBLE_H
#define PMIX_FAB_HEAD_TROUBLE_H

#include "head/verdict.h"
#include "util/json.h"

struct troubles *troubles_create(struct view *view, struct verdict *verdict);
void troubles_destroy(struct troubles *troubles);

/* Say what is being held for more to come in. */
void troubles_flush(struct troubles *troubles);

/* The first few fallbacks, each as an item. */
void troubles_add_json(const struct troubles *troubles,
		       struct json_object *list);

#endif
