/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collectives that stall: whom they wait for, and cancelling them. */
#ifndef PMIX_FAB_HEAD_INQUIRY_H
#define PMIX_FAB_HEAD_INQUIRY_H

#include "head/needed.h"
#include "head/silence.h"

struct inquiries *inquiries_create(struct view *view, struct verdict *verdict,
				   struct needed *needed,
				   struct silence *silence);
void inquiries_destroy(struct inquiries *inquiries);

/* Say what is known by now. */
void inquiries_flush(struct inquiries *inquiries);

#endif
