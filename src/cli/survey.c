/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/survey.h"

#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "fabric/endpoint.h"
#include "fabric/provider.h"
#include "util/mem.h"

static struct survey_provider *provider_named(struct survey *survey,
					      const char *name)
{
	struct survey_provider *provider;

	for (size_t i = 0; i < survey->provider_count; i++)
		if (!strcmp(survey->providers[i].name, name))
			return &survey->providers[i];

	survey->providers =
		mem_resize(survey->providers, survey->provider_count + 1,
			   sizeof(*provider));
	provider = &survey->providers[survey->provider_count++];
	*provider = (struct survey_provider){ .name = mem_strdup(name) };
	return provider;
}

static void add_domain(struct survey_provider *provider, const char *domain)
{
	for (size_t i = 0; i < provider->domain_count; i++)
		if (!strcmp(provider->domains[i], domain))
			return;
	provider->domains = mem_resize(
		provider->domains, provider->domain_count + 1, sizeof(char *));
	provider->domains[provider->domain_count++] = mem_strdup(domain);
}

static void list_providers(struct survey *survey)
{
	struct fi_info *offers;

	survey->library_problem = library_enter();
	if (survey->library_problem)
		return;

	survey->version = mem_printf("%u.%u", FI_MAJOR(libfabric.version()),
				     FI_MINOR(libfabric.version()));
	survey->path = libfabric.path;
	offers = provider_offers(NULL);
	for (const struct fi_info *offer = offers; offer; offer = offer->next)
		add_domain(
			provider_named(survey, offer->fabric_attr->prov_name),
			offer->domain_attr->name);
	libfabric.freeinfo(offers);
	library_leave();
}

/* Slurm's address for a node, unless slurm.conf gives another. */
static void find_host_address(struct sockaddr_storage *address)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	char host[HOST_NAME_MAX + 1] = "";
	struct addrinfo *found;

	if (gethostname(host, sizeof(host) - 1) ||
	    getaddrinfo(host, NULL, &hints, &found))
		return;
	memcpy(address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

static const char *why_this_domain(const struct survey *survey,
				   const char *named_domain)
{
	const struct devices *devices = &survey->devices;
	size_t i = 0;

	if (named_domain)
		return "the domain is named";
	while (i < devices->usable &&
	       !domain_matches(survey->domain, devices->list[i].name))
		i++;
	if (i == devices->usable)
		return "the domain goes with the host's address";
	if (devices->usable == 1)
		return "it is the only usable device";
	if (i)
		return "the provider cannot use the devices listed before it";
	return "no other device of its kind is nearer to this process";
}

static void try_endpoint(struct survey *survey, const char *provider,
			 const char *domain)
{
	struct fabric_config config = { .provider = provider,
					.domain = domain };
	struct endpoint *endpoint;
	struct slots slots;

	find_host_address(&config.source);
	if (!slots_map(&slots, 0))
		mem_exhausted();
	endpoint = endpoint_open(&config, &slots, &survey->reason);
	if (!endpoint) {
		slots_unmap(&slots);
		return;
	}

	survey->provider = mem_strdup(endpoint->info->fabric_attr->prov_name);
	survey->domain = mem_strdup(endpoint->info->domain_attr->name);
	survey->name =
		endpoint_describe(endpoint, endpoint->name, endpoint->name_len);
	survey->polled = endpoint->wait_fd < 0;
	survey->reason =
		mem_printf("%s; %s",
			   provider ? "the provider is named" :
				      "an RDMA device has an active port",
			   why_this_domain(survey, domain));
	endpoint_close(endpoint);
	slots_unmap(&slots);
}

void survey_take(struct survey *survey, const char *provider,
		 const char *domain)
{
	*survey = (struct survey){ 0 };
	devices_find(&survey->devices);
	list_providers(survey);

	survey->tried = fabric_is_tried(fabric_need(TRANSPORT_AUTO, provider));
	if (survey->tried) {
		try_endpoint(survey, *provider ? provider : NULL,
			     *domain ? domain : NULL);
	} else {
		char *cause = devices_explain(&survey->devices);

		survey->reason =
			mem_printf("no provider is named, and %s", cause);
		free(cause);
	}
}

void survey_clear(struct survey *survey)
{
	for (size_t i = 0; i < survey->provider_count; i++) {
		struct survey_provider *provider = &survey->providers[i];

		for (size_t j = 0; j < provider->domain_count; j++)
			free(provider->domains[j]);
		free(provider->domains);
		free(provider->name);
	}
	free(survey->providers);
	devices_clear(&survey->devices);
	free(survey->version);
	free(survey->library_problem);
	free(survey->reason);
	free(survey->provider);
	free(survey->domain);
	free(survey->name);
}
