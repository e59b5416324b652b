/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Apart from spawn_plan.c, as pmix-fab-exec links no library. */
#include "job/spawn_plan.h"

#define RECORDS "job/spawn_plan.def"
#include "util/record_types.h"
