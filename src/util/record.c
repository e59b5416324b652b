/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/record.h"

#include <stdlib.h>
#include <string.h>

#include "util/macros.h"

#define MEMBER(type, record, offset) (*(type *) ((char *) (record) + (offset)))

static char *items_of(const struct field *field, const void *record,
		      uint32_t *count)
{
	char *items = field->is_list ? MEMBER(char *, record, field->offset) :
				       &MEMBER(char, record, field->offset);

	*count = !items ? 0 :
		 field->is_list ?
			  MEMBER(uint32_t, record, field->count_offset) :
			  field->length;
	return items;
}

static void put_item(struct writer *out, const struct field *field,
		     const void *item)
{
	if (field->kind == ITEM_STRUCT)
		put_record(out, field->type(), item);
	else if (field->kind >= ITEM_TEXT)
		put_text(out, MEMBER(char *, item, 0));
	else if (field->kind == ITEM_BYTES)
		put_bytes(out, MEMBER(void *, item, 0),
			  MEMBER(size_t, item, sizeof(void *)));
	else if (field->kind == ITEM_CHARS)
		put_text(out, item);
	else if (field->kind == ITEM_RAW || field->item_size == 1)
		put_raw(out, item, field->item_size);
	else if (field->item_size == sizeof(uint16_t))
		put_u16(out, MEMBER(uint16_t, item, 0));
	else if (field->item_size == sizeof(uint32_t))
		put_u32(out, MEMBER(uint32_t, item, 0));
	else
		put_u64(out, MEMBER(uint64_t, item, 0));
}

void put_record(struct writer *out, const struct record_type *type,
		const void *record)
{
	for (const struct field *field = type->fields; field->kind; field++) {
		uint32_t count;
		const char *items = items_of(field, record, &count);

		if (field->is_list)
			put_u32(out, count);
		for (size_t i = 0; i < count; i++)
			put_item(out, field, items + i * field->item_size);
	}
}

static void get_number(struct reader *in, const struct field *field, void *item)
{
	uint32_t value;

	if (field->item_size == sizeof(uint64_t)) {
		MEMBER(uint64_t, item, 0) = get_u64(in);
	} else if (field->item_size == sizeof(uint16_t)) {
		MEMBER(uint16_t, item, 0) = get_u16(in);
	} else if (field->item_size == sizeof(uint32_t)) {
		MEMBER(uint32_t, item, 0) =
			field->limit ? get_below(in, field->limit) :
				       get_u32(in);
	} else {
		value = get_u8(in);
		in->failed |= field->limit && value >= field->limit;
		MEMBER(uint8_t, item, 0) = in->failed ? 0 : (uint8_t) value;
	}
}

static void get_text_item(struct reader *in, const struct field *field,
			  void *item)
{
	const char *text = get_text(in);

	if (field->kind == ITEM_CHARS && strlen(text) < field->item_size)
		memcpy(item, text, strlen(text) + 1);
	else if (field->kind == ITEM_CHARS)
		in->failed = true;
	else if (field->kind == ITEM_OWNED_TEXT)
		in->failed |= !(MEMBER(char *, item, 0) = strdup(text));
	else if (*text || field->kind == ITEM_TEXT)
		MEMBER(const char *, item, 0) = text;
}

static void get_item(struct reader *in, const struct field *field, void *item,
		     const void *record, struct bounds bounds)
{
	const void *raw;

	switch (field->kind) {
	case ITEM_NUMBER:
		get_number(in, field, item);
		break;
	case ITEM_RANK:
		MEMBER(uint32_t, item, 0) = get_below(in, bounds.rank_count);
		break;
	case ITEM_NODE:
		MEMBER(uint32_t, item, 0) = get_below(in, bounds.node_count);
		break;
	case ITEM_INDEX:
		MEMBER(uint32_t, item, 0) = get_below(
			in, MEMBER(uint32_t, record, field->limit_offset));
		break;
	case ITEM_RAW:
		if ((raw = get_raw(in, field->item_size)))
			memcpy(item, raw, field->item_size);
		break;
	case ITEM_BYTES:
		MEMBER(const void *, item, 0) =
			get_bytes(in, &MEMBER(size_t, item, sizeof(void *)));
		break;
	case ITEM_STRUCT:
		get_record(in, field->type(), item, bounds);
		break;
	default:
		get_text_item(in, field, item);
	}
}

/* A zeroed item follows the last, so a list of text ends with NULL. */
static void make_list(struct reader *in, const struct field *field,
		      void *record)
{
	uint32_t *known = &MEMBER(uint32_t, record, field->count_offset);
	uint32_t count = get_count(in, MIN(field->item_size, sizeof(uint32_t)));
	void *items = NULL;

	if (!count)
		return;
	if (field->is_column ? count == *known : count <= field->length)
		items = calloc((size_t) count + 1, field->item_size);
	if (items)
		*known = count;
	MEMBER(void *, record, field->offset) = items;
	in->failed |= !items;
}

void get_record(struct reader *in, const struct record_type *type, void *record,
		struct bounds bounds)
{
	memset(record, 0, type->size);
	for (const struct field *field = type->fields; field->kind; field++) {
		uint32_t count;
		char *items;

		if (field->is_list)
			make_list(in, field, record);
		items = items_of(field, record, &count);
		for (size_t i = 0; i < count && !in->failed; i++)
			get_item(in, field, items + i * field->item_size,
				 record, bounds);
	}
}

bool record_decode(struct reader in, const struct record_type *type,
		   void *record, struct bounds bounds)
{
	get_record(&in, type, record, bounds);
	return reader_done(&in);
}

void record_free(const struct record_type *type, void *record)
{
	for (const struct field *field = type->fields; field->kind; field++) {
		uint32_t count;
		char *items = items_of(field, record, &count);

		for (size_t i = 0; field->kind >= ITEM_OWNED_TEXT && i < count;
		     i++)
			if (field->kind == ITEM_STRUCT)
				record_free(field->type(),
					    items + i * field->item_size);
			else
				free(((char **) items)[i]);
		if (field->is_list)
			free(items);
	}
}
