/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/name_request.h"

#include <string.h>

void put_names(struct writer *out, const struct name *names, uint32_t count)
{
	put_u32(out, count);
	for (uint32_t i = 0; i < count; i++) {
		put_text(out, names[i].key);
		put_bytes(out, names[i].value, names[i].value_len);
		put_text(out, names[i].nspace);
		put_u32(out, names[i].rank);
	}
}

struct name *get_names(struct reader *in, uint32_t *count)
{
	struct name *names;

	*count = get_count(in, 2 * (WIRE_TEXT_MIN + sizeof(uint32_t)));
	names = mem_alloc(*count, sizeof(*names));
	for (uint32_t i = 0; i < *count; i++) {
		names[i].key = get_text(in);
		names[i].value = get_bytes(in, &names[i].value_len);
		names[i].nspace = get_text(in);
		names[i].rank = get_u32(in);
		if (!*names[i].key || strlen(names[i].key) > NAME_KEY_MAX)
			in->failed = true;
	}
	return names;
}

struct blob *name_request_encode(const struct name_request *request)
{
	struct writer out = { 0 };

	put_u32(&out, request->rank);
	put_text(&out, request->host);
	put_u32(&out, request->range);
	put_u32(&out, request->life);
	put_u32(&out, request->wait_for);
	put_names(&out, request->names, request->count);
	return blob_from_writer(&out);
}

bool name_request_decode(struct name_request *request,
			 const struct blob *encoded)
{
	struct reader in = blob_reader(encoded);

	request->rank = get_u32(&in);
	request->host = get_text(&in);
	request->range = get_below(&in, RANGE_COUNT);
	request->life = get_below(&in, LIFE_COUNT);
	request->wait_for = get_u32(&in);
	request->names = get_names(&in, &request->count);
	return reader_done(&in) && request->wait_for <= request->count;
}

struct blob *name_value_from_text(const char *text)
{
	struct writer out = { 0 };

	put_u8(&out, NAME_IS_TEXT);
	put_text(&out, text);
	return blob_from_writer(&out);
}

const char *name_value_text(const struct name *name)
{
	struct reader in = reader_of(name->value, name->value_len);
	bool is_text = get_u8(&in) == NAME_IS_TEXT;
	const char *text = get_text(&in);

	return is_text && reader_done(&in) ? text : NULL;
}
