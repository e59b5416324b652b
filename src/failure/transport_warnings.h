/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trouble with the transports, from many nodes, told once for the step. */
#ifndef PMIX_FAB_FAILURE_TRANSPORT_WARNINGS_H
#define PMIX_FAB_FAILURE_TRANSPORT_WARNINGS_H

#include "failure/step_end.h"
#include "util/json.h"

struct transport_warnings *transport_warnings_create(struct view *view,
						     struct step_end *step_end);
void transport_warnings_destroy(struct transport_warnings *transport_warnings);

/* Say what is being held for more to come in. */
void transport_warnings_flush(struct transport_warnings *transport_warnings);

/* The first few fallbacks, each as an item. */
void transport_warnings_add_json(
	const struct transport_warnings *transport_warnings,
	struct json_object *list);

#endif
