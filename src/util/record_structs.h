/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Declares the records of the file that RECORDS names. See record.h. */
#include "util/record.h"

#define C_BOOL bool
#define C_U8 uint8_t
#define C_U16 uint16_t
#define C_U32 uint32_t
#define C_U64 uint64_t
#define C_INT int32_t
#define C_BELOW(limit) uint32_t
#define C_ENUM(tag, limit) enum tag
#define C_RANK uint32_t
#define C_NODE uint32_t
#define C_INDEX(count) uint32_t
#define C_RAW(type) typeof(type)
#define C_CHARS(size) typeof(char[size])
#define C_TEXT const char *
#define C_TEXT_OR_NULL const char *
#define C_OWNED_TEXT char *
#define C_STRUCT(record) struct record

/* NOLINTBEGIN(bugprone-macro-parentheses): they are declarators */
#define RECORD(name, ...)   \
	struct name {       \
		__VA_ARGS__ \
	};                  \
	const struct record_type *name##_type(void);
#define ONE(item, name) C_##item name;
#define ARRAY(item, name, length) C_##item name[length];
#define LIST(item, name, count, most) \
	C_##item *name;               \
	uint32_t count;
#define COLUMN(item, name, count) C_##item *name;
#define BYTES(name)       \
	const void *name; \
	size_t name##_len;
#define LOCAL(type, name) type name;
/* NOLINTEND(bugprone-macro-parentheses) */

#include "util/record_expand.h"
