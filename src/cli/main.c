/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab, the command for admins and users. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/builds.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "conf/build.h"
#include "proto/head_address.h"

static const struct command {
	const char *name;
	int (*run)(const struct invocation *invocation);
	const char *help, *summary;
} commands[] = {
	{ "check", check_main, check_help,
	  "Check this node's installation or, under srun, the cluster" },
	{ "info", info_main, info_help,
	  "Show this node's devices and providers, and which a step would use" },
};

static int print_help(void)
{
	puts("Usage: pmix-fab COMMAND [OPTION]...\n"
	     "Tools for Slurm's MPI plugin pmix_fab.\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		printf("  %-10s %s\n", commands[i].name, commands[i].summary);
	puts("  status     Show where a running step is, and what it waits for");
	puts("\n  --help     Show this text, or after a command its own\n"
	     "  --version  Show the version");
	return EXIT_SUCCESS;
}

static int print_version(void)
{
	puts("pmix-fab " PACKAGE_VERSION " for Slurm " BUILT_FOR_SLURM
	     " (commit " BUILD_COMMIT ", " WIRE_FORMAT ")");
	return EXIT_SUCCESS;
}

static int run(const struct command *command, const char *conf_path,
	       struct invocation invocation, char **argv)
{
	int status;

	conf_file_read(&invocation.conf, conf_path);
	if (conf_path && !invocation.conf.exists)
		status = complain(EXIT_FAILURE, "cannot read %s", conf_path);
	else if (!environment_adopt(&invocation.conf, argv))
		status = complain(
			EXIT_FAILURE,
			"cannot restart in the agent's environment: %m");
	else
		status = command->run(&invocation);
	conf_file_free(&invocation.conf);
	return status;
}

static int read_options(const struct command *command, int argc, char **argv)
{
	struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "conf", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "builds", no_argument, NULL, 'b' },
		{ 0 },
	};
	const char *conf_path = NULL;
	struct invocation invocation = { 0 };

	/* The last two are for check alone. */
	if (command->run != check_main)
		options[ARRAY_SIZE(options) - 3] = (struct option){ 0 };
	for (optind = 2;;) {
		const char *word = argv[optind];

		switch (getopt_long(argc, argv, "+:hV", options, NULL)) {
		case 'j':
			invocation.as_json = true;
			break;
		case 'q':
			invocation.is_quiet = true;
			break;
		case 'b':
			invocation.lists_builds = true;
			break;
		case 'c':
			conf_path = optarg;
			break;
		case 'h':
			puts(command->help);
			return EXIT_SUCCESS;
		case 'V':
			return print_version();
		case ':':
			return complain(EXIT_USAGE, "%s needs a file", word);
		default:
			if (invocation.lists_builds &&
			    (!word || !strcmp(word, "--")))
				return builds_list(argv + optind,
						   invocation.as_json);
			if (!word)
				return run(command, conf_path, invocation,
					   argv);
			return complain(EXIT_USAGE,
					"%s does not take '%s'; try %s --help",
					command->name, word, command->name);
		}
	}
}

static int dispatch(int argc, char **argv)
{
	if (argc < 2)
		return complain(EXIT_USAGE, "no command given; try --help");
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"))
		return print_help();
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V"))
		return print_version();

	if (!strcmp(argv[1], "status"))
		return status_main(argc - 1, argv + 1);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[1], commands[i].name))
			return read_options(&commands[i], argc, argv);
	return complain(EXIT_USAGE, "unknown command '%s'; try --help",
			argv[1]);
}

int main(int argc, char **argv)
{
	return output_finish(dispatch(argc, argv));
}
