/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/openpmix/openpmix.h"

#include <string.h>

#include "host/openpmix/private_api.h"
#include "util/macros.h"

#define FIRST_MAJOR 4

/* By major release, from FIRST_MAJOR on. Later ones are taken to be like the
 * last. */
static const struct release releases[] = {
	{ .has_dstore = true,
	  .lists_groups = true,
	  .leaks_groups = PMIX_VERSION_RELEASE < 3 },
	{ .lists_groups = true },
	{ 0 },
	{ .shares_other_maps = true },
};

const struct release *openpmix_release(void)
{
	return &releases[MIN(PMIX_VERSION_MAJOR - FIRST_MAJOR,
			     (long) ARRAY_SIZE(releases) - 1)];
}

const char *openpmix_built_with(void)
{
	return PMIX_VERSION;
}

bool openpmix_matches(void)
{
	return strstr(PMIx_Get_version(), " " PMIX_VERSION " ");
}

struct event_base *openpmix_event_base(void)
{
	return pmix_progress_thread_init(NULL);
}
