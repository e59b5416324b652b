/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab, the admin's command. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"
#include "common/mem.h"
#include "common/text.h"

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "info", info_main,
	  "Show this node's devices and providers, and which a step would use" },
};

int complain(int status, const char *format, ...)
{
	char shown[1024], *text;
	va_list args;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	text_escape(shown, sizeof(shown), text);
	free(text);
	(void) fprintf(stderr, "pmix-fab: %s\n", shown);
	return status;
}

static void print_help(void)
{
	puts("Usage: pmix-fab COMMAND [OPTION]...\n"
	     "Tools for Slurm's MPI plugin pmix_fab.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].summary);
	puts("\n  --help     Show this text, or after a command its own\n"
	     "  --version  Show the version");
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return complain(EXIT_USAGE, "no command given; try --help");

	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h")) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		puts("pmix-fab " PACKAGE_VERSION);
		return EXIT_SUCCESS;
	}

	optind = 2;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return commands[i].run(argc, argv);
	return complain(EXIT_USAGE, "unknown command '%s'; try --help",
			argv[1]);
}

int main(int argc, char **argv)
{
	int status = dispatch(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		return complain(EXIT_FAILURE, "cannot write the output: %m");
	return status;
}
