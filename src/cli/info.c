/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab info: the survey of this node, under an agent's settings. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/survey.h"
#include "common/conf_file.h"
#include "common/mem.h"
#include "common/text.h"
#include "fabric/fabric.h"

#define SHOWN_BYTES 2048

static const char help[] =
	"Usage: pmix-fab info [--json] [--conf FILE]\n"
	"Show this node's RDMA devices and libfabric providers, and open the endpoint\n"
	"that a step would. Nothing is sent to another node.\n\n"
	"  --json       Print one JSON object\n"
	"  --conf FILE  Read FILE, not the mpi.conf beside slurm.conf\n\n"
	"As for a step, SLURM_PMIX_FAB_PROVIDER and SLURM_PMIX_FAB_DOMAIN go before\n"
	"mpi.conf, and libfabric's own settings come from PMIxEnv, except FI_LOG_*.\n"
	"The exit status is 1 if a step would want the fabric and not get it.";

struct info {
	char host[HOST_NAME_MAX + 1];
	struct conf_file conf;
	struct setting_value transport, provider, domain, variables;
	struct survey survey;
};

static const char *const distances[] = {
	[DEVICE_NEAR] = "near",
	[DEVICE_REACHABLE] = "near an allowed CPU",
	[DEVICE_FAR] = "far",
	[DEVICE_DISTANCE_UNKNOWN] = NULL,
};

PRINTF_LIKE(2, 3)
static void print_row(const char *label, const char *format, ...)
{
	char shown[SHOWN_BYTES], *text;
	va_list args;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	text_escape(shown, sizeof(shown), text);
	free(text);
	printf("%-12s%s\n", label, shown);
}

static void print_device(const struct device *device)
{
	const char *distance = distances[device->distance];

	if (device->problem)
		print_row("device:", "%s %s", device->name, device->problem);
	else
		print_row("device:", "%s is active, for provider %s%s%s",
			  device->name, device_provider(device->kind),
			  distance ? ", " : "", distance ? distance : "");
}

static void print_provider(const struct survey_provider *provider)
{
	char *domains = mem_strdup(provider->domains[0]);

	for (size_t i = 1; i < provider->domain_count; i++) {
		char *more =
			mem_printf("%s, %s", domains, provider->domains[i]);

		free(domains);
		domains = more;
	}
	print_row("provider:", "%s on %s", provider->name, domains);
	free(domains);
}

static void print_text(const struct info *info)
{
	const struct survey *survey = &info->survey;

	print_row("node:", "%s", info->host);
	print_row("mpi.conf:", "%s%s", info->conf.path,
		  info->conf.exists ? "" : " (absent)");
	print_row("transport:", "%s", info->transport.text);

	if (!survey->devices.count)
		print_row("device:", "none");
	for (size_t i = 0; i < survey->devices.count; i++)
		print_device(&survey->devices.list[i]);

	print_row("libfabric:", "%s",
		  survey->version ? survey->version : survey->library_problem);
	for (size_t i = 0; i < survey->provider_count; i++)
		print_provider(&survey->providers[i]);

	if (survey->provider)
		print_row("auto uses:", "%s on %s, %s", survey->provider,
			  survey->domain,
			  survey->polled ? "polled" : "with a wait descriptor");
	else
		print_row("auto uses:", "TCP sockets");
	print_row("because:", "%s", survey->reason);
	if (survey->name)
		print_row("endpoint:", "%s", survey->name);
}

/* `before` is JSON as it stands; `text` becomes a string, or null. */
static void json(const char *before, const char *text)
{
	char shown[SHOWN_BYTES];

	printf("%s%s", before, text ? "\"" : "null");
	if (!text)
		return;
	text_escape(shown, sizeof(shown), text);
	for (const char *next = shown; *next; next++)
		printf("%s%c", strchr("\"\\", *next) ? "\\" : "", *next);
	putchar('"');
}

static void json_devices(const struct devices *devices)
{
	printf(",\n  \"devices\": [");
	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->list[i];

		printf("%s\n    ", i ? "," : "");
		json("{\"name\": ", device->name);
		json(", \"provider\": ", device_provider(device->kind));
		json(", \"distance\": ", distances[device->distance]);
		json(", \"problem\": ", device->problem);
		putchar('}');
	}
	putchar(']');
}

static void json_providers(const struct survey *survey)
{
	printf(",\n  \"providers\": [");
	for (size_t i = 0; i < survey->provider_count; i++) {
		const struct survey_provider *provider = &survey->providers[i];

		printf("%s\n    ", i ? "," : "");
		json("{\"name\": ", provider->name);
		for (size_t j = 0; j < provider->domain_count; j++)
			json(j ? ", " : ", \"domains\": [",
			     provider->domains[j]);
		printf("]}");
	}
	putchar(']');
}

static void print_json(const struct info *info)
{
	const struct survey *survey = &info->survey;

	json("{\n  \"node\": ", info->host);
	json(",\n  \"mpi_conf\": ", info->conf.exists ? info->conf.path : NULL);
	json(",\n  \"transport\": ", info->transport.text);
	json_devices(&survey->devices);
	json(",\n  \"libfabric\": {\"version\": ", survey->version);
	json(", \"problem\": ", survey->library_problem);
	putchar('}');
	json_providers(survey);
	json(",\n  \"auto\": {\n    \"uses\": ",
	     survey->provider ? "fabric" : "tcp");
	json(",\n    \"because\": ", survey->reason);
	json(",\n    \"provider\": ", survey->provider);
	json(",\n    \"domain\": ", survey->domain);
	json(",\n    \"endpoint\": ", survey->name);
	puts("\n  }\n}");
}

static bool read_settings(struct info *info, const char *path)
{
	const struct conf_file *conf = &info->conf;
	char error[SETTING_ERROR_BYTES];

	conf_file_read(&info->conf, path);
	for (size_t i = 0; i < conf->problem_count; i++)
		complain(0, "%s: %s", conf->path, conf->problems[i]);

	if (path && !conf->exists)
		(void) snprintf(error, sizeof(error), "cannot read %s", path);
	else if (conf_file_resolve(conf, SETTING_TRANSPORT, &info->transport,
				   error) &&
		 conf_file_resolve(conf, SETTING_PROVIDER, &info->provider,
				   error) &&
		 conf_file_resolve(conf, SETTING_DOMAIN, &info->domain,
				   error) &&
		 conf_file_resolve(conf, SETTING_ENV, &info->variables, error))
		return true;
	complain(0, "%s", error);
	return false;
}

/* An agent inherits none of them. Logging stays, as the way to learn more. */
static void unset_libfabric_variables(void)
{
	for (size_t i = 0; environ[i];) {
		char *name;

		if (!text_starts_with(environ[i], "FI_") ||
		    text_starts_with(environ[i], "FI_LOG_") ||
		    !strchr(environ[i], '=')) {
			i++;
			continue;
		}
		name = mem_check(strndup(environ[i], strcspn(environ[i], "=")));
		unsetenv(name);
		free(name);
	}
}

static char *loader_settings(void)
{
	const char *preload = getenv("LD_PRELOAD");
	const char *path = getenv("LD_LIBRARY_PATH");

	return mem_printf("%s\n%s", preload ? preload : "", path ? path : "");
}

/* Returns whether the loader's settings have changed. */
static bool take_agents_environment(char *variables)
{
	char *before = loader_settings(), *after, *value;
	bool changed;

	unset_libfabric_variables();
	while ((value = setting_next_variable(&variables))) {
		const char *name = strsep(&value, "=");

		if (setenv(name, value, 1))
			mem_exhausted();
	}
	fabric_prepare_environment();

	after = loader_settings();
	changed = strcmp(before, after) != 0;
	free(before);
	free(after);
	return changed;
}

static const char *text_or_null(const struct setting_value *value)
{
	return value->text[0] ? value->text : NULL;
}

static int report(struct info *info, bool as_json)
{
	struct survey *survey = &info->survey;
	bool wanted, opened;

	gethostname(info->host, sizeof(info->host) - 1);
	survey_take(survey, text_or_null(&info->provider),
		    text_or_null(&info->domain));
	if (as_json)
		print_json(info);
	else
		print_text(info);

	wanted = info->transport.number == TRANSPORT_FABRIC ||
		 (info->transport.number == TRANSPORT_AUTO && survey->tried);
	opened = survey->provider != NULL;
	survey_clear(survey);
	return wanted && !opened ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run(const char *conf_path, bool as_json, char **argv)
{
	struct info info = { 0 };
	int status;

	if (!read_settings(&info, conf_path)) {
		status = EXIT_FAILURE;
	} else if (take_agents_environment(info.variables.text)) {
		/* The loader reads its settings only as a program starts. */
		execv("/proc/self/exe", argv);
		status = complain(EXIT_FAILURE,
				  "cannot restart with PMIxEnv: %m");
	} else {
		status = report(&info, as_json);
	}
	conf_file_free(&info.conf);
	return status;
}

int info_main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "conf", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	const char *conf_path = NULL;
	bool as_json = false;

	for (;;) {
		const char *word = argv[optind];

		switch (getopt_long(argc, argv, "+:h", options, NULL)) {
		case 'j':
			as_json = true;
			break;
		case 'c':
			conf_path = optarg;
			break;
		case 'h':
			puts(help);
			return EXIT_SUCCESS;
		case ':':
			return complain(EXIT_USAGE, "%s needs a file", word);
		default:
			if (!word)
				return run(conf_path, as_json, argv);
			return complain(
				EXIT_USAGE,
				"info does not take '%s'; try info --help",
				word);
		}
	}
}
