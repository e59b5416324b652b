/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What Slurm's own commands tell. */
#ifndef PMIX_FAB_CLI_SLURM_H
#define PMIX_FAB_CLI_SLURM_H

#include <stdbool.h>

/* In the Slurm that we were built for, or else its bare name. To be freed. */
char *slurm_command_path(const char *name);

/* As capture(), for one of them. `argv` starts with its name. */
bool slurm_ask(const char *argv[], char **output);

/* From the output of `scontrol show config`, which may be NULL. To be freed. */
char *slurm_config_value(const char *config, const char *key);

#endif
