/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What we ask of libfabric, and which of its offers we take. */
#ifndef PMIX_FAB_PROVIDER_H
#define PMIX_FAB_PROVIDER_H

#include "fabric/device.h"
#include "fabric/library.h"
#include "fabric/types.h"

/* The depth of the provider's send and receive queues. */
#define PROVIDER_QUEUE_SIZE 256

/*
 * The provider that `config` names, as libfabric spells it, or else the one
 * for the best device. Needs no libfabric. Returns NULL and sets `why` if
 * there is none. Either is to be freed.
 */
char *provider_name(const struct fabric_config *config,
		    const struct devices *devices, char **why);

/* Whether it must wait for slingshot_adopt(). `typed` may be NULL. */
bool provider_needs_service(const char *typed);

/* The rest must be called between library_enter() and library_leave(). */

/* One offer, to be freed by libfabric, or NULL and `why`. */
struct fi_info *provider_choose(const char *name,
				const struct fabric_config *config,
				const struct devices *devices, char **why);

/* All offers that suit us, of one provider or with NULL of any. */
struct fi_info *provider_offers(const char *name);

#endif
