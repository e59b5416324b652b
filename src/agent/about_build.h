/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints what proto/about.h lists, and returns the exit status. */
#ifndef PMIX_FAB_AGENT_ABOUT_BUILD_H
#define PMIX_FAB_AGENT_ABOUT_BUILD_H

#include "proto/control.h"

int about_print(void);

#endif
