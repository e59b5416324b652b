/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The file by which a PMIx tool finds a step, given its srun's pid. Nothing
 * here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_PROTO_TOOL_FILE_H
#define PMIX_FAB_PROTO_TOOL_FILE_H

#include <stdbool.h>
#include <sys/types.h>

/* Also removes those that sruns of this user have left behind. */
bool tool_file_publish(pid_t srun, const char *text);
void tool_file_withdraw(pid_t srun);

#endif
