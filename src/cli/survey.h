/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an agent would find on this node, learnt by doing what it does. */
#ifndef PMIX_FAB_SURVEY_H
#define PMIX_FAB_SURVEY_H

#include "conf/settings.h"
#include "fabric/device.h"

struct survey_provider {
	char *name;
	char **domains;
	size_t domain_count;
};

struct survey {
	struct devices devices;
	/* libfabric's version, or else why it cannot be loaded. */
	char *version, *library_problem;
	const char *path;
	struct survey_provider *providers;
	size_t provider_count;

	/* Whether the transport "auto" tries the fabric, and its outcome. */
	bool tried;
	char *reason;
	/* All NULL unless an endpoint could be opened. */
	char *provider, *domain, *name;
	bool polled;
};

/* `provider` and `domain` are the settings, and may be empty. */
void survey_take(struct survey *survey, const char *provider,
		 const char *domain);
void survey_clear(struct survey *survey);

#endif
