/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The results that nodes have left behind: see node/legacy.h. */
#ifndef PMIX_FAB_HEAD_ESTATE_H
#define PMIX_FAB_HEAD_ESTATE_H

#include "rpc/rpc.h"

/* Serves CALL_BEQUEATH, CALL_DEPOSIT and CALL_CLAIM. */
struct estate *estate_create(struct rpc *rpc, struct membership *members);
void estate_destroy(struct estate *estate);

#endif
