/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix-fab info: the survey of this node, under an agent's settings. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/survey.h"
#include "util/json.h"
#include "util/mem.h"

const char info_help[] =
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
	const struct conf_file *conf;
	struct setting_value transport, provider, domain;
	struct survey survey;
};

static const char *const distances[] = {
	[DEVICE_NEAR] = "near",
	[DEVICE_REACHABLE] = "near an allowed CPU",
	[DEVICE_FAR] = "far",
	[DEVICE_DISTANCE_UNKNOWN] = NULL,
};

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
	print_row("mpi.conf:", "%s%s", info->conf->path,
		  info->conf->exists ? "" : " (absent)");
	print_row("transport:", "%s", info->transport.text);

	if (!survey->devices.count)
		print_row("device:", "none");
	for (size_t i = 0; i < survey->devices.count; i++)
		print_device(&survey->devices.list[i]);

	print_row("libfabric:", "%s",
		  survey->version ? survey->version : survey->library_problem);
	if (survey->path)
		print_row("library:", "%s", survey->path);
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

static void add_devices(struct json_object *list, const struct devices *devices)
{
	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->list[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "name", device->name);
		json_add_text(item, "provider", device_provider(device->kind));
		json_add_text(item, "distance", distances[device->distance]);
		json_add_text(item, "problem", device->problem);
	}
}

static void add_providers(struct json_object *list, const struct survey *survey)
{
	for (size_t i = 0; i < survey->provider_count; i++) {
		const struct survey_provider *provider = &survey->providers[i];
		struct json_object *item = json_add_object(list, NULL),
				   *domains;

		json_add_text(item, "name", provider->name);
		domains = json_add_array(item, "domains");
		for (size_t j = 0; j < provider->domain_count; j++)
			json_add_text(domains, NULL, provider->domains[j]);
	}
}

static void print_json(const struct info *info)
{
	const struct survey *survey = &info->survey;
	struct json_object *all = json_start(), *part;

	json_add_text(all, "node", info->host);
	json_add_text(all, "mpi_conf",
		      info->conf->exists ? info->conf->path : NULL);
	json_add_text(all, "transport", info->transport.text);
	add_devices(json_add_array(all, "devices"), &survey->devices);
	part = json_add_object(all, "libfabric");
	json_add_text(part, "version", survey->version);
	json_add_text(part, "path", survey->path);
	json_add_text(part, "problem", survey->library_problem);
	add_providers(json_add_array(all, "providers"), survey);
	part = json_add_object(all, "auto");
	json_add_text(part, "uses", survey->provider ? "fabric" : "tcp");
	json_add_text(part, "because", survey->reason);
	json_add_text(part, "provider", survey->provider);
	json_add_text(part, "domain", survey->domain);
	json_add_text(part, "endpoint", survey->name);
	json_print(all);
}

static bool read_settings(struct info *info)
{
	const struct conf_file *conf = info->conf;
	char error[SETTING_ERROR_BYTES];

	for (size_t i = 0; i < conf->problem_count; i++)
		complain(0, "%s", conf->problems[i]);
	if (conf_file_resolve(conf, SETTING_TRANSPORT, &info->transport,
			      error) &&
	    conf_file_resolve(conf, SETTING_PROVIDER, &info->provider, error) &&
	    conf_file_resolve(conf, SETTING_DOMAIN, &info->domain, error))
		return true;
	complain(0, "%s", error);
	return false;
}

int info_main(const struct invocation *invocation)
{
	struct info info = { .conf = &invocation->conf };
	struct survey *survey = &info.survey;
	bool missed;

	if (!read_settings(&info))
		return EXIT_FAILURE;
	gethostname(info.host, sizeof(info.host) - 1);
	survey_take(survey, info.provider.text, info.domain.text);
	if (invocation->as_json)
		print_json(&info);
	else
		print_text(&info);

	missed = !survey->provider &&
		 fabric_is_tried(fabric_need(info.transport.number,
					     info.provider.text));
	survey_clear(survey);
	return missed ? EXIT_FAILURE : EXIT_SUCCESS;
}
