/* SPDX-License-Identifier: GPL-2.0-or-later */
/* With SETTING_HOLD, ranks wait in PMIx_Init for a debugger. */
#ifndef PMIX_FAB_HOST_DEBUGGER_HOLD_H
#define PMIX_FAB_HOST_DEBUGGER_HOLD_H

#include "host/openpmix/response.h"
#include "node/node.h"

struct holds *holds_create(struct node *node) NEVER_NULL;

/* Sends the answer to a rank's init, now or once it is released. */
void hold_admit(struct holds *holds, uint32_t rank, struct response *response);

/* For PMIX_DEBUGGER_RELEASE, whose infos may say whom it is for. */
void hold_release(struct holds *holds, const pmix_info_t *info, size_t count);

#endif
