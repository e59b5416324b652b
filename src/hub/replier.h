/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How the hub's services answer a call. */
#ifndef PMIX_FAB_HUB_REPLIER_H
#define PMIX_FAB_HUB_REPLIER_H

#include "common/envelope.h"

struct replier {
	/* Borrows `body`, which may be NULL. It does not call the service. */
	void (*reply)(void *arg, const struct caller *caller,
		      enum status status, struct blob *body);
	void *arg;
};

#endif
