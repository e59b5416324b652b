/* SPDX-License-Identifier: GPL-2.0-or-later */
/* mpi.conf, for the command. Slurm reads it for the plugin. */
#ifndef PMIX_FAB_CONF_CONF_FILE_H
#define PMIX_FAB_CONF_CONF_FILE_H

#include "conf/settings.h"

struct conf_file {
	char *path;
	bool exists;
	/* As typed; NULL if the file does not set it. */
	char *typed[SETTING_COUNT];
	/* What is wrong with its lines, as sentences with the line's number. */
	char **problems;
	size_t problem_count;
};

/* Read `path`, or with NULL the mpi.conf that lies beside slurm.conf. */
void conf_file_read(struct conf_file *conf, const char *path);
void conf_file_free(struct conf_file *conf);

/* What a step started from this process's environment would get. */
bool conf_file_resolve(const struct conf_file *conf, enum setting_id id,
		       struct setting_value *value,
		       char error[SETTING_ERROR_BYTES]);

/* The variable that `name` is, or may be a typo for; else NULL. */
const char *conf_nearest_variable(const char *name);

#endif
