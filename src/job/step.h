/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the plugin tells the agent or the head about a step, free of Slurm's
 * types. Text is borrowed: from Slurm on one side, from the encoded form on the
 * other. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_JOB_STEP_H
#define PMIX_FAB_JOB_STEP_H

#include <sys/socket.h>

#include "conf/settings.h"

#define STEP_NODES_MAX (1U << 20)
#define STEP_RANKS_MAX (1U << 24)
#define NO_HET_GROUP UINT32_MAX
/* Short enough that a collective outlasts it under the default timeout. */
#define RECOVERY_SILENCE_SECONDS 120

#define RECORDS "job/step.def"
#include "util/clock.h"
#include "util/record_structs.h"

void step_encode(const struct step *step, struct writer *out);

/* False if it is malformed or memory ran out. Call record_free() either way. */
bool step_decode(struct step *step, struct reader *in);

/* The same for all that comes from the socket that the plugin passes. */
bool step_load(struct step *step, int fd);

/* How long a node and the head may be cut off from each other, or 0. */
usec_t step_silence_limit(const struct step *step);

/* Beside `client_dir`, but in memory. The caller frees it; may be NULL. */
char *step_store_dir(const char *client_dir);

/* Of the allocation that it describes, or 0. */
uint32_t step_slot_count(const struct step *step);

/* Whether its end leaves a line in the log of a slurmd. */
bool step_is_logged(const struct step *step);

#endif
