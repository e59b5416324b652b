/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/wire.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "util/macros.h"

#define WRITER_FIRST_CAPACITY 128

static bool writer_reserve(struct writer *out, size_t len)
{
	size_t capacity;
	uint8_t *data;

	if (len <= out->capacity - out->len)
		return true;
	if (len > SIZE_MAX / 4 - out->len)
		return false;

	capacity = MAX(out->capacity * 2, WRITER_FIRST_CAPACITY);
	capacity = MAX(capacity, out->len + len);
	if (!(data = realloc(out->data, capacity)))
		return false;
	out->data = data;
	out->capacity = capacity;
	return true;
}

void put_raw(struct writer *out, const void *data, size_t len)
{
	if (out->failed || !len)
		return;
	if (!writer_reserve(out, len)) {
		out->failed = true;
		return;
	}
	memcpy(out->data + out->len, data, len);
	out->len += len;
}

void put_u8(struct writer *out, uint8_t value)
{
	put_raw(out, &value, sizeof(value));
}

void put_u16(struct writer *out, uint16_t value)
{
	value = htobe16(value);
	put_raw(out, &value, sizeof(value));
}

void put_u32(struct writer *out, uint32_t value)
{
	value = htobe32(value);
	put_raw(out, &value, sizeof(value));
}

void put_u64(struct writer *out, uint64_t value)
{
	value = htobe64(value);
	put_raw(out, &value, sizeof(value));
}

void put_bytes(struct writer *out, const void *data, size_t len)
{
	if (len > UINT32_MAX)
		out->failed = true;
	put_u32(out, (uint32_t) len);
	put_raw(out, data, len);
}

void put_text(struct writer *out, const char *text)
{
	if (!text)
		text = "";
	put_bytes(out, text, strlen(text) + 1);
}

struct reader reader_of(const void *data, size_t len)
{
	return (struct reader){ .next = data ? data : "", .left = len };
}

bool reader_done(const struct reader *in)
{
	return !in->failed && !in->left;
}

const void *get_raw(struct reader *in, size_t len)
{
	const void *data = in->next;

	if (in->failed || len > in->left) {
		in->failed = true;
		return NULL;
	}
	in->next += len;
	in->left -= len;
	return data;
}

static uint64_t get_integer(struct reader *in, size_t len)
{
	const uint8_t *bytes = get_raw(in, len);
	uint64_t value = 0;

	for (size_t i = 0; bytes && i < len; i++)
		value = value << 8 | bytes[i];
	return value;
}

uint8_t get_u8(struct reader *in)
{
	return (uint8_t) get_integer(in, sizeof(uint8_t));
}

uint16_t get_u16(struct reader *in)
{
	return (uint16_t) get_integer(in, sizeof(uint16_t));
}

uint32_t get_u32(struct reader *in)
{
	return (uint32_t) get_integer(in, sizeof(uint32_t));
}

uint64_t get_u64(struct reader *in)
{
	return get_integer(in, sizeof(uint64_t));
}

const void *get_bytes(struct reader *in, size_t *len)
{
	uint32_t count = get_u32(in);
	const void *data = get_raw(in, count);

	*len = data ? count : 0;
	return data;
}

const char *get_text(struct reader *in)
{
	size_t len;
	const char *text = get_bytes(in, &len);

	if (!len || strnlen(text, len) != len - 1) {
		in->failed = true;
		return "";
	}
	return text;
}

uint32_t get_below(struct reader *in, uint32_t limit)
{
	uint32_t value = get_u32(in);

	if (value >= limit) {
		in->failed = true;
		return 0;
	}
	return value;
}

uint32_t get_count(struct reader *in, size_t item_size)
{
	uint32_t count = get_u32(in);

	if (count > in->left / item_size) {
		in->failed = true;
		return 0;
	}
	return count;
}
