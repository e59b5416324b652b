/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The head's line to the plugin in srun, which prints and kills for it. */
#ifndef PMIX_FAB_HEAD_SRUN_H
#define PMIX_FAB_HEAD_SRUN_H

#include <event2/event.h>

#include "common/control.h"
#include "common/util.h"

struct srun;

struct srun_ops {
	/* The tasks have ended, and srun waits for srun_bye(). */
	void (*finishing)(void *arg);
	/* srun has exited, or died. */
	void (*gone)(void *arg);
};

/* Takes over CONTROL_FD. */
struct srun *srun_create(struct event_base *base, const struct srun_ops *ops,
			 void *arg);

void srun_ready(struct srun *srun, const char *head_address);

/* One line on stderr, with our prefix, and with any control character escaped.
 */
void srun_say(struct srun *srun, const char *format, ...) PRINTF_LIKE(2, 3);

/* A rank's text, line by line, and likewise escaped. */
void srun_print(struct srun *srun, bool to_stdout, const char *text);

/* With `abandon`, srun does not wait for a node that cannot answer. */
void srun_kill_step(struct srun *srun, int exit_code, bool abandon);

void srun_bye(struct srun *srun, int exit_code);

#endif
