/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What this build calls itself. */
#ifndef PMIX_FAB_CONF_BUILD_H
#define PMIX_FAB_CONF_BUILD_H

#include "commit.h"

#define BUILD_NAME PACKAGE_VERSION "+" BUILD_COMMIT

#endif
