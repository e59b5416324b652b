/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/openpmix.h"

#include "host/openpmix/private_api.h"

const struct release *openpmix_release(void)
{
	static const struct release release = {
		.has_dstore = PMIX_VERSION_MAJOR == 4,
		.shares_other_maps = PMIX_VERSION_MAJOR >= 7,
	};

	return &release;
}

const char *openpmix_version(void)
{
	return PMIX_VERSION;
}
