/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "proto/messages.h"

#define RECORDS "proto/messages.def"
#include "util/record_types.h"

#define RECORD(...)
#define CALL(name, request, reply, flags) \
	{ request##_type, reply##_type, flags },
const struct call_type call_types[CALL_COUNT] = {
#include "proto/messages.def"
};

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

const char *const start_part_names[START_PART_COUNT] = {
	[START_LAUNCH] = "launch",
	[START_TASKS] = "tasks",
	[START_INIT] = "init",
	[START_WIRE_UP] = "wire-up",
};
