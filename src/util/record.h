/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Records: structs that travel. Each is described once, in a .def file, as
 *
 *	RECORD(name, field field ...)
 *
 * from which record_structs.h makes the struct, and record_types.h the table
 * that these functions work by. Nothing here exits, so the plugin may use it.
 *
 *	ONE(item, name)
 *	ARRAY(item, name, length)
 *	LIST(item, name, count, most)	a pointer and its count; NULL if empty
 *	COLUMN(item, name, count)	as long as an earlier list, or NULL
 *	BYTES(name)			a pointer, and name_len
 *	LOCAL(type, name)		does not travel
 *
 * The items are BOOL, U8, U16, U32, U64, INT, BELOW(limit), ENUM(tag, limit),
 * RANK and NODE of the receiver's job, INDEX(count) into an earlier list,
 * RAW(type), CHARS(size), TEXT, TEXT_OR_NULL, OWNED_TEXT and STRUCT(record).
 * Decoded BYTES and text lie within the input, but for CHARS and OWNED_TEXT.
 */
#ifndef PMIX_FAB_UTIL_RECORD_H
#define PMIX_FAB_UTIL_RECORD_H

#include "util/wire.h"

#define TYPE_OF(record) record##_type()

enum item_kind {
	ITEM_NONE,
	ITEM_NUMBER,
	ITEM_RANK,
	ITEM_NODE,
	ITEM_INDEX,
	ITEM_RAW,
	ITEM_CHARS,
	ITEM_BYTES,
	ITEM_TEXT,
	ITEM_TEXT_OR_NULL,
	ITEM_OWNED_TEXT,
	ITEM_STRUCT,
};

struct field {
	enum item_kind kind;
	bool is_list, is_column;
	/* An array's length, or the most that a list may have. */
	uint32_t length;
	/* What a number must stay below, or 0. */
	uint32_t limit;
	uint32_t item_size, offset, count_offset, limit_offset;
	const struct record_type *(*type)(void);
};

struct record_type {
	size_t size;
	/* Ends with ITEM_NONE. */
	const struct field *fields;
};

/* For RANK and NODE. */
struct bounds {
	uint32_t rank_count, node_count;
};

#define NO_BOUNDS ((struct bounds){ 0 })

void put_record(struct writer *out, const struct record_type *type,
		const void *record);

/* Call record_free() whether these fail or not. */
void get_record(struct reader *in, const struct record_type *type, void *record,
		struct bounds bounds);
/* The same, for input that must hold nothing else. */
bool record_decode(struct reader in, const struct record_type *type,
		   void *record, struct bounds bounds);

/* Frees its lists and OWNED_TEXT. To keep one, set its pointer to NULL. */
void record_free(const struct record_type *type, void *record);

#endif
