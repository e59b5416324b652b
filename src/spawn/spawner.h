/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The steps that this one's ranks have started. As under mpirun, they fail
 * together with it, and the first srun waits for them all.
 */
#ifndef PMIX_FAB_SPAWN_SPAWNER_H
#define PMIX_FAB_SPAWN_SPAWNER_H

#include "failure/step_end.h"
#include "session/session.h"

#define CHILDREN_MAX 4096

struct spawner *spawner_create(struct view *view, struct step_end *step_end,
			       struct session *session,
			       void (*child_ended)(void *arg), void *arg);
void spawner_destroy(struct spawner *spawner);

/* This step has failed or was cancelled. */
void spawner_end_children(struct spawner *spawner);

/* Those that run. The caller frees the list, whose text is borrowed. */
struct spawned_job *spawner_list(const struct spawner *spawner,
				 uint32_t *count);

/* The ranks have ended, so a debugger's daemons have nothing left to do. */
void spawner_end_daemons(struct spawner *spawner);

/* No step of the family is to spawn on that host any more. */
void spawner_avoid(struct spawner *spawner, const char *host);

bool spawner_has_children(const struct spawner *spawner);

/* The highest exit code of the children that had started. */
int spawner_exit_code(const struct spawner *spawner);

/* As in srun_ops. */
void spawner_take_allocated(struct spawner *spawner, const char *host);
void spawner_allocation_told(struct spawner *spawner, bool is_whole);

#endif
