/* SPDX-License-Identifier: GPL-2.0-or-later */
/* For a program that runs the checks which its arguments name, in that order.
 */
#ifndef PMIX_FAB_MODES_H
#define PMIX_FAB_MODES_H

#include "program.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct mode {
	const char *name;
	void (*run)(void);
};

/* Both lists end with NULL. */
static inline void run_modes(const struct mode *modes, char **names)
{
	REQUIRE(*names, "name a check to run");
	for (; *names; names++) {
		const struct mode *mode = modes;

		while (mode->name && strcmp(mode->name, *names) != 0)
			mode++;
		REQUIRE(mode->name, "there is no check '%s'", *names);
		mode->run();
	}
}

static inline const char *host_name(void)
{
	static char name[256];

	REQUIRE(!gethostname(name, sizeof(name) - 1), "no host name");
	return name;
}

static inline void expect_same(const char *what, const char *got,
			       const char *want)
{
	REQUIRE(got && !strcmp(got, want), "%s is '%s', not '%s'", what,
		got ? got : "missing", want);
}

static inline void expect_equal(const char *what, int64_t got, int64_t want)
{
	REQUIRE(got == want, "%s is %jd, not %jd", what, (intmax_t) got,
		(intmax_t) want);
}

#endif
