/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_launch COUNT [DIRECTIVE]... -- PROGRAM [ARG]...: rank 0 spawns any
 * program and prints the outcome. A directive is PMIX-KEY=TEXT, a PMIX-KEY that
 * is true, +NAME=VALUE for a variable, or "+" for all of the rank's own.
 */
#include "services.h"

#define VARIABLES_MAX 1024
#define DIRECTIVES_MAX 32

int main(int argc, char **argv)
{
	static char *env[VARIABLES_MAX];
	static pmix_info_t info[DIRECTIVES_MAX];
	pmix_app_t app = { .env = env };
	size_t env_count = 0;
	pmix_nspace_t child;
	char **word;

	REQUIRE(argc > 3 && argc < DIRECTIVES_MAX,
		"usage: pmix_launch COUNT [DIRECTIVE]... -- PROGRAM");
	client_init();
	app.maxprocs = (int) number(argv[1]);
	app.info = info;
	for (word = argv + 2; word[1] && strcmp(*word, "--") != 0; word++) {
		char *text = *word,
		     *key = *text == '+' ? NULL : strsep(&text, "=");

		if (key)
			app.info[app.ninfo++] =
				text ? info_of(key, text, PMIX_STRING) :
				       info_flag(key, true);
		else if (text[1])
			env[env_count++] = text + 1;
		else
			for (char **own = environ;
			     *own && env_count < VARIABLES_MAX / 2; own++)
				env[env_count++] = *own;
	}
	app.info = app.ninfo ? app.info : NULL;
	app.argv = word + 1;
	app.cmd = *app.argv;
	if (!me.rank)
		printf("spawn: %d\n", PMIx_Spawn(NULL, 0, &app, 1, child));
	return client_finish();
}
