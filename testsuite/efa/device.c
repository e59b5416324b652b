/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Devices, their attributes, protection domains and address handles. */
#include <arpa/inet.h>
#include <dirent.h>

#include "emulator.h"

#undef ibv_query_port

#define DEVICES_MAX 64
#define SEND_QUEUE_MAX 4096
#define RECEIVE_QUEUE_MAX 32768
#define INLINE_MAX 32
#define VENDOR_AMAZON 0x1d0f
#define FIRST_WITH_RDMA_WRITE 0xefa2
/* Debian 12's rdma-core has no name for it. */
#define CAPS_RDMA_WRITE (1 << 3)

/* Contexts outlive the list that their device came from. */
static struct ibv_device devices[DEVICES_MAX];
static int device_count = -1;

static LIST_HEAD(, handle) handles;
static uint16_t last_handle;

static int is_device(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void describe_device(int index, const char *class, const char *name)
{
	struct ibv_device *device = &devices[index];

	device->node_type = IBV_NODE_UNSPECIFIED;
	device->transport_type = IBV_TRANSPORT_UNSPECIFIED;
	(void) snprintf(device->name, sizeof(device->name), "%.63s", name);
	(void) snprintf(device->dev_name, sizeof(device->dev_name), "uverbs%d",
			index);
	if (snprintf(device->ibdev_path, sizeof(device->ibdev_path), "%s/%s",
		     class, name) >= (int) sizeof(device->ibdev_path))
		emulator_die("the path %s is too long", class);
}

static void find_devices(void)
{
	char *class = node_path("class/infiniband");
	struct dirent **entries = NULL;
	int count = scandir(class, &entries, is_device, versionsort);

	if (count > DEVICES_MAX)
		emulator_die("more than %d devices", DEVICES_MAX);
	for (device_count = 0; device_count < count; device_count++) {
		describe_device(device_count, class,
				entries[device_count]->d_name);
		free(entries[device_count]);
	}
	free(entries);
	free(class);
}

struct ibv_device **ibv_get_device_list(int *num_devices)
{
	struct ibv_device **list =
		emulator_alloc((DEVICES_MAX + 1) * sizeof(struct ibv_device *));

	emulator_lock();
	if (device_count < 0)
		find_devices();
	emulator_unlock();

	for (int i = 0; i < device_count; i++)
		list[i] = &devices[i];
	if (num_devices)
		*num_devices = device_count;
	return list;
}

void ibv_free_device_list(struct ibv_device **list)
{
	free(list);
}

int ibv_get_device_index(struct ibv_device *device)
{
	return (int) (device - devices);
}

__be64 ibv_get_device_guid(struct ibv_device *device)
{
	return htobe64((uint64_t) ibv_get_device_index(device) + 1);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct verbs_context *extended;

	if (faults_fail("open_device"))
		return NULL;
	emulator_lock();
	counter_add(COUNT_OPENED_DEVICES, 1);
	emulator_unlock();

	extended = emulator_alloc(sizeof(*extended));
	extended->sz = sizeof(*extended);
	extended->create_cq_ex = cq_create;
	extended->context = (struct ibv_context){
		.device = device,
		.ops = { .post_send = qp_post_send,
			 .post_recv = qp_post_receive,
			 .req_notify_cq = cq_request_notice },
		.cmd_fd = -1,
		.async_fd = -1,
		/* With only one, efa offers no wait descriptor. */
		.num_comp_vectors = 2,
		.abi_compat = __VERBS_ABI_IS_EXTENDED,
	};
	return &extended->context;
}

int ibv_close_device(struct ibv_context *context)
{
	free(OUTER(context, struct verbs_context, context));
	return 0;
}

/* From a file of its PCI function; 0 if there is none. */
static uint32_t property(const struct ibv_context *context, const char *name)
{
	char text[32];

	node_read(text, sizeof(text), "class/infiniband/%s/device/%s",
		  context->device->name, name);
	return (uint32_t) strtoul(text, NULL, 16);
}

int ibv_query_device(struct ibv_context *context,
		     struct ibv_device_attr *device_attr)
{
	*device_attr = (struct ibv_device_attr){
		.vendor_id = property(context, "vendor"),
		.vendor_part_id = property(context, "device"),
		.max_mr_size = (uint64_t) 1 << 36,
		/* efa looks queue pairs up by their number modulo this. */
		.max_qp = UINT16_MAX + 1,
		.max_qp_wr = SEND_QUEUE_MAX,
		.max_sge = SEND_SGES,
		.max_cq = 512,
		.max_cqe = RECEIVE_QUEUE_MAX,
		.max_mr = 1 << 18,
		.max_pd = 256,
		.max_ah = 1 << 15,
		.phys_port_cnt = 1,
	};
	return 0;
}

int efadv_query_device(struct ibv_context *ibvctx,
		       struct efadv_device_attr *attr, uint32_t inlen)
{
	struct efadv_device_attr ours = {
		.max_sq_wr = SEND_QUEUE_MAX,
		.max_rq_wr = RECEIVE_QUEUE_MAX,
		.max_sq_sge = SEND_SGES,
		.max_rq_sge = RECEIVE_SGES,
		.inline_buf_size = INLINE_MAX,
		.device_caps = EFADV_DEVICE_ATTR_CAPS_RNR_RETRY |
			       EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID,
	};

	if (property(ibvctx, "vendor") != VENDOR_AMAZON)
		return EOPNOTSUPP;
	if (property(ibvctx, "rdma")) {
		ours.max_rdma_size = 1 << 30;
		ours.device_caps |= EFADV_DEVICE_ATTR_CAPS_RDMA_READ;
		if (property(ibvctx, "device") >= FIRST_WITH_RDMA_WRITE)
			ours.device_caps |= CAPS_RDMA_WRITE;
	}
	/* The caller may have been built with another rdma-core. */
	memset(attr, 0, inlen);
	memcpy(attr, &ours, MIN(inlen, sizeof(ours)));
	return 0;
}

int ibv_query_port(struct ibv_context *context, uint8_t port_num,
		   struct _compat_ibv_port_attr *port_attr)
{
	struct ibv_port_attr attr = { .max_mtu = IBV_MTU_4096,
				      .active_mtu = IBV_MTU_4096,
				      .gid_tbl_len = 1,
				      .max_msg_sz = PACKET_MAX,
				      .pkey_tbl_len = 1,
				      .active_width = 2,
				      .active_speed = 32 };
	char state[32];

	node_read(state, sizeof(state), "class/infiniband/%s/ports/%u/state",
		  context->device->name, port_num);
	attr.state = strstr(state, "ACTIVE") ? IBV_PORT_ACTIVE : IBV_PORT_DOWN;
	/* The old structure that this entry point fills ends here. */
	memcpy(port_attr, &attr, offsetof(struct ibv_port_attr, flags));
	return 0;
}

union ibv_gid device_gid(struct ibv_context *context)
{
	union ibv_gid gid = { .raw = { 0xfe, 0x80 } };
	char address[INET_ADDRSTRLEN];

	node_read(address, sizeof(address), "address");
	gid.raw[GID_ADDRESS_OFFSET - 1] =
		(uint8_t) ibv_get_device_index(context->device);
	if (inet_pton(AF_INET, address, &gid.raw[GID_ADDRESS_OFFSET]) != 1)
		emulator_die("the node has no IPv4 address");
	return gid;
}

struct in_addr gid_address(const union ibv_gid *gid)
{
	struct in_addr address;

	memcpy(&address, &gid->raw[GID_ADDRESS_OFFSET], sizeof(address));
	return address;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port_num, int index,
		  union ibv_gid *gid)
{
	*gid = device_gid(context);
	return 0;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = emulator_alloc(sizeof(*pd));

	pd->context = context;
	return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
	free(pd);
	return 0;
}

uint16_t handle_find(const struct ibv_pd *pd, const union ibv_gid *gid)
{
	const struct handle *handle;

	LIST_FOREACH (handle, &handles, link)
		if (handle->ah.pd == pd &&
		    !memcmp(handle->gid.raw, gid->raw, sizeof(gid->raw)))
			return handle->number;
	return NO_HANDLE;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct handle *handle;

	if (faults_fail("create_ah"))
		return NULL;

	handle = emulator_alloc(sizeof(*handle));
	handle->ah = (struct ibv_ah){ .context = pd->context, .pd = pd };
	handle->gid = attr->grh.dgid;

	/* The device has one number for each destination. */
	emulator_lock();
	handle->number = handle_find(pd, &handle->gid);
	if (handle->number == NO_HANDLE)
		handle->number = ++last_handle;
	LIST_INSERT_HEAD(&handles, handle, link);
	emulator_unlock();
	return &handle->ah;
}

int ibv_destroy_ah(struct ibv_ah *ah)
{
	struct handle *handle = OUTER(ah, struct handle, ah);

	emulator_lock();
	LIST_REMOVE(handle, link);
	emulator_unlock();
	free(handle);
	return 0;
}

int efadv_query_ah(struct ibv_ah *ibvah, struct efadv_ah_attr *attr,
		   uint32_t inlen)
{
	memset(attr, 0, inlen);
	attr->ahn = OUTER(ibvah, struct handle, ah)->number;
	return 0;
}
