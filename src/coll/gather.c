/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Collects the bytes of a subtree, and sends them up without a copy. */
#include "coll/gather.h"

#include <errno.h>
#include <string.h>

struct piece {
	STAILQ_ENTRY(piece) link;
	struct blob *bytes;
};

/* The bytes of this node, or of one child's subtree. */
struct share {
	uint32_t node;
	bool offered;
	size_t size, received, drained;
	STAILQ_HEAD(, piece) pieces;
};

struct gather {
	const struct team *team;
	uint64_t size, received;
	uint32_t offered;
	uint32_t share_count;
	struct share shares[];
};

/* A message being put together from slices. Part 0 is its header. */
struct upload {
	const struct coll_context *coll_context;
	uint32_t parent;
	size_t limit, bytes;
	struct blob **parts;
	size_t count;
};

/* Takes over the reference. */
static void share_append(struct gather *gather, struct share *share,
			 struct blob *bytes)
{
	struct piece *piece = mem_new(struct piece);

	piece->bytes = bytes;
	STAILQ_INSERT_TAIL(&share->pieces, piece, link);
	share->received += bytes->len;
	gather->received += bytes->len;
}

static void share_offer(struct gather *gather, struct share *share, size_t size)
{
	share->offered = true;
	share->size = size;
	gather->offered++;
	gather->size += size;
}

struct gather *gather_create(const struct team *team,
			     const struct branch *branch, struct blob *own)
{
	uint32_t count = branch->child_count + 1;
	struct gather *gather =
		mem_alloc(1, sizeof(*gather) + count * sizeof(struct share));

	gather->team = team;
	gather->share_count = count;
	for (uint32_t i = 0; i < count; i++) {
		uint32_t place = i ? branch->first_child + i - 1 : team->place;

		gather->shares[i].node = team_node(team, place);
		STAILQ_INIT(&gather->shares[i].pieces);
	}
	share_offer(gather, gather->shares, own ? own->len : 0);
	if (own && own->len)
		share_append(gather, gather->shares, blob_ref(own));
	return gather;
}

void gather_drain(struct gather *gather,
		  void (*visit)(void *arg, size_t offset, struct blob *piece),
		  void *arg)
{
	size_t start = 0;

	for (uint32_t i = 0; i < gather->share_count; i++) {
		struct share *share = &gather->shares[i];
		struct piece *piece;

		while ((piece = STAILQ_FIRST(&share->pieces))) {
			STAILQ_REMOVE_HEAD(&share->pieces, link);
			if (visit)
				visit(arg, start + share->drained,
				      piece->bytes);
			share->drained += piece->bytes->len;
			blob_unref(piece->bytes);
			free(piece);
		}
		start += share->size;
	}
}

void gather_destroy(struct gather *gather)
{
	if (!gather)
		return;
	gather_drain(gather, NULL, NULL);
	free(gather);
}

static struct share *child_share(struct gather *gather, uint32_t node)
{
	for (uint32_t i = 1; i < gather->share_count; i++)
		if (gather->shares[i].node == node)
			return &gather->shares[i];
	return NULL;
}

static void pull(const struct gather *gather, const struct share *share)
{
	struct coll_header header = team_header(gather->team, COLL_PULL, 0);

	coll_context_send(gather->team->coll_context, share->node, &header,
			  NULL);
}

int gather_receive(struct gather *gather, const struct coll_message *message)
{
	struct share *share = child_share(gather, message->from);
	bool is_offer = message->header.type == COLL_OFFER;

	if (!share || share->offered == is_offer)
		return -EPROTO;
	if (is_offer)
		share_offer(gather, share, message->header.size);
	if (message->payload_len > share->size - share->received)
		return -EPROTO;

	if (message->payload_len)
		share_append(gather, share, coll_message_payload(message));
	else if (share->size &&
		 gather->size <= gather->team->coll_context->tuning.result_max)
		pull(gather, share);
	return 0;
}

uint64_t gather_size(const struct gather *gather)
{
	return gather->size;
}

bool gather_is_offered(const struct gather *gather)
{
	return gather->offered == gather->share_count;
}

bool gather_is_full(const struct gather *gather)
{
	return gather_is_offered(gather) && gather->received == gather->size;
}

void gather_awaited(const struct gather *gather,
		    void (*visit)(void *arg, uint32_t node), void *arg)
{
	for (uint32_t i = 1; i < gather->share_count; i++) {
		const struct share *share = &gather->shares[i];

		if (!share->offered || share->received < share->size)
			visit(arg, share->node);
	}
}

static void copy_piece(void *arg, size_t offset, struct blob *piece)
{
	struct blob *all = arg;

	memcpy(all->data + offset, piece->data, piece->len);
}

struct blob *gather_join(struct gather *gather)
{
	struct blob *all = blob_create(gather->size);

	gather_drain(gather, copy_piece, all);
	return all;
}

static void upload_add(struct upload *upload, struct blob *part)
{
	upload->parts = mem_resize(upload->parts, upload->count + 1,
				   sizeof(struct blob *));
	upload->parts[upload->count++] = part;
}

static void upload_flush(struct upload *upload)
{
	const struct coll_context *coll_context = upload->coll_context;

	coll_context->ops.send(coll_context->arg, upload->parent, upload->parts,
			       upload->count);
	while (upload->count > 1)
		blob_unref(upload->parts[--upload->count]);
	upload->bytes = 0;
}

static void upload_piece(void *arg, size_t offset, struct blob *piece)
{
	struct upload *upload = arg;

	for (size_t done = 0, len; done < piece->len; done += len) {
		if (upload->bytes == upload->limit)
			upload_flush(upload);
		len = MIN(piece->len - done, upload->limit - upload->bytes);
		upload_add(upload, blob_slice(piece, done, len));
		upload->bytes += len;
	}
}

void gather_upload(struct gather *gather, uint32_t parent,
		   enum coll_message_type type, size_t bytes_per_message)
{
	struct coll_header header =
		team_header(gather->team, type, gather->size);
	struct upload upload = {
		.coll_context = gather->team->coll_context,
		.parent = parent,
		.limit = bytes_per_message,
	};

	upload_add(&upload, coll_header_encode(&header));
	gather_drain(gather, upload_piece, &upload);
	upload_flush(&upload);
	blob_unref(upload.parts[0]);
	free(upload.parts);
}
