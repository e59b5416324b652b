/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Our settings, on their way through Slurm's handling of mpi.conf. */
#ifndef PMIX_FAB_PLUGIN_CONF_H
#define PMIX_FAB_PLUGIN_CONF_H

#include "job/step.h"
#include "plugins/mpi/pmix/compat.h"

void conf_declare(s_p_options_t **options, int *count);
void conf_store(s_p_hashtbl_t *table);
s_p_hashtbl_t *conf_export(void);
conf_list_t conf_printable(void);
void conf_clear(void);

/* Whether mpi.conf, or else the default, has it on. */
bool conf_switch(enum setting_id id);

/*
 * The settings of a step with the environment `env`. On failure `error` names
 * the bad one. Call conf_release() either way.
 */
bool conf_resolve(struct settings *settings, char **env,
		  char error[SETTING_ERROR_BYTES]);
void conf_release(struct settings *settings);

#endif
