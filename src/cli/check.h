/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of `pmix-fab check` that look at this node. */
#ifndef PMIX_FAB_CLI_CHECK_H
#define PMIX_FAB_CLI_CHECK_H

#include "cli/findings.h"
#include "conf/conf_file.h"

struct check {
	struct findings *findings;
	const struct conf_file *conf;
	/* Slurm's name for this node. */
	const char *node;
	/* What `scontrol show config` printed, or NULL. */
	char *slurm_config;
	/* Whether steps run here, as opposed to only srun or slurmctld. */
	bool runs_steps;
	/* Those that a rank is to test. They are owned. */
	struct names efas;
};

/* In this order, as the later use what the earlier learn. */
void check_slurm(struct check *check);
void check_programs(struct check *check);
void check_settings(struct check *check);
void check_directories(struct check *check);
void check_devices(struct check *check, bool is_rank);

#endif
