/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Most nodes have no RDMA device, and two failed opendir() calls say so. Only
 * where the kernel shows one is rdma-core loaded, to see that this user can
 * open it and that a port is up.
 */
#include "fabric/device.h"

#include <dirent.h>
#include <dlfcn.h>
#include <hwloc.h>
#include <hwloc/linux.h>
#include <infiniband/verbs.h>
#include <sched.h>
#include <string.h>

#include "fabric/slingshot.h"
#include "util/file.h"
#include "util/mem.h"

#define VENDOR_AMAZON 0x1d0f

/* How many of the devices to open. A node can have 32. */
enum scope {
	SCOPE_ALL,
	SCOPE_NEEDED,
	/* Up to the first with an active port. */
	SCOPE_ANY,
};

struct verbs {
	struct ibv_device **(*get_device_list)(int *count);
	void (*free_device_list)(struct ibv_device **list);
	struct ibv_context *(*open_device)(struct ibv_device *device);
	int (*close_device)(struct ibv_context *context);
	int (*query_device)(struct ibv_context *context,
			    struct ibv_device_attr *attr);
	int (*query_port)(struct ibv_context *context, uint8_t port,
			  struct ibv_port_attr *attr);
	typeof(ibv_create_cq) *create_cq;
	typeof(ibv_destroy_cq) *destroy_cq;
};

/* SYSFS_PATH is rdma-core's setting, and we must see what it sees. */
static char *class_path(const char *class)
{
	const char *root = secure_getenv("SYSFS_PATH");

	return mem_printf("%s/class/%s", root ? root : "/sys", class);
}

static const char *next_entry(DIR *directory, const char *prefix)
{
	const struct dirent *entry;

	while ((entry = readdir(directory)))
		if (!strncmp(entry->d_name, prefix, strlen(prefix)))
			return entry->d_name;
	return NULL;
}

static struct device *devices_add(struct devices *devices, const char *name,
				  char *path, enum device_kind kind)
{
	struct device *device;

	devices->list =
		mem_resize(devices->list, devices->count + 1, sizeof(*device));
	device = &devices->list[devices->count++];
	*device = (struct device){ .name = mem_strdup(name),
				   .kind = kind,
				   .distance = DEVICE_DISTANCE_UNKNOWN };
	device->path = path;
	return device;
}

/* Slingshot's NICs are not verbs devices. */
static void find_cxi(struct devices *devices)
{
	char *path = class_path("cxi");
	DIR *directory = opendir(path);
	const char *name;

	if (directory) {
		while ((name = next_entry(directory, "cxi"))) {
			struct device *device = devices_add(
				devices, name, mem_printf("%s/%s", path, name),
				DEVICE_CXI);

			if (slingshot_leaves_out(name))
				device->problem = mem_strdup(
					"has no Slingshot service for this step");
		}
		closedir(directory);
	}
	free(path);
}

bool fabric_device_listed(void)
{
	char *path = class_path("infiniband_verbs");
	DIR *directory = opendir(path);
	bool found = directory && next_entry(directory, "uverbs");

	if (directory)
		closedir(directory);
	free(path);
	return found;
}

/* The names are resolved as libfabric's own references to them will be. */
static bool verbs_load(struct verbs *verbs)
{
#define RESOLVE(name) (verbs->name = dlsym(RTLD_DEFAULT, "ibv_" #name))
	return dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_GLOBAL) &&
	       RESOLVE(get_device_list) && RESOLVE(free_device_list) &&
	       RESOLVE(open_device) && RESOLVE(close_device) &&
	       RESOLVE(query_device) && RESOLVE(query_port) &&
	       RESOLVE(create_cq) && RESOLVE(destroy_cq);
#undef RESOLVE
}

static bool has_active_port(const struct verbs *verbs,
			    struct ibv_context *context, int port_count)
{
	for (int port = 1; port <= port_count; port++) {
		struct ibv_port_attr attr = { 0 };

		if (!verbs->query_port(context, (uint8_t) port, &attr) &&
		    attr.state == IBV_PORT_ACTIVE)
			return true;
	}
	return false;
}

/* libfabric 1.17's efa crashes if it is the one to find out. */
static bool has_queue_left(const struct verbs *verbs,
			   struct ibv_context *context)
{
	struct ibv_cq *cq = verbs->create_cq(context, 1, NULL, NULL, 0);

	if (cq)
		verbs->destroy_cq(cq);
	return cq != NULL;
}

static void examine(struct device *device, const struct verbs *verbs,
		    struct ibv_device *handle, bool thorough)
{
	struct ibv_context *context = verbs->open_device(handle);
	struct ibv_device_attr attr = { 0 };
	int error;

	if (!context) {
		device->problem = mem_printf(
			"cannot be opened (%m); check the permissions of /dev/infiniband/%s",
			handle->dev_name);
		return;
	}

	error = verbs->query_device(context, &attr);
	device->model = mem_printf(
		"%04x:%04x%s%.64s", attr.vendor_id, attr.vendor_part_id,
		*attr.fw_ver ? ", firmware " : "", attr.fw_ver);
	if (error)
		device->problem =
			mem_printf("cannot be queried (%s)", strerror(error));
	else if (!has_active_port(verbs, context, attr.phys_port_cnt))
		device->problem = mem_strdup("has no active port");
	else if (thorough && !has_queue_left(verbs, context))
		device->problem = mem_printf(
			"cannot create a completion queue (%m); other programs may hold them all, or the limit on locked memory is too low");
	verbs->close_device(context);
}

static enum device_kind kind_of(const struct ibv_device *handle)
{
	char *path = mem_printf("%s/device/vendor", handle->ibdev_path);
	char vendor[16] = "";

	file_read_start(path, vendor, sizeof(vendor));
	free(path);
	return strtoul(vendor, NULL, 16) == VENDOR_AMAZON ? DEVICE_EFA :
							    DEVICE_VERBS;
}

/* Returns rdma-core's list, which ends with NULL, or else NULL. */
static struct ibv_device **find_verbs(struct devices *devices,
				      struct verbs *verbs)
{
	struct ibv_device **list;

	if (!fabric_device_listed())
		return NULL;
	if (!verbs_load(verbs)) {
		devices->problem = mem_printf(
			"cannot load rdma-core: %s; install it", dlerror());
		return NULL;
	}

	list = verbs->get_device_list(NULL);
	if (!list || !list[0])
		devices->problem = mem_strdup(
			"the kernel has an RDMA device that rdma-core does not list; install its driver (ibverbs-providers) and check /dev/infiniband");
	for (size_t i = 0; list && list[i]; i++)
		devices_add(devices, list[i]->name,
			    mem_strdup(list[i]->ibdev_path), kind_of(list[i]));
	return list;
}

static void examine_in_order(struct devices *devices, const struct verbs *verbs,
			     struct ibv_device **list, enum scope scope,
			     const char *domain)
{
	for (size_t i = 0; i < devices->count; i++) {
		struct device *device = &devices->list[i];
		struct ibv_device **handle = list;

		while (*handle && strcmp((*handle)->name, device->name) != 0)
			handle++;
		if (!*handle ||
		    (domain && !domain_matches(domain, device->name)))
			continue;
		examine(device, verbs, *handle, scope != SCOPE_ANY);
		if (!device->problem &&
		    (scope == SCOPE_ANY ||
		     (scope == SCOPE_NEEDED && device->kind == DEVICE_EFA)))
			return;
	}
}

static bool may_run_on(hwloc_const_cpuset_t cpus)
{
	cpu_set_t allowed;

	/* This fails beyond CPU_SETSIZE CPUs, where the current one decides. */
	if (sched_getaffinity(0, sizeof(allowed), &allowed))
		return false;
	for (unsigned int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed) && hwloc_bitmap_isset(cpus, cpu))
			return true;
	return false;
}

/* hwloc reads a device's CPUs without a topology, which would cost 20 ms. */
static enum device_distance distance_to(const struct device *device,
					int current_cpu)
{
	char *path = mem_printf("%s/device/local_cpus", device->path);
	hwloc_cpuset_t cpus = mem_check(hwloc_bitmap_alloc());
	enum device_distance distance;

	if (hwloc_linux_read_path_as_cpumask(path, cpus) ||
	    hwloc_bitmap_iszero(cpus))
		distance = DEVICE_DISTANCE_UNKNOWN;
	else if (current_cpu >= 0 &&
		 hwloc_bitmap_isset(cpus, (unsigned int) current_cpu))
		distance = DEVICE_NEAR;
	else
		distance = may_run_on(cpus) ? DEVICE_REACHABLE : DEVICE_FAR;

	hwloc_bitmap_free(cpus);
	free(path);
	return distance;
}

static int device_compare(const void *left, const void *right)
{
	const struct device *a = left, *b = right;

	if (!a->problem != !b->problem)
		return a->problem ? 1 : -1;
	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->distance != b->distance)
		return a->distance < b->distance ? -1 : 1;
	return strverscmp(a->name, b->name);
}

static void sort(struct devices *devices)
{
	if (devices->count > 1)
		qsort(devices->list, devices->count, sizeof(*devices->list),
		      device_compare);
}

static void find(struct devices *devices, enum scope scope, const char *domain)
{
	int cpu = sched_getcpu();
	struct ibv_device **list;
	struct verbs verbs = { 0 };

	*devices = (struct devices){ 0 };
	find_cxi(devices);
	list = find_verbs(devices, &verbs);
	for (size_t i = 0;
	     devices->count > 1 && scope != SCOPE_ANY && i < devices->count;
	     i++)
		devices->list[i].distance = distance_to(&devices->list[i], cpu);
	sort(devices);

	if (list) {
		examine_in_order(devices, &verbs, list, scope, domain);
		verbs.free_device_list(list);
	}
	sort(devices);
	while (devices->usable < devices->count &&
	       !devices->list[devices->usable].problem)
		devices->usable++;
}

void devices_find(struct devices *devices)
{
	find(devices, SCOPE_ALL, NULL);
}

void devices_find_for(struct devices *devices, const char *domain)
{
	find(devices, SCOPE_NEEDED, domain);
}

void devices_clear(struct devices *devices)
{
	for (size_t i = 0; i < devices->count; i++) {
		free(devices->list[i].name);
		free(devices->list[i].path);
		free(devices->list[i].problem);
		free(devices->list[i].model);
	}
	free(devices->list);
	free(devices->problem);
	*devices = (struct devices){ 0 };
}

bool fabric_device_present(void)
{
	struct devices devices;
	bool present;

	find(&devices, SCOPE_ANY, NULL);
	present = devices.usable && devices.list[0].kind != DEVICE_CXI;
	devices_clear(&devices);
	return present;
}

char *device_explain(const struct device *device)
{
	return mem_printf("RDMA device %s %s", device->name, device->problem);
}

char *devices_explain(const struct devices *devices)
{
	if (devices->problem)
		return mem_strdup(devices->problem);
	if (!devices->count)
		return mem_strdup("the node has no RDMA device");
	if (!devices->list[0].problem)
		return mem_strdup(
			"Slingshot's provider cxi has never been tested, so it is used only where it is named");
	return device_explain(&devices->list[0]);
}

const char *device_provider(enum device_kind kind)
{
	static const char *const providers[] = {
		[DEVICE_EFA] = "efa",
		[DEVICE_CXI] = "cxi",
		[DEVICE_VERBS] = "verbs;ofi_rxm",
	};

	return providers[kind];
}

bool domain_matches(const char *domain, const char *name)
{
	size_t len = strlen(name);

	return !strncmp(domain, name, len) &&
	       (!domain[len] || !strcmp(domain + len, "-rdm"));
}
