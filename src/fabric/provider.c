/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/provider.h"

#include <ctype.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>

#include "fabric/efa.h"
#include "fabric/slingshot.h"
#include "util/mem.h"

#define NAME_MAX_BYTES 64
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_-;"

/* Whether `name` is the provider `core`, alone or under a utility provider. */
static bool has_core(const char *name, const char *core)
{
	size_t len = strcspn(name, ";");

	return len == strcspn(core, ";") && !strncmp(name, core, len);
}

/* " TCP; RxM" is "tcp;ofi_rxm". */
static char *spell(const char *typed)
{
	char *name = mem_strdup(typed), *end = name, *layer;

	for (; *typed; typed++)
		if (!isspace((unsigned char) *typed))
			*end++ = (char) tolower((unsigned char) *typed);
	*end = '\0';

	layer = strchr(name, ';');
	if (layer && (!strcmp(layer, ";rxm") || !strcmp(layer, ";rxd"))) {
		char *full;

		*layer = '\0';
		full = mem_printf("%s;ofi_%s", name, layer + 1);
		free(name);
		return full;
	}
	return name;
}

static char *check_name(const char *name)
{
	size_t len = strlen(name);

	if (len > NAME_MAX_BYTES || strspn(name, NAME_CHARACTERS) != len ||
	    name[0] == ';' || name[len - 1] == ';')
		return mem_strdup(
			"the provider's name is malformed; give one name, such as efa or verbs;ofi_rxm");
	if (!strcmp(name, "efa-direct"))
		return mem_strdup(
			"efa-direct carries no message longer than one packet; name the provider efa");
	return has_core(name, "cxi") ? slingshot_check() : NULL;
}

static char *name_for_device(const char *domain, const struct devices *devices,
			     char **why)
{
	const struct device *device = devices->list;

	if (!devices->usable || device->kind == DEVICE_CXI) {
		char *cause = devices_explain(devices);

		*why = mem_printf(
			"%s; name a provider in PMIxFabProvider or SLURM_PMIX_FAB_PROVIDER to use libfabric all the same",
			cause);
		free(cause);
		return NULL;
	}
	for (size_t i = 0; domain && i < devices->usable; i++)
		if (domain_matches(domain, devices->list[i].name) &&
		    devices->list[i].kind != DEVICE_CXI)
			device = &devices->list[i];
	return mem_strdup(device_provider(device->kind));
}

bool provider_needs_service(const char *typed)
{
	char *name = spell(typed ? typed : "");
	bool needs = has_core(name, "cxi");

	free(name);
	return needs;
}

char *provider_name(const struct fabric_config *config,
		    const struct devices *devices, char **why)
{
	char *name = spell(config->provider ? config->provider : "");

	if (!*name) {
		free(name);
		return name_for_device(config->domain, devices, why);
	}
	*why = check_name(name);
	if (*why) {
		free(name);
		return NULL;
	}
	return name;
}

static struct fi_info *hints_create(const char *name)
{
	/* Only the library knows how long its structures have become. */
	struct fi_info *hints = mem_check(libfabric.dupinfo(NULL));

	hints->caps = FI_MSG | FI_REMOTE_COMM;
	hints->mode = FI_CONTEXT | FI_CONTEXT2 | FI_RX_CQ_DATA;
	hints->ep_attr->type = FI_EP_RDM;
	hints->ep_attr->max_msg_size = FABRIC_MESSAGE_MAX;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->tx_attr->size = PROVIDER_QUEUE_SIZE;
	hints->rx_attr->size = PROVIDER_QUEUE_SIZE;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->control_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
	hints->domain_attr->av_type = FI_AV_TABLE;
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ALLOCATED |
				      FI_MR_VIRT_ADDR | FI_MR_PROV_KEY |
				      FI_MR_ENDPOINT;
	if (!name)
		return hints;

	hints->fabric_attr->prov_name = mem_strdup(name);
	/* It serves nodes that share a machine, as those of the tests do. */
	if (!strcmp(name, "shm"))
		hints->caps = FI_MSG;
	/*
	 * From 2.0 to 2.3, fi_av_insert() crashes while ofi_rxm holds a message
	 * back, unless it had to note the sender.
	 */
	if (has_core(name, "verbs") || strstr(name, ";ofi_rxm"))
		hints->caps |= FI_SOURCE;
	/* Its other fabric, efa-direct, aborts when it meets this one. */
	if (!strcmp(name, "efa"))
		hints->fabric_attr->name = mem_strdup("efa");
	return hints;
}

static struct fi_info *ask(struct fi_info *hints, uint64_t flags)
{
	/* For an older one than 1.18, efa aborts on some newer devices. */
	uint32_t version = MIN(libfabric.version(), LIBRARY_NEWEST);
	struct fi_info *offers = NULL;

	if (libfabric.getinfo(version, NULL, NULL, flags, hints, &offers))
		offers = NULL;
	libfabric.freeinfo(hints);
	return offers;
}

struct fi_info *provider_offers(const char *name)
{
	return ask(hints_create(name), 0);
}

static socklen_t address_length(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET6 ? sizeof(struct sockaddr_in6) :
						sizeof(struct sockaddr_in);
}

static struct fi_info *offers_at(const char *name,
				 const struct sockaddr_storage *source)
{
	struct fi_info *hints = hints_create(name);

	hints->src_addrlen = address_length(source);
	hints->src_addr = mem_copy(source, hints->src_addrlen);
	if (source->ss_family == AF_INET6) {
		hints->addr_format = FI_SOCKADDR_IN6;
		((struct sockaddr_in6 *) hints->src_addr)->sin6_port = 0;
	} else {
		hints->addr_format = FI_SOCKADDR_IN;
		((struct sockaddr_in *) hints->src_addr)->sin_port = 0;
	}
	return ask(hints, 0);
}

static bool is_on_ip(const struct fi_info *offer)
{
	return offer->addr_format == FI_SOCKADDR ||
	       offer->addr_format == FI_SOCKADDR_IN ||
	       offer->addr_format == FI_SOCKADDR_IN6;
}

/* The first offer in a domain: of that address family, else on IP, else any. */
static const struct fi_info *offer_in(const struct fi_info *offers,
				      const char *domain, int family)
{
	uint32_t format = family == AF_INET6 ? FI_SOCKADDR_IN6 : FI_SOCKADDR_IN;
	const struct fi_info *found = NULL;

	for (; offers; offers = offers->next) {
		if (!domain_matches(offers->domain_attr->name, domain))
			continue;
		if (offers->addr_format == format)
			return offers;
		if (!found || (is_on_ip(offers) && !is_on_ip(found)))
			found = offers;
	}
	return found;
}

/*
 * The best device, but one with an IP address before any without: verbs offers
 * those too, under addresses that only InfiniBand can resolve.
 */
static const struct fi_info *offer_on_device(const struct fi_info *offers,
					     const struct devices *devices,
					     int family)
{
	const struct fi_info *found = NULL;

	for (size_t i = 0; i < devices->usable; i++) {
		const struct fi_info *offer =
			offer_in(offers, devices->list[i].name, family);

		if (offer && is_on_ip(offer))
			return offer;
		if (!found)
			found = offer;
	}
	return found;
}

static const char *provider_of(const struct fi_info *offer)
{
	return offer->fabric_attr->prov_name;
}

static const char *domain_of(const struct fi_info *offer)
{
	return offer->domain_attr->name;
}

/* The distinct values of one field, as "a, b, c". */
static char *list_field(const struct fi_info *offers,
			const char *(*field)(const struct fi_info *offer))
{
	char *list = mem_strdup(offers ? "" : "none");

	for (const struct fi_info *offer = offers; offer; offer = offer->next) {
		const struct fi_info *first = offers;
		char *longer;

		while (strcmp(field(first), field(offer)) != 0)
			first = first->next;
		if (first != offer)
			continue;
		longer = mem_printf("%s%s%s", list, *list ? ", " : "",
				    field(offer));
		free(list);
		list = longer;
	}
	return list;
}

static bool library_knows(const char *name)
{
	struct fi_info *providers = ask(NULL, FI_PROV_ATTR_ONLY);
	bool known = false;

	for (const struct fi_info *one = providers; one; one = one->next)
		known |= has_core(name, provider_of(one));
	libfabric.freeinfo(providers);
	return known;
}

/* Why the hardware that provider `name` drives is of no use, if it is not. */
static char *explain_hardware(const char *name, const struct devices *devices)
{
	for (enum device_kind kind = DEVICE_EFA; kind <= DEVICE_CXI; kind++) {
		if (!has_core(name, device_provider(kind)))
			continue;
		if (!devices->usable)
			return devices_explain(devices);
		for (size_t i = 0; i < devices->usable; i++)
			if (devices->list[i].kind == kind)
				return NULL;
		return mem_strdup(
			"the node's RDMA devices are of another kind");
	}
	return NULL;
}

static char *explain_provider(const char *name, const struct devices *devices)
{
	char *cause = explain_hardware(name, devices);

	if (cause)
		return cause;
	if (getenv("FI_PROVIDER"))
		return mem_strdup("FI_PROVIDER is set, and may hide it");
	if (!library_knows(name))
		return mem_strdup(
			"it has none of that name, or that one failed to start");
	if (has_core(name, "verbs"))
		return mem_strdup(
			"it needs the rdma_ucm module and an IP address on the RDMA interface");
	return mem_strdup(
		"it offers no RDM endpoint for ordered messages between nodes");
}

static char *explain_no_offer(const char *name, const struct devices *devices)
{
	struct fi_info *others = provider_offers(NULL);
	char *usable = list_field(others, provider_of);
	char *cause = explain_provider(name, devices);
	char *why = mem_printf(
		"libfabric %u.%u cannot use provider %s: %s (usable: %s); name a usable one in PMIxFabProvider",
		FI_MAJOR(libfabric.version()), FI_MINOR(libfabric.version()),
		name, cause, usable);

	free(cause);
	free(usable);
	libfabric.freeinfo(others);
	return why;
}

static char *explain_no_domain(const char *name, const char *domain,
			       const struct fi_info *offers)
{
	char *domains = list_field(offers, domain_of);
	char *why = mem_printf(
		"provider %s has no domain %.64s (it has %s); correct PMIxFabDomain",
		name, domain, domains);

	free(domains);
	return why;
}

static char *explain_no_address(const char *name,
				const struct sockaddr_storage *source)
{
	char host[NI_MAXHOST] = "the node's address";

	getnameinfo((const struct sockaddr *) source, address_length(source),
		    host, sizeof(host), NULL, 0, NI_NUMERICHOST);
	return mem_printf(
		"provider %s cannot use %s; choose a network with PMIxFabInterface or PMIxFabDomain",
		name, host);
}

/* libfabric also offers devices that we have found to be of no use. */
static char *check_device(const struct fi_info *offer,
			  const struct devices *devices)
{
	for (size_t i = devices->usable; i < devices->count; i++)
		if (domain_matches(domain_of(offer), devices->list[i].name))
			return device_explain(&devices->list[i]);
	return NULL;
}

struct fi_info *provider_choose(const char *name,
				const struct fabric_config *config,
				const struct devices *devices, char **why)
{
	struct fi_info *offers = provider_offers(name), *copy = NULL;
	int family = config->source.ss_family;
	const struct fi_info *chosen;

	if (!offers) {
		*why = has_core(name, "efa") ? efa_explain_absence(devices) :
					       NULL;
		if (!*why)
			*why = explain_no_offer(name, devices);
		return NULL;
	}

	if (config->domain) {
		chosen = offer_in(offers, config->domain, family);
		if (!chosen)
			*why = explain_no_domain(name, config->domain, offers);
	} else if ((chosen = offer_on_device(offers, devices, family))) {
		/* An RDMA interface has an address of its own. */
	} else if (family != AF_UNSPEC && is_on_ip(offers)) {
		libfabric.freeinfo(offers);
		chosen = offers = offers_at(name, &config->source);
		if (!chosen)
			*why = explain_no_address(name, &config->source);
	} else {
		chosen = offers;
	}

	if (chosen && !(*why = check_device(chosen, devices)))
		copy = mem_check(libfabric.dupinfo(chosen));
	libfabric.freeinfo(offers);
	return copy;
}
