/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Trouble with the transports, from many nodes, told once for the step. */
#ifndef PMIX_FAB_HEAD_TROUBLE_H
#define PMIX_FAB_HEAD_TROUBLE_H

#include "head/head.h"

struct troubles *troubles_create(struct head *head);

/* They handle MESSAGE_TROUBLE and MESSAGE_WARNING; false if malformed. */
bool troubles_take(struct troubles *troubles, uint32_t node, struct reader *in);
bool troubles_take_warning(struct troubles *troubles, uint32_t node,
			   struct reader *in);

/* Say what is being held for more to come in. */
void troubles_flush(struct troubles *troubles);

#endif
