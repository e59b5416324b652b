/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How `pmix-fab status` reaches an agent, and what it is sent. */
#ifndef PMIX_FAB_PROTO_STATUS_REQUEST_H
#define PMIX_FAB_PROTO_STATUS_REQUEST_H

#include "proto/messages.h"

/* In the agent's directory, for a slurmd that cannot write in RUN_DIR. */
#define STATUS_REQUEST_SOCKET "status"
#define STATUS_REQUEST_BYTES_MAX 512

/* As slurmd writes it, with the uid that munge has vouched for. */
bool status_request_read(struct reader in, uint32_t *uid,
			 struct status_request *status_request);

/*
 * False if it is unsound. Its text lies in the input. Call report_free() in any
 * case.
 */
bool report_read(struct reader in, struct status_report *report);
void report_free(struct status_report *report);

#endif
