/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The service that Slurm makes on a Slingshot NIC for each step. Unless it is
 * told which, cxi takes any of the user's. Slurm then cannot destroy that one
 * as its step ends, and drains the node.
 */
#ifndef PMIX_FAB_FABRIC_SLINGSHOT_H
#define PMIX_FAB_FABRIC_SLINGSHOT_H

#include <stdbool.h>

/* Takes "NAME=value;NAME=value" into the environment, and cuts it up. */
void slingshot_adopt(char *variables);

/* Why cxi must not be opened, to be freed, or NULL. */
char *slingshot_check(void);

/* Whether the step has services, but none on that device. */
bool slingshot_leaves_out(const char *device);

#endif
