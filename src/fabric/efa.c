/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/efa.h"

#include <arpa/inet.h>
#include <endian.h>
#include <rdma/fi_endpoint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/mem.h"

/* FI_OPT_EFA_RNR_RETRY, for the headers may be older than the library. */
#define OPTION_RNR_RETRY (-(0xefa << 16))

/* The device's completion statuses, then two that 2.x makes of the second. */
enum {
	BAD_DESTINATION_QP = 9,
	UNRESPONSIVE = 13,
	UNREACHABLE = 15,
	UNRESPONSIVE_AFTER_HANDSHAKE = 4124,
	UNRESPONSIVE_BEFORE_HANDSHAKE = 4126,
};

struct name {
	char gid[INET6_ADDRSTRLEN];
	uint16_t qpn;
	uint32_t qkey;
};

static struct name name_parse(const void *bytes)
{
	struct {
		uint8_t gid[16];
		uint16_t qpn, padding;
		uint32_t qkey;
		uint64_t reserved;
	} raw;
	struct name name = { 0 };

	_Static_assert(sizeof(raw) == EFA_NAME_BYTES, "efa's raw address");
	memcpy(&raw, bytes, sizeof(raw));
	inet_ntop(AF_INET6, raw.gid, name.gid, sizeof(name.gid));
	name.qpn = le16toh(raw.qpn);
	name.qkey = le32toh(raw.qkey);
	return name;
}

bool is_efa(const struct fi_info *info)
{
	return info->addr_format == FI_ADDR_EFA;
}

char *efa_describe_name(const void *bytes)
{
	struct name name = name_parse(bytes);

	return mem_printf("GID %s QPN %u QKEY 0x%08x", name.gid, name.qpn,
			  name.qkey);
}

const char *efa_describe_error(int code)
{
	switch (code) {
	case BAD_DESTINATION_QP:
		return "the peer's EFA endpoint is closed";
	case UNRESPONSIVE:
	case UNRESPONSIVE_AFTER_HANDSHAKE:
	case UNRESPONSIVE_BEFORE_HANDSHAKE:
		return "the peer's EFA device stopped answering";
	case UNREACHABLE:
		return "the peer's EFA device never answered, as with a wrong security group";
	default:
		return NULL;
	}
}

void efa_confine(const struct devices *devices, const char *domain)
{
	for (size_t i = 0; i < devices->usable; i++) {
		const struct device *device = &devices->list[i];

		if (domain && !domain_matches(domain, device->name))
			continue;
		if (device->kind == DEVICE_EFA &&
		    setenv("FI_EFA_IFACE", device->name, 0))
			mem_exhausted();
		return;
	}
}

char *efa_explain_absence(const struct devices *devices)
{
	uint32_t version = libfabric.version();

	if (version >= FI_VERSION(2, 2) || !devices->usable ||
	    devices->list[0].kind != DEVICE_EFA)
		return NULL;
	for (size_t i = 0; i < devices->count; i++)
		if (devices->list[i].kind == DEVICE_VERBS)
			return mem_printf(
				"libfabric %u.%u disables efa on a node that has any other verbs device, and this one has %s; install libfabric 2.2 or later, or unload that device's driver",
				FI_MAJOR(version), FI_MINOR(version),
				devices->list[i].name);
	return NULL;
}

/*
 * Before 2.4, efa frees a packet twice if it holds it for a receiver that was
 * not ready, and two others of its message fail. So the device is to go on
 * trying instead. One that has no such option does that anyway.
 */
void efa_prepare(struct fid_ep *ep)
{
	size_t for_ever = 7;

	if (libfabric.version() < FI_VERSION(2, 4))
		fi_setopt(&ep->fid, FI_OPT_ENDPOINT, OPTION_RNR_RETRY,
			  &for_ever, sizeof(for_ever));
}

/* 1.17 keeps a pointer to the queue pair that it has just freed. */
bool efa_survives_failed_enable(void)
{
	return libfabric.version() >= FI_VERSION(2, 0);
}

void efa_unlink_shared_memory(const void *bytes)
{
	struct name name = name_parse(bytes);
	char *file = mem_printf("%s_%04x_%08x_%04x", name.gid, name.qpn,
				name.qkey, getuid());

	shm_unlink(file);
	free(file);
}
