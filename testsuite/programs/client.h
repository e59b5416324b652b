/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the PMIx clients share: start, end, and values that any rank can check.
 */
#ifndef PMIX_FAB_CLIENT_H
#define PMIX_FAB_CLIENT_H

#include <pmix.h>

#include "program.h"

#define EXPECT(call, status) expect_status(#call, call, status)
#define CHECK(call) EXPECT(call, PMIX_SUCCESS)

static pmix_proc_t me;
static uint32_t job_size;

static inline void expect_status(const char *call, pmix_status_t got,
				 pmix_status_t want)
{
	REQUIRE(got == want, "%s gave %s, not %s", call, PMIx_Error_string(got),
		PMIx_Error_string(want));
}

static inline pmix_proc_t proc_of(pmix_rank_t rank)
{
	pmix_proc_t proc = me;

	proc.rank = rank;
	return proc;
}

/* For values that own no memory, so the result needs no destructor. */
static inline pmix_info_t info_of(const char *key, const void *value,
				  pmix_data_type_t type)
{
	pmix_info_t info = { 0 };

	CHECK(PMIx_Info_load(&info, key, value, type));
	return info;
}

static inline pmix_info_t info_flag(const char *key, bool value)
{
	return info_of(key, &value, PMIX_BOOL);
}

static inline pmix_info_t info_timeout(int seconds)
{
	return info_of(PMIX_TIMEOUT, &seconds, PMIX_INT);
}

/* `directive` may be NULL. The caller releases the value. */
static inline pmix_value_t *get_value(pmix_rank_t rank, const char *key,
				      pmix_data_type_t type,
				      const pmix_info_t *directive)
{
	pmix_proc_t proc = proc_of(rank);
	pmix_value_t *value = NULL;
	pmix_status_t status =
		PMIx_Get(&proc, key, directive, directive ? 1 : 0, &value);

	REQUIRE(status == PMIX_SUCCESS && value, "get %s of rank %d: %s", key,
		(int) rank, PMIx_Error_string(status));
	REQUIRE(value->type == type, "%s of rank %d is a %s, not a %s", key,
		(int) rank, PMIx_Data_type_string(value->type),
		PMIx_Data_type_string(type));
	return value;
}

static inline uint64_t get_number(pmix_rank_t rank, const char *key,
				  pmix_data_type_t type)
{
	pmix_value_t *value = get_value(rank, key, type, NULL);
	uint64_t result = value->data.uint32;

	if (type == PMIX_UINT16)
		result = value->data.uint16;
	else if (type == PMIX_UINT64)
		result = value->data.uint64;
	PMIX_VALUE_RELEASE(value);
	return result;
}

static inline void expect_number(pmix_rank_t rank, const char *key,
				 pmix_data_type_t type, uint64_t want)
{
	unsigned long long got = get_number(rank, key, type);

	REQUIRE(got == want, "%s of rank %d is %llu, not %llu", key, (int) rank,
		got, (unsigned long long) want);
}

static inline void expect_text(pmix_rank_t rank, const char *key,
			       const char *want)
{
	pmix_value_t *value = get_value(rank, key, PMIX_STRING, NULL);

	REQUIRE(!strcmp(value->data.string, want),
		"%s of rank %d is '%s', not '%s'", key, (int) rank,
		value->data.string, want);
	PMIX_VALUE_RELEASE(value);
}

static inline void put_number(const char *key, uint64_t content)
{
	pmix_value_t value = { .type = PMIX_UINT64, .data.uint64 = content };

	CHECK(PMIx_Put(PMIX_GLOBAL, key, &value));
	CHECK(PMIx_Commit());
}

/* Bytes that differ by rank and round, and that OpenPMIx cannot compress. */
static inline char *payload_of(pmix_rank_t rank, uint32_t round, size_t len)
{
	uint64_t state = (uint64_t) rank << 32 | round;
	char *bytes = allocate(len, 1);

	for (size_t i = 0; i < len; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		bytes[i] = (char) (state >> 56);
	}
	return bytes;
}

static inline void put_payload(uint32_t round, size_t len)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT };
	pmix_key_t key;

	snprintf(key, sizeof(key), "test.%u", round);
	value.data.bo.bytes = payload_of(me.rank, round, len);
	value.data.bo.size = len;
	CHECK(PMIx_Put(PMIX_GLOBAL, key, &value));
	CHECK(PMIx_Commit());
	free(value.data.bo.bytes);
}

/* With `collected`, a fence must have brought it: no direct modex may help. */
static inline void expect_payload(pmix_rank_t rank, uint32_t round, size_t len,
				  bool collected)
{
	pmix_info_t immediate = info_flag(PMIX_IMMEDIATE, true);
	char *want = payload_of(rank, round, len);
	pmix_value_t *value;
	pmix_key_t key;

	snprintf(key, sizeof(key), "test.%u", round);
	value = get_value(rank, key, PMIX_BYTE_OBJECT,
			  collected ? &immediate : NULL);
	REQUIRE(value->data.bo.size == len &&
			!memcmp(value->data.bo.bytes, want, len),
		"%s of rank %u has the wrong bytes", key, rank);
	PMIX_VALUE_RELEASE(value);
	free(want);
}

static inline void fence_all(bool collect)
{
	pmix_info_t info = info_flag(PMIX_COLLECT_DATA, collect);

	CHECK(PMIx_Fence(NULL, 0, &info, 1));
}

static inline void client_init(void)
{
	CHECK(PMIx_Init(&me, NULL, 0));
	job_size = (uint32_t) get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE,
					 PMIX_UINT32);
}

static inline int client_finish(void)
{
	CHECK(PMIx_Finalize(NULL, 0));
	return pass(me.rank);
}

#endif
