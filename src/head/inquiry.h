/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives that stall: finding out whom they wait for, and cancelling them.
 */
#ifndef PMIX_FAB_HEAD_INQUIRY_H
#define PMIX_FAB_HEAD_INQUIRY_H

#include "head/head.h"

struct inquiries *inquiries_create(struct head *head);

/* MESSAGE_STALLED and MESSAGE_ABSENT; false if malformed. */
bool inquiries_take_stall(struct inquiries *inquiries, struct reader *in);
bool inquiries_take_answer(struct inquiries *inquiries, uint32_t node,
			   struct reader *in);

/* Say what is known by now. */
void inquiries_flush(struct inquiries *inquiries);

#endif
