/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "fabric/buffer.h"

#include <sys/mman.h>

#include "util/mem.h"

/* Providers hold back what arrives while none is posted. */
#define RECEIVE_COUNT 16

static int buffer_register(struct endpoint *endpoint, struct buffer *buffer)
{
	int mode = endpoint->info->domain_attr->mr_mode, error;
	struct fid_mr *region;

	if (!(mode & FI_MR_LOCAL))
		return 0;

	error = fi_mr_reg(endpoint->domain, buffer->data, FABRIC_MESSAGE_MAX,
			  buffer->for_receiving ? FI_RECV : FI_SEND, 0,
			  ++endpoint->last_key, 0, &region, NULL);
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

static void buffer_destroy(struct buffer *buffer)
{
	buffer_deregister(buffer);
	munmap(buffer->data, FABRIC_MESSAGE_MAX);
	LIST_REMOVE(buffer, all);
	free(buffer->operation);
	free(buffer);
}

static void buffer_renew_operation(struct buffer *buffer)
{
	buffer->operation = mem_new(struct operation);
	buffer->operation->buffer = buffer;
}

static int buffer_create(struct endpoint *endpoint, bool for_receiving)
{
	/* Pages of its own: fork safety hides registered ones from a child. */
	void *data = mmap(NULL, FABRIC_MESSAGE_MAX, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct buffer *buffer;
	int error;

	if (data == MAP_FAILED)
		return -FI_ENOMEM;

	buffer = mem_new(struct buffer);
	buffer->data = data;
	buffer->for_receiving = for_receiving;
	buffer_renew_operation(buffer);
	LIST_INSERT_HEAD(&endpoint->buffers, buffer, all);

	error = buffer_register(endpoint, buffer);
	if (error)
		buffer_destroy(buffer);
	else
		buffer_release(endpoint, buffer);
	return error;
}

int buffers_create_receives(struct endpoint *endpoint)
{
	int error = 0;

	for (int i = 0; i < RECEIVE_COUNT && !error; i++)
		error = buffer_create(endpoint, true);
	return error;
}

int buffers_post(struct endpoint *endpoint)
{
	struct buffer *buffer;

	while ((buffer = SLIST_FIRST(&endpoint->unposted))) {
		ssize_t error =
			fi_recv(endpoint->ep, buffer->data, FABRIC_MESSAGE_MAX,
				buffer->descriptor, FI_ADDR_UNSPEC,
				&buffer->operation->context);

		if (error)
			return error == -FI_EAGAIN ? 0 : (int) error;
		SLIST_REMOVE_HEAD(&endpoint->unposted, unused);
	}
	return 0;
}

int buffer_take(struct endpoint *endpoint, struct buffer **buffer)
{
	int error = 0;

	if (SLIST_EMPTY(&endpoint->spare))
		error = buffer_create(endpoint, false);
	if (error)
		return error;
	*buffer = SLIST_FIRST(&endpoint->spare);
	SLIST_REMOVE_HEAD(&endpoint->spare, unused);
	return 0;
}

void buffer_release(struct endpoint *endpoint, struct buffer *buffer)
{
	if (buffer->for_receiving)
		SLIST_INSERT_HEAD(&endpoint->unposted, buffer, unused);
	else
		SLIST_INSERT_HEAD(&endpoint->spare, buffer, unused);
}

struct buffer *buffer_of(void *context)
{
	const struct operation *operation = context;

	return operation ? operation->buffer : NULL;
}

void buffer_note_failure(struct endpoint *endpoint, struct buffer *buffer)
{
	buffer->has_failed = true;
	buffer->operation->buffer = NULL;
	SLIST_INSERT_HEAD(&endpoint->failed, buffer->operation, failed);
	buffer_renew_operation(buffer);
}

void buffers_trim(struct endpoint *endpoint)
{
	struct buffer *buffer = SLIST_FIRST(&endpoint->spare), *next;

	SLIST_INIT(&endpoint->spare);
	for (; buffer; buffer = next) {
		next = SLIST_NEXT(buffer, unused);
		if (buffer->has_failed || SLIST_EMPTY(&endpoint->spare))
			buffer_release(endpoint, buffer);
		else
			buffer_destroy(buffer);
	}
}

void buffers_deregister(struct endpoint *endpoint)
{
	struct buffer *buffer;

	LIST_FOREACH (buffer, &endpoint->buffers, all)
		buffer_deregister(buffer);
}

void buffers_destroy(struct endpoint *endpoint)
{
	struct buffer *buffer = LIST_FIRST(&endpoint->buffers), *next;
	struct operation *operation;

	while ((operation = SLIST_FIRST(&endpoint->failed))) {
		SLIST_REMOVE_HEAD(&endpoint->failed, failed);
		free(operation);
	}
	for (; buffer; buffer = next) {
		next = LIST_NEXT(buffer, all);
		buffer_destroy(buffer);
	}
}
