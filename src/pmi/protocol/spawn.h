/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a spawn request out of its fields, in either protocol. */
#ifndef PMIX_FAB_PMI_PROTOCOL_SPAWN_H
#define PMIX_FAB_PMI_PROTOCOL_SPAWN_H

#include "pmi/protocol/fields.h"

/* Returns NULL, or why it is malformed. Either way, clear `spawn` after use. */
const char *spawn_parse(struct pmi_spawn *spawn, const struct fields *fields,
			bool is_pmi2);

void spawn_clear(struct pmi_spawn *spawn);

#endif
