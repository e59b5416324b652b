/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This node's RDMA devices, found without libfabric, and the best of them. */
#ifndef PMIX_FAB_DEVICE_H
#define PMIX_FAB_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include "conf/settings.h"

/* In order of preference. */
enum device_kind {
	DEVICE_EFA,
	DEVICE_VERBS,
	/* Its provider has never run, so it is used only if it is named. */
	DEVICE_CXI
};

enum device_distance {
	/* Attached to the CPU that this process runs on. */
	DEVICE_NEAR,
	/* Attached to a CPU that it may run on. */
	DEVICE_REACHABLE,
	DEVICE_FAR,
	/* Not looked up, as there is no choice, or not known to the kernel. */
	DEVICE_DISTANCE_UNKNOWN,
};

struct device {
	char *name;
	/* Its directory in sysfs. */
	char *path;
	enum device_kind kind;
	enum device_distance distance;
	/* Why it cannot be used, or NULL. */
	char *problem;
	/* Such as "1d0f:efa2, firmware 0.0.0.0"; NULL unless it was opened. */
	char *model;
};

struct devices {
	/* The best first, and the usable before all others. */
	struct device *list;
	size_t count, usable;
	/* Why the kernel's devices could not be listed, or NULL. */
	char *problem;
};

/* Whether the kernel shows a verbs device. Loads and opens nothing. */
bool fabric_device_listed(void);

/* Whether a verbs device has an active port. Does not load libfabric. */
bool fabric_device_present(void);

enum fabric_need {
	FABRIC_UNWANTED,
	/* If a device is present; and a libfabric that is too old is no fault.
	 */
	FABRIC_OPTIONAL,
	FABRIC_WANTED,
};

/* What a step with these settings asks of this node. Opens nothing. */
static inline enum fabric_need fabric_need(enum transport transport,
					   const char *provider)
{
	if (transport == TRANSPORT_TCP || transport == TRANSPORT_RELAY)
		return FABRIC_UNWANTED;
	if (transport == TRANSPORT_FABRIC || (provider && *provider))
		return FABRIC_WANTED;
	return fabric_device_listed() ? FABRIC_OPTIONAL : FABRIC_UNWANTED;
}

static inline bool fabric_is_tried(enum fabric_need need)
{
	return need == FABRIC_WANTED ||
	       (need == FABRIC_OPTIONAL && fabric_device_present());
}

void devices_find(struct devices *devices);
/*
 * The same, but it opens only the device of `domain` or, for NULL, devices up
 * to the first usable EFA. The others count as usable.
 */
void devices_find_for(struct devices *devices, const char *domain);
void devices_clear(struct devices *devices);

/* Why it, or all of them, cannot be used. To be freed. */
char *device_explain(const struct device *device);
char *devices_explain(const struct devices *devices);

/* The libfabric provider that drives such a device. */
const char *device_provider(enum device_kind kind);

/* Whether `domain` is `name`, or the RDM domain of a device of that name. */
bool domain_matches(const char *domain, const char *name);

#endif
