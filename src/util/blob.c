/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/blob.h"

#include <assert.h>
#include <sys/mman.h>

#define HUGE_PAGE_BYTES ((size_t) 2 << 20)

struct blob *blob_adopt(void *data, size_t len)
{
	struct blob *blob = mem_new(struct blob);

	blob->data = data ? data : mem_alloc(1, 1);
	blob->len = len;
	blob->references = 1;
	return blob;
}

/* Faulting a large one in, page by page, would take longer than filling it. */
struct blob *blob_create(size_t len)
{
	uint8_t *data = mem_resize(NULL, len, 1);
	size_t skipped = -(uintptr_t) data % HUGE_PAGE_BYTES;

	if (len >= 2 * HUGE_PAGE_BYTES)
		madvise(data + skipped,
			(len - skipped) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES,
			MADV_HUGEPAGE);
	return blob_adopt(data, len);
}

struct blob *blob_copy(const void *data, size_t len)
{
	return blob_adopt(mem_copy(data, len), len);
}

struct blob *blob_from_writer(struct writer *out)
{
	struct blob *blob;

	if (out->failed)
		mem_exhausted();
	blob = blob_adopt(out->data, out->len);
	*out = (struct writer){ 0 };
	return blob;
}

struct blob *blob_from_record(const struct record_type *type,
			      const void *record)
{
	struct writer out = { 0 };

	put_record(&out, type, record);
	return blob_from_writer(&out);
}

struct blob *blob_slice(struct blob *whole, size_t offset, size_t len)
{
	struct blob *slice;

	assert(offset <= whole->len && len <= whole->len - offset);
	slice = blob_adopt(whole->data + offset, len);
	slice->whole = blob_ref(whole->whole ? whole->whole : whole);
	return slice;
}

struct blob *blob_ref(struct blob *blob)
{
	if (blob)
		blob->references++;
	return blob;
}

void blob_unref(struct blob *blob)
{
	while (blob && !--blob->references) {
		struct blob *whole = blob->whole;

		if (!whole)
			free(blob->data);
		free(blob);
		blob = whole;
	}
}

struct reader blob_reader(const struct blob *blob)
{
	return reader_of(blob->data, blob->len);
}

struct blob *blob_rest(struct blob *blob, const struct reader *in)
{
	return blob_slice(blob, blob->len - in->left, in->left);
}
