/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Encoding of messages: integers in network byte order, and byte strings and
 * text behind a 32-bit length. A failure sticks, so a caller puts or gets all
 * fields and checks once. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_UTIL_WIRE_H
#define PMIX_FAB_UTIL_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The bytes that empty text takes. */
#define WIRE_TEXT_MIN (sizeof(uint32_t) + 1)

/* Starts zeroed; the owner frees `data`. */
struct writer {
	uint8_t *data;
	size_t len;
	size_t capacity;
	bool failed;
};

void put_raw(struct writer *out, const void *data, size_t len);
void put_u8(struct writer *out, uint8_t value);
void put_u16(struct writer *out, uint16_t value);
void put_u32(struct writer *out, uint32_t value);
void put_u64(struct writer *out, uint64_t value);
void put_bytes(struct writer *out, const void *data, size_t len);
/* NULL is sent as empty text. */
void put_text(struct writer *out, const char *text);

/* After a failure, every get returns zero, NULL or empty text. */
struct reader {
	const uint8_t *next;
	size_t left;
	bool failed;
};

struct reader reader_of(const void *data, size_t len);

/* Whether every get succeeded and nothing is left over. */
bool reader_done(const struct reader *in);

/* Pointers that a get returns lie within the input. */
const void *get_raw(struct reader *in, size_t len);
uint8_t get_u8(struct reader *in);
uint16_t get_u16(struct reader *in);
uint32_t get_u32(struct reader *in);
uint64_t get_u64(struct reader *in);
const void *get_bytes(struct reader *in, size_t *len);
const char *get_text(struct reader *in);

/* A 32-bit value that must be below `limit`. */
uint32_t get_below(struct reader *in, uint32_t limit);

/*
 * The length of a list whose items take at least `item_size` bytes each. It
 * fails if the input is too short for them, so it is safe to allocate by.
 */
uint32_t get_count(struct reader *in, size_t item_size);

#endif
