/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This node's RDMA devices and their software, and whether an endpoint opens.
 */
#include <dlfcn.h>
#include <string.h>

#include "cli/check.h"
#include "cli/survey.h"
#include "fabric/library.h"
#include "util/file.h"
#include "util/text.h"

struct choice {
	struct setting_value transport, direct, provider, domain;
};

/* Devices of one model share a line. */
static void list_models(struct findings *findings,
			const struct devices *devices)
{
	for (size_t i = 0; i < devices->usable; i++) {
		const char *model = devices->list[i].model;
		size_t count = 0, first = i;

		for (size_t j = 0; model && j < devices->usable; j++) {
			if (devices->list[j].model &&
			    !strcmp(devices->list[j].model, model)) {
				first = MIN(first, j);
				count++;
			}
		}
		if (count && first == i)
			found_ok(findings,
				 "%zu active, for provider %s, of model %s",
				 count, device_provider(devices->list[i].kind),
				 model);
	}
}

/* rdma-core tells its release only by its library's file name. */
static void list_software(struct findings *findings)
{
	void *function = dlsym(RTLD_DEFAULT, "ibv_get_device_list");
	char driver[64] = "", *path;
	Dl_info symbol;

	if (function && dladdr(function, &symbol) &&
	    (path = realpath(symbol.dli_fname, NULL))) {
		found_ok(findings, "rdma-core is %s", path);
		free(path);
	}
	if (file_read_start("/sys/module/efa/version", driver, sizeof(driver)))
		found_ok(findings, "the kernel's efa driver is %s",
			 text_trim(driver));
}

static void judge_devices(struct findings *findings,
			  const struct devices *devices)
{
	findings_set_topic(findings, "devices");
	list_models(findings, devices);
	list_software(findings);
	for (size_t i = devices->usable; i < devices->count; i++)
		found(findings, GRADE_WARNING, NULL, "%s %s",
		      devices->list[i].name, devices->list[i].problem);
	findings_set_topic(findings, "fabric");
}

/* MPI needs libfabric for an EFA, but may drive any other device without it. */
static enum grade grade_without_endpoint(enum fabric_need need,
					 const struct devices *devices)
{
	bool is_needed = need == FABRIC_WANTED;

	for (size_t i = 0; i < devices->count; i++)
		is_needed |= devices->list[i].kind == DEVICE_EFA;
	return is_needed ? GRADE_FAILURE : GRADE_WARNING;
}

static void check_endpoint(struct findings *findings,
			   const struct choice *choice)
{
	enum fabric_need need =
		fabric_need(choice->transport.number, choice->provider.text);
	struct survey survey;

	survey_take(&survey, choice->provider.text, choice->domain.text);
	judge_devices(findings, &survey.devices);
	if (survey.provider)
		found_ok(findings, "libfabric %s (%s) opens %s on %s",
			 survey.version, survey.path, survey.provider,
			 survey.domain);
	else if (fabric_is_tried(need) &&
		 !(need == FABRIC_OPTIONAL && library_is_too_old()))
		found(findings, grade_without_endpoint(need, &survey.devices),
		      NO_ENDPOINT_REMEDY, "no endpoint opens: %s",
		      survey.reason);
	else
		found_ok(findings, "steps use TCP, as %s", survey.reason);
	survey_clear(&survey);
}

/* The agent's own endpoint tells of one device, and echoes.h of the others. */
static void check_for_rank(struct check *check, const struct choice *choice)
{
	const char *provider = choice->provider.text;
	struct devices devices;
	size_t count = 0;

	devices_find(&devices);
	judge_devices(check->findings, &devices);
	if (!*provider &&
	    (!devices.usable || devices.list[0].kind == DEVICE_CXI)) {
		char *cause = devices_explain(&devices);

		found_ok(check->findings, "not used, as %s", cause);
		free(cause);
	}

	while (count < devices.usable && devices.list[count].kind == DEVICE_EFA)
		count++;
	if (count > 1 && !*choice->domain.text &&
	    (!*provider || !strcasecmp(provider, "efa")))
		for (size_t i = 0; i < count; i++)
			names_add(&check->efas,
				  mem_strdup(devices.list[i].name));
	devices_clear(&devices);
}

void check_devices(struct check *check, bool is_rank)
{
	const struct conf_file *conf = check->conf;
	char error[SETTING_ERROR_BYTES];
	struct choice choice;

	/* check_settings() has said what is wrong with any of them. */
	if (!conf_file_resolve(conf, SETTING_TRANSPORT, &choice.transport,
			       error) ||
	    !conf_file_resolve(conf, SETTING_DIRECT_CONN, &choice.direct,
			       error) ||
	    !conf_file_resolve(conf, SETTING_PROVIDER, &choice.provider,
			       error) ||
	    !conf_file_resolve(conf, SETTING_DOMAIN, &choice.domain, error))
		return;

	findings_set_topic(check->findings, "fabric");
	if (!choice.direct.number || choice.transport.number == TRANSPORT_TCP)
		found_ok(check->findings,
			 "not used, as the settings ask for %s",
			 choice.direct.number ? "TCP" : "a relay through srun");
	else if (is_rank)
		check_for_rank(check, &choice);
	else
		check_endpoint(check->findings, &choice);
}
