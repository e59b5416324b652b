/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The keys that a library puts once in a process's life. */
#ifndef PMIX_FAB_HOST_PUT_ONCE_H
#define PMIX_FAB_HOST_PUT_ONCE_H

#include "node/node.h"

/* By our table, or by SETTING_PUT_ONCE. */
bool key_is_put_once(const struct node *node, const char *key);

#endif
