/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The results that nodes have left behind: see recovery/handover.h. */
#ifndef PMIX_FAB_RECOVERY_SAVED_RESULTS_H
#define PMIX_FAB_RECOVERY_SAVED_RESULTS_H

#include "rpc/rpc.h"

/* Serves CALL_OFFER_RESULT, CALL_SAVE_RESULT and CALL_FETCH_RESULT. */
struct saved_results *saved_results_create(struct rpc *rpc,
					   struct membership *members);
void saved_results_destroy(struct saved_results *saved_results);

#endif
