/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Giving the command the variables that an agent has. */
#ifndef PMIX_FAB_CLI_ENVIRONMENT_H
#define PMIX_FAB_CLI_ENVIRONMENT_H

#include "conf/conf_file.h"

/*
 * If that changes the loader's settings, the program starts again with `argv`.
 * Returns false, with errno set, if it could not.
 */
bool environment_adopt(const struct conf_file *conf, char **argv);

/* All the variables that an agent starts with, and NULL after them. */
char **environment_of_agent(const struct conf_file *conf);
void environment_free(char **env);

#endif
