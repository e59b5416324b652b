/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Defines the types of the records that RECORDS names. See record.h. */
#define IS_BOOL .kind = ITEM_NUMBER, .limit = 2
#define IS_U8 .kind = ITEM_NUMBER
#define IS_U16 .kind = ITEM_NUMBER
#define IS_U32 .kind = ITEM_NUMBER
#define IS_U64 .kind = ITEM_NUMBER
#define IS_INT .kind = ITEM_NUMBER
#define IS_BELOW(below) .kind = ITEM_NUMBER, .limit = (below)
#define IS_ENUM(tag, below) .kind = ITEM_NUMBER, .limit = (below)
#define IS_RANK .kind = ITEM_RANK
#define IS_NODE .kind = ITEM_NODE
#define IS_INDEX(count) \
	.kind = ITEM_INDEX, .limit_offset = offsetof(self, count)
#define IS_RAW(type) .kind = ITEM_RAW
#define IS_CHARS(size) .kind = ITEM_CHARS
#define IS_TEXT .kind = ITEM_TEXT
#define IS_TEXT_OR_NULL .kind = ITEM_TEXT_OR_NULL
#define IS_OWNED_TEXT .kind = ITEM_OWNED_TEXT
#define IS_STRUCT(record) .kind = ITEM_STRUCT, .type = record##_type

/* A function, so that the fields can call their struct `self`. */
#define RECORD(name, ...)                                                  \
	const struct record_type *name##_type(void)                        \
	{                                                                  \
		typedef struct name self;                                  \
		static const struct field fields[] = { __VA_ARGS__{ 0 } }; \
		static const struct record_type type = { sizeof(self),     \
							 fields };         \
		return &type;                                              \
	}
#define FIELD(name, type, ...)            \
	{ .offset = offsetof(self, name), \
	  .item_size = sizeof(type),      \
	  __VA_ARGS__ },
#define ONE(item, name) FIELD(name, C_##item, IS_##item, .length = 1)
#define ARRAY(item, name, n) FIELD(name, C_##item, IS_##item, .length = (n))
#define LIST(item, name, count, most)                                       \
	FIELD(name, C_##item, IS_##item, .length = (most), .is_list = true, \
	      .count_offset = offsetof(self, count))
#define COLUMN(item, name, count)                                            \
	FIELD(name, C_##item, IS_##item, .is_list = true, .is_column = true, \
	      .count_offset = offsetof(self, count))
#define BYTES(name) FIELD(name, void *, .kind = ITEM_BYTES, .length = 1)
#define LOCAL(type, name)

#include "util/record_expand.h"
