/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The head's line to the plugin in srun, which prints and kills for it. */
#ifndef PMIX_FAB_STEP_SRUN_H
#define PMIX_FAB_STEP_SRUN_H

#include <event2/event.h>
#include <stdbool.h>

#include "proto/control.h"
#include "util/macros.h"

struct srun;

struct srun_ops {
	/* The tasks have ended, and srun waits for srun_bye(). */
	void (*finishing)(void *arg);
	/* srun has exited, or died. */
	void (*gone)(void *arg);
	/* The job's, or -1 if slurmctld does not say. */
	void (*time_left)(void *arg, int seconds);
	/* For each of the job's nodes; and then, whether those were all. */
	void (*allocated)(void *arg, const char *host);
	void (*allocation_told)(void *arg, bool is_whole);
};

/* Takes over CONTROL_FD. */
struct srun *srun_create(struct event_base *base, const struct srun_ops *ops,
			 void *arg);
void srun_destroy(struct srun *srun);

void srun_ready(struct srun *srun, const char *head_address);

/* One line on stderr, with our prefix, and control characters escaped. */
void srun_say(struct srun *srun, const char *format, ...) PRINTF_LIKE(2, 3);

/* A rank's text, line by line, and likewise escaped. */
void srun_print(struct srun *srun, bool to_stdout, const char *text);

void srun_in_use(struct srun *srun);
void srun_note_children(struct srun *srun, uint32_t count);
void srun_ask_time_left(struct srun *srun);
void srun_ask_allocation(struct srun *srun);

/* `how` is CONTROL_TERMINATE, CONTROL_KILL or CONTROL_ABANDON. */
void srun_signal_step(struct srun *srun, enum control_type how, int exit_code);

/* Have srun stop waiting for a node's tasks. See struct step for the rest. */
void srun_give_up_on(struct srun *srun, const char *node, uint32_t job_id,
		     uint16_t port);

void srun_bye(struct srun *srun, int exit_code);

#endif
