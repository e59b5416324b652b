/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/buffer.h"

#include "util/mem.h"

static int buffer_register(struct endpoint *endpoint, struct buffer *buffer)
{
	int mode = endpoint->info->domain_attr->mr_mode, error;
	struct fid_mr *region;

	if (!(mode & FI_MR_LOCAL))
		return 0;

	error = fi_mr_reg(endpoint->domain,
			  slots_at(endpoint->slots, buffer->slot),
			  FABRIC_MESSAGE_MAX,
			  buffer_is_for_receiving(buffer) ? FI_RECV : FI_SEND,
			  0, ++endpoint->last_key, 0, &region, NULL);
	if (error)
		return error;
	buffer->region = region;

	if (mode & FI_MR_ENDPOINT) {
		error = fi_mr_bind(region, &endpoint->ep->fid, 0);
		if (!error)
			error = fi_mr_enable(region);
	}
	buffer->descriptor = fi_mr_desc(region);
	return error;
}

static void buffer_deregister(struct buffer *buffer)
{
	if (buffer->region)
		fi_close(&buffer->region->fid);
	buffer->region = NULL;
}

static void buffer_renew_operation(struct buffer *buffer)
{
	buffer->operation = mem_new(struct operation);
	buffer->operation->buffer = buffer;
}

int buffer_prepare(struct endpoint *endpoint, struct buffer *buffer)
{
	int error = buffer->operation ? 0 : buffer_register(endpoint, buffer);

	if (error)
		buffer_deregister(buffer);
	else if (!buffer->operation)
		buffer_renew_operation(buffer);
	return error;
}

int buffers_create(struct endpoint *endpoint)
{
	int error = 0;

	endpoint->buffers =
		mem_alloc(endpoint->slots->count, sizeof(struct buffer));
	for (uint32_t slot = 0; slot < endpoint->slots->count; slot++)
		endpoint->buffers[slot].slot = slot;
	for (uint32_t slot = 0; slot < SLOTS_TO_RECEIVE && !error; slot++) {
		error = buffer_prepare(endpoint, &endpoint->buffers[slot]);
		STAILQ_INSERT_TAIL(&endpoint->unposted,
				   &endpoint->buffers[slot], entry);
	}
	return error;
}

int buffers_post(struct endpoint *endpoint)
{
	struct buffer *buffer;

	while ((buffer = STAILQ_FIRST(&endpoint->unposted))) {
		ssize_t error = fi_recv(
			endpoint->ep, slots_at(endpoint->slots, buffer->slot),
			FABRIC_MESSAGE_MAX, buffer->descriptor, FI_ADDR_UNSPEC,
			&buffer->operation->context);

		if (error)
			return error == -FI_EAGAIN ? 0 : (int) error;
		STAILQ_REMOVE_HEAD(&endpoint->unposted, entry);
	}
	return 0;
}

struct buffer *buffer_of(void *context)
{
	const struct operation *operation = context;

	return operation ? operation->buffer : NULL;
}

void buffer_note_failure(struct endpoint *endpoint, struct buffer *buffer)
{
	buffer->operation->buffer = NULL;
	SLIST_INSERT_HEAD(&endpoint->failed, buffer->operation, failed);
	buffer_renew_operation(buffer);
}

void buffers_deregister(struct endpoint *endpoint)
{
	for (uint32_t i = 0; endpoint->buffers && i < endpoint->slots->count;
	     i++)
		buffer_deregister(&endpoint->buffers[i]);
}

void buffers_destroy(struct endpoint *endpoint)
{
	struct operation *operation;

	while ((operation = SLIST_FIRST(&endpoint->failed))) {
		SLIST_REMOVE_HEAD(&endpoint->failed, failed);
		free(operation);
	}
	buffers_deregister(endpoint);
	for (uint32_t i = 0; endpoint->buffers && i < endpoint->slots->count;
	     i++)
		free(endpoint->buffers[i].operation);
	free(endpoint->buffers);
}
