/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <sodium.h>
#include <string.h>

#include "fabric/device.h"
#include "io/listen.h"
#include "util/descriptor.h"
#include "util/log.h"

union host {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_storage stored;
};

static const uint8_t *host_bytes(const union host *host, size_t *len)
{
	bool v6 = host->any.sa_family == AF_INET6;

	*len = v6 ? sizeof(host->v6.sin6_addr) : sizeof(host->v4.sin_addr);
	return v6 ? host->v6.sin6_addr.s6_addr :
		    (const uint8_t *) &host->v4.sin_addr;
}

static bool reaches_other_nodes(const union host *host)
{
	const struct in6_addr *v6 = &host->v6.sin6_addr;

	if (host->any.sa_family == AF_INET)
		return ntohl(host->v4.sin_addr.s_addr) >> 24 !=
			       IN_LOOPBACKNET &&
		       host->v4.sin_addr.s_addr != INADDR_ANY;
	return host->any.sa_family == AF_INET6 && !IN6_IS_ADDR_LOOPBACK(v6) &&
	       !IN6_IS_ADDR_UNSPECIFIED(v6) && !IN6_IS_ADDR_LINKLOCAL(v6);
}

/* `subnet` is an address, with or without a /length. */
static bool is_in_subnet(const union host *host, const char *subnet)
{
	char *copy = mem_strdup(subnet), *length = copy, *end = NULL;
	uint8_t wanted[sizeof(struct in6_addr)];
	size_t len;
	const uint8_t *bytes = host_bytes(host, &len);
	bool inside = inet_pton(host->any.sa_family, strsep(&length, "/"),
				wanted) > 0;
	unsigned long bits = length ? strtoul(length, &end, 10) : 8 * len;

	inside = inside && bits <= 8 * len &&
		 (!length || (end != length && !*end));
	for (size_t bit = 0; inside && bit < bits; bit++)
		inside = !((bytes[bit / 8] ^ wanted[bit / 8]) &
			   (0x80 >> bit % 8));
	free(copy);
	return inside;
}

/* An address of the family that Slurm uses is preferred. */
static bool find_on_interface(const char *wanted, union host *found)
{
	sa_family_t preferred = found->any.sa_family;
	struct ifaddrs *all = NULL;
	bool any = false;

	getifaddrs(&all);
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		sa_family_t family =
			one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;
		union host host = { .stored = { 0 } };

		if (family != AF_INET && family != AF_INET6)
			continue;
		memcpy(&host, one->ifa_addr,
		       family == AF_INET ? sizeof(host.v4) : sizeof(host.v6));
		if ((family == AF_INET6 &&
		     IN6_IS_ADDR_LINKLOCAL(&host.v6.sin6_addr)) ||
		    (strcasecmp(one->ifa_name, wanted) != 0 &&
		     !is_in_subnet(&host, wanted)))
			continue;
		if (!any ||
		    (family == preferred && found->any.sa_family != preferred))
			*found = host;
		any = true;
	}
	if (all)
		freeifaddrs(all);
	return any;
}

/* Connecting a datagram socket picks a route, and sends nothing. */
static void find_facing(const struct sockaddr_storage *head, union host *found)
{
	int fd = socket(head->ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(*found);

	if (fd >= 0 &&
	    !connect(fd, (const struct sockaddr *) head, sizeof(*head)))
		getsockname(fd, &found->any, &len);
	fd_close(&fd);
}

bool network_choose_address(const struct step *step,
			    struct sockaddr_storage *address)
{
	const char *interface = step->settings.text[SETTING_INTERFACE];
	union host host = { .stored = step->node_address };

	if (interface && !find_on_interface(interface, &host))
		return false;
	/* Debian has a host resolve its own name to 127.0.1.1. */
	if (!interface && !reaches_other_nodes(&host))
		find_facing(&step->srun_address, &host);
	*address = host.stored;
	return true;
}

static enum transport choose_transport(const struct step *step)
{
	if (step->node_count == 1 ||
	    !step->settings.number[SETTING_DIRECT_CONN])
		return TRANSPORT_RELAY;
	return step->settings.number[SETTING_TRANSPORT];
}

struct worker *
network_start_worker(const struct step *step,
		     bool (*prepare)(struct fabric_config *config))
{
	const char *provider = step->settings.text[SETTING_PROVIDER];
	enum fabric_need need = fabric_need(choose_transport(step), provider);
	const struct worker_plan plan = {
		.config = { .provider = provider,
			    .domain = step->settings.text[SETTING_DOMAIN],
			    .peer_count = step->node_count },
		.is_optional = need == FABRIC_OPTIONAL,
		.prepare = prepare,
	};

	return need != FABRIC_UNWANTED && *step->head_text ?
		       worker_start(&plan) :
		       NULL;
}

bool network_configure(struct links_config *config, const struct step *step,
		       const struct head_address *head)
{
	*config = (struct links_config){
		.self = step->node,
		.node_count = step->node_count,
		.listener = -1,
		.silence_limit = step_silence_limit(step),
		.nodes_yield = step->settings.number[SETTING_RECOVERY],
		.head = step->srun_address,
		.transport = choose_transport(step),
	};
	address_set_port(&config->head, head->port);
	sodium_hex2bin(config->key, sizeof(config->key), head->key,
		       HEAD_KEY_DIGITS, NULL, NULL, NULL);
	if (config->transport == TRANSPORT_RELAY)
		return true;
	if (!network_choose_address(step, &config->address)) {
		log_error(
			"PMIxFabInterface=%s matches no address of this node: use an interface's name or a subnet, as `ip address` shows them",
			step->settings.text[SETTING_INTERFACE]);
		return false;
	}

	config->listener = tcp_listen(config->address.ss_family,
				      step->first_port, step->last_port);
	if (config->listener < 0)
		log_error("the agent cannot listen on a TCP port: %s%s",
			  strerror(-config->listener),
			  step->first_port ? "; widen SrunPortRange" : "");
	return config->listener >= 0;
}
