/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/about_build.h"

#include <stdio.h>
#include <string.h>

#include "conf/build.h"
#include "host/openpmix/openpmix.h"
#include "io/owner.h"

int about_print(void)
{
	int error = tcp_owner_try();
	const char *lines[ABOUT_LINE_COUNT] = {
		[ABOUT_VERSION] = BUILD_NAME,
		[ABOUT_PMIX] = openpmix_version(),
		[ABOUT_GUARD_PROBLEM] = error ? strerror(-error) : "",
	};

	for (size_t i = 0; i < ABOUT_LINE_COUNT; i++)
		puts(lines[i]);
	return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
