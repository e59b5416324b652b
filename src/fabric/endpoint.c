/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/endpoint.h"

#include <poll.h>
#include <rdma/fi_cm.h>
#include <string.h>

#include "fabric/buffer.h"
#include "fabric/efa.h"
#include "fabric/provider.h"
#include "fabric/queues.h"
#include "util/log.h"
#include "util/mem.h"

/* Address vectors grow, and an agent seldom has more peers than this. */
#define AV_SIZE_HINT 256

#define CLOSE(object)                             \
	do {                                      \
		if (object)                       \
			fi_close(&(object)->fid); \
		(object) = NULL;                  \
	} while (0)

/* Passes on `result`. A failed call may leave a stale pointer behind. */
#define OPENED(object, result) opened((void **) &(object), (result))

static int opened(void **object, int result)
{
	if (result)
		memset(object, 0, sizeof(*object));
	return result;
}

static int open_fabric(struct endpoint *endpoint)
{
	return OPENED(endpoint->fabric,
		      libfabric.fabric(endpoint->info->fabric_attr,
				       &endpoint->fabric, NULL));
}

/* efa calls abort() for an error of no operation, unless it can put it here. */
static int open_event_queue(struct endpoint *endpoint)
{
	struct fi_eq_attr attr = { .size = 64, .wait_obj = FI_WAIT_NONE };
	int error = OPENED(endpoint->eq, fi_eq_open(endpoint->fabric, &attr,
						    &endpoint->eq, NULL));

	/* opx has none. */
	return error == -FI_ENOSYS ? 0 : error;
}

static int open_domain(struct endpoint *endpoint)
{
	return OPENED(endpoint->domain,
		      fi_domain(endpoint->fabric, endpoint->info,
				&endpoint->domain, NULL));
}

static int open_cq_with(struct endpoint *endpoint, enum fi_wait_obj wait_obj)
{
	struct fi_cq_attr attr = { .size = (size_t) 2 * PROVIDER_QUEUE_SIZE,
				   .format = FI_CQ_FORMAT_MSG,
				   .wait_obj = wait_obj,
				   .wait_set = endpoint->wait_set };

	return OPENED(endpoint->cq,
		      fi_cq_open(endpoint->domain, &attr, &endpoint->cq, NULL));
}

/* Wait sets are deprecated in 2.x, which has no need of this way round. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

bool endpoint_may_wait(struct endpoint *endpoint)
{
	struct fid *cq = &endpoint->cq->fid;

	if (endpoint->wait_set)
		return fi_wait(endpoint->wait_set, 0) != FI_SUCCESS;
	return fi_trywait(endpoint->fabric, &cq, 1) != -FI_EAGAIN;
}

/* A descriptor that stays readable would make the event loop spin. */
static bool wait_fd_works(struct endpoint *endpoint, struct fid *owner)
{
	struct pollfd wait = { .events = POLLIN };

	if (fi_control(owner, FI_GETWAIT, &wait.fd))
		return false;
	fi_cq_signal(endpoint->cq);
	endpoint_may_wait(endpoint);
	if (poll(&wait, 1, 0))
		return false;
	endpoint->wait_fd = wait.fd;
	return true;
}

/* In 1.17, net's fi_trywait() resets nothing, but fi_wait() on a set does. */
static bool open_cq_in_wait_set(struct endpoint *endpoint)
{
	struct fi_wait_attr attr = { .wait_obj = FI_WAIT_FD };

	if (!OPENED(endpoint->wait_set, fi_wait_open(endpoint->fabric, &attr,
						     &endpoint->wait_set)) &&
	    !open_cq_with(endpoint, FI_WAIT_SET) &&
	    wait_fd_works(endpoint, &endpoint->wait_set->fid))
		return true;
	CLOSE(endpoint->cq);
	CLOSE(endpoint->wait_set);
	return false;
}

#pragma GCC diagnostic pop

static int open_completion_queue(struct endpoint *endpoint)
{
	/*
	 * efa has a descriptor from 2.5 on, but only fi_cq_sread() rearms it:
	 * after the first message it stays readable.
	 */
	if (!is_efa(endpoint->info) && !open_cq_with(endpoint, FI_WAIT_FD)) {
		if (wait_fd_works(endpoint, &endpoint->cq->fid))
			return 0;
		CLOSE(endpoint->cq);
		if (open_cq_in_wait_set(endpoint))
			return 0;
	}
	return open_cq_with(endpoint, FI_WAIT_NONE);
}

static int open_address_vector(struct endpoint *endpoint)
{
	struct fi_av_attr attr = { .type = FI_AV_TABLE,
				   .count = endpoint->av_size };

	return OPENED(endpoint->av,
		      fi_av_open(endpoint->domain, &attr, &endpoint->av, NULL));
}

static int create_endpoint(struct endpoint *endpoint)
{
	return OPENED(endpoint->ep,
		      fi_endpoint(endpoint->domain, endpoint->info,
				  &endpoint->ep, NULL));
}

static int bind_endpoint(struct endpoint *endpoint)
{
	int error = endpoint->eq ?
			    fi_ep_bind(endpoint->ep, &endpoint->eq->fid, 0) :
			    0;

	/* A provider that has no events need not take a queue for them. */
	if (!error || error == -FI_ENOSYS)
		error = fi_ep_bind(endpoint->ep, &endpoint->av->fid, 0);
	if (!error)
		error = fi_ep_bind(endpoint->ep, &endpoint->cq->fid,
				   FI_TRANSMIT | FI_RECV);
	return error;
}

static int enable_endpoint(struct endpoint *endpoint)
{
	int error;

	if (is_efa(endpoint->info))
		efa_prepare(endpoint->ep);
	error = fi_enable(endpoint->ep);
	if (error && is_efa(endpoint->info) && !efa_survives_failed_enable())
		endpoint->ep = NULL;
	return error;
}

static int read_name(struct endpoint *endpoint)
{
	int error = -FI_ETOOSMALL;
	size_t len = FI_NAME_MAX;

	/* A call that fails for lack of room says how much it needs. */
	while (error == -FI_ETOOSMALL && len > endpoint->name_len) {
		endpoint->name = mem_resize(endpoint->name, len, 1);
		endpoint->name_len = len;
		error = fi_getname(&endpoint->ep->fid, endpoint->name, &len);
	}
	endpoint->name_len = len;
	if (!error && is_efa(endpoint->info) && len == EFA_NAME_BYTES)
		efa_unlink_shared_memory(endpoint->name);
	return error;
}

static int post_receives(struct endpoint *endpoint)
{
	int error = buffers_create(endpoint);

	if (!error)
		error = buffers_post(endpoint);
	if (error)
		return error;

	/* efa gives the device its buffers only at the first progress. */
	fi_cq_read(endpoint->cq, NULL, 0);
	return queue_drain_events(endpoint);
}

static const struct {
	int (*run)(struct endpoint *endpoint);
	const char *action;
} steps[] = {
	{ open_fabric, "open the fabric" },
	{ open_event_queue, "open an event queue" },
	{ open_domain, "open the domain" },
	{ open_completion_queue, "open a completion queue" },
	{ open_address_vector, "open an address vector" },
	{ create_endpoint, "create an endpoint" },
	{ bind_endpoint, "bind the endpoint" },
	{ enable_endpoint, "enable the endpoint" },
	{ read_name, "read the endpoint's name" },
	{ post_receives, "post receives" },
};

static const char *advice_for(const struct endpoint *endpoint, int error)
{
	/* efa gives this for whatever made it fail to get a queue pair. */
	if (error == FI_EINVAL && is_efa(endpoint->info))
		error = FI_ENOSPC;

	switch (error) {
	case FI_ENOMEM:
	case FI_ENOSPC:
		return "the device may be out of queue pairs, or the limit on locked memory too low";
	case FI_EMFILE:
		return "raise the limit on open files";
	case FI_EACCES:
	case FI_EPERM:
		return "check the permissions in /dev/infiniband";
	case FI_EADDRNOTAVAIL:
	case FI_EADDRINUSE:
		return "check PMIxFabInterface and PMIxFabDomain";
	default:
		return "FI_LOG_LEVEL=warn makes libfabric say more";
	}
}

static char *run_steps(struct endpoint *endpoint)
{
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		int error = abs(steps[i].run(endpoint));

		if (error)
			return mem_printf(
				"provider %s cannot %s on %s: %s; %s",
				endpoint->info->fabric_attr->prov_name,
				steps[i].action,
				endpoint->info->domain_attr->name,
				libfabric.strerror(error),
				advice_for(endpoint, error));
	}
	return NULL;
}

static void log_opened(const struct endpoint *endpoint)
{
	char *name =
		endpoint_describe(endpoint, endpoint->name, endpoint->name_len);

	log_debug("fabric: provider %s, fabric %s, domain %s, %s, name %s",
		  endpoint->info->fabric_attr->prov_name,
		  endpoint->info->fabric_attr->name,
		  endpoint->info->domain_attr->name,
		  endpoint->wait_fd < 0 ? "polled" : "wait descriptor", name);
	free(name);
}

static struct endpoint *open_offer(struct fi_info *offer, uint32_t peer_count,
				   const struct slots *slots, char **why)
{
	struct endpoint *endpoint = mem_new(struct endpoint);

	endpoint->info = offer;
	endpoint->slots = slots;
	STAILQ_INIT(&endpoint->unposted);
	endpoint->wait_fd = -1;
	endpoint->av_size = MIN(MAX(peer_count, 2), AV_SIZE_HINT);
	*why = run_steps(endpoint);
	if (*why) {
		endpoint_close(endpoint);
		return NULL;
	}
	log_opened(endpoint);
	return endpoint;
}

struct endpoint *endpoint_open(const struct fabric_config *config,
			       const struct slots *slots, char **why)
{
	struct endpoint *endpoint = NULL;
	struct devices devices;
	char *provider;

	devices_find_for(&devices, config->domain);
	if (config->is_sole)
		efa_confine(&devices, config->domain);
	provider = provider_name(config, &devices, why);
	if (provider && !(*why = library_enter())) {
		struct fi_info *offer =
			provider_choose(provider, config, &devices, why);

		if (offer)
			endpoint = open_offer(offer, config->peer_count, slots,
					      why);
		library_leave();
	}
	free(provider);
	devices_clear(&devices);
	return endpoint;
}

void endpoint_close(struct endpoint *endpoint)
{
	bool regions_are_bound;

	if (!endpoint)
		return;

	/* Such a region holds its endpoint; any other is held by it. */
	regions_are_bound =
		endpoint->info->domain_attr->mr_mode & FI_MR_ENDPOINT;
	if (regions_are_bound)
		buffers_deregister(endpoint);
	CLOSE(endpoint->ep);
	buffers_destroy(endpoint);
	CLOSE(endpoint->av);
	CLOSE(endpoint->cq);
	CLOSE(endpoint->wait_set);
	CLOSE(endpoint->domain);
	CLOSE(endpoint->eq);
	CLOSE(endpoint->fabric);
	libfabric.freeinfo(endpoint->info);
	free(endpoint->name);
	free(endpoint);
}

char *endpoint_describe(const struct endpoint *endpoint, const void *name,
			size_t len)
{
	char text[256] = "";
	size_t room = sizeof(text) - 1;

	if (is_efa(endpoint->info) && len == EFA_NAME_BYTES)
		return efa_describe_name(name);
	fi_av_straddr(endpoint->av, name, text, &room);
	return mem_strdup(text);
}

/* The provider is given no length, and reads as much as its format has. */
static bool has_our_format(const struct endpoint *endpoint, const char *name,
			   size_t len)
{
	if (endpoint->info->addr_format == FI_ADDR_STR)
		return len && !name[len - 1];
	return len == endpoint->name_len;
}

int endpoint_insert(struct endpoint *endpoint, const void *name, size_t len,
		    fi_addr_t *address)
{
	void *aligned;
	int count;

	if (!has_our_format(endpoint, name, len))
		return -EINVAL;

	aligned = mem_copy(name, len);
	*address = FI_ADDR_NOTAVAIL;
	count = fi_av_insert(endpoint->av, aligned, 1, address, 0, NULL);
	free(aligned);
	return count == 1 && *address != FI_ADDR_NOTAVAIL ? 0 : -EHOSTUNREACH;
}
