/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starting a step's head, from srun. */
#ifndef PMIX_FAB_PLUGIN_HEAD_START_H
#define PMIX_FAB_PLUGIN_HEAD_START_H

#include "job/step.h"
#include "proto/head_address.h"

#define HEAD_ERROR_BYTES 1024

struct head_process {
	pid_t pid;
	int control;
	/* HEAD_VARIABLE's value. */
	char address[HEAD_ADDRESS_BYTES];
};

/* Waits until it is ready. On failure nothing is left of it. */
bool head_start(struct head_process *head, const struct step *step,
		char error[HEAD_ERROR_BYTES]);

/* Kills it. */
void head_abandon(struct head_process *head);

#endif
