/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_reads MODE: every rank reads what the others put.
 *
 * unread: a key is put again, and must be new for ranks that were never read.
 * again: the same for those that were, over rounds in which it changes size.
 * refresh: the same, on demand and with no fence that collects.
 * scopes: each key is seen only where its scope says.
 * later, patient: a read, with a timeout or none, waits for a later commit.
 * anyone: a read with no rank finds a key that one rank has put.
 * unfenced: the same, with no fence that collects.
 */
#include "client.h"

#define KEY "test.0"

static void share(uint32_t round, size_t len, bool collect)
{
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { payload_of(me.rank, round, len),
					    len } };

	fence_all(false);
	CHECK(PMIx_Put(PMIX_GLOBAL, KEY, &value));
	CHECK(PMIx_Commit());
	fence_all(collect);
	free(value.data.bo.bytes);
}

static void expect_round(uint32_t first, uint32_t end, uint32_t round,
			 size_t len, const char *directive)
{
	pmix_info_t info = info_flag(directive, true);

	for (uint32_t rank = first; rank < end; rank++) {
		pmix_value_t *value =
			get_value(rank, KEY, PMIX_BYTE_OBJECT, &info);
		char *want = payload_of(rank, round, len);

		REQUIRE(value->data.bo.size == len &&
				!memcmp(value->data.bo.bytes, want, len),
			"the value of rank %u is stale in round %u", rank,
			round);
		PMIX_VALUE_RELEASE(value);
		free(want);
	}
}

static void read_unread(void)
{
	share(0, 8, true);
	expect_round(0, job_size / 2, 0, 8, PMIX_IMMEDIATE);
	share(1, 8, true);
	expect_round(job_size / 2, job_size, 1, 8, PMIX_IMMEDIATE);
}

static void read_again(void)
{
	static const size_t lengths[] = { 8, 8, 5000, 16, 300000, 8, 5 << 20 };

	for (uint32_t round = 0; round < sizeof(lengths) / sizeof(*lengths);
	     round++) {
		share(round, lengths[round], true);
		expect_round(0, job_size, round, lengths[round],
			     PMIX_IMMEDIATE);
	}
}

static void read_refreshed(void)
{
	for (uint32_t round = 0; round < 3; round++) {
		share(round, 8, !round);
		expect_round(0, job_size, round, 8,
			     round ? PMIX_GET_REFRESH_CACHE : PMIX_IMMEDIATE);
	}
}

static bool finds(pmix_rank_t rank, const char *key)
{
	pmix_info_t immediate = info_flag(PMIX_IMMEDIATE, true);
	pmix_proc_t proc = proc_of(rank);
	pmix_value_t *value = NULL;

	if (PMIx_Get(&proc, key, &immediate, 1, &value) != PMIX_SUCCESS ||
	    !value)
		return false;
	PMIX_VALUE_RELEASE(value);
	return true;
}

static void read_scopes(void)
{
	uint32_t per_node = (uint32_t) get_number(PMIX_RANK_WILDCARD,
						  PMIX_LOCAL_SIZE, PMIX_UINT32);
	pmix_value_t value = { .type = PMIX_BOOL };

	CHECK(PMIx_Put(PMIX_LOCAL, "test.local", &value));
	CHECK(PMIx_Put(PMIX_REMOTE, "test.remote", &value));
	CHECK(PMIx_Commit());
	fence_all(true);
	for (pmix_rank_t rank = 0; rank < job_size; rank++) {
		bool near = rank / per_node == me.rank / per_node;

		REQUIRE(rank == me.rank || (finds(rank, "test.local") == near &&
					    finds(rank, "test.remote") != near),
			"a key of rank %u is out of its scope", rank);
	}
}

static void read_later(void)
{
	pmix_info_t timeout = info_timeout(60);
	pmix_value_t *value;

	share(0, 8, true);
	if (me.rank) {
		value = get_value(0, "test.later", PMIX_UINT64, &timeout);
		PMIX_VALUE_RELEASE(value);
	} else {
		sleep_ms(500);
		put_number("test.later", 1);
	}
}

static void read_patiently(void)
{
	share(0, 8, false);
	if (me.rank) {
		expect_number(0, "test.later", PMIX_UINT64, 1);
	} else {
		sleep_ms(500);
		put_number("test.later", 1);
	}
}

static void read_unfenced(void)
{
	if (me.rank == job_size - 1)
		put_number("test.unique", 42);
	fence_all(false);
	expect_number(PMIX_RANK_UNDEF, "test.unique", PMIX_UINT64, 42);
}

static void read_anyone(void)
{
	if (me.rank == job_size - 1)
		put_number("test.unique", 42);
	fence_all(true);
	expect_number(PMIX_RANK_UNDEF, "test.unique", PMIX_UINT64, 42);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = {
		{ "unread", read_unread },     { "again", read_again },
		{ "refresh", read_refreshed }, { "scopes", read_scopes },
		{ "later", read_later },       { "anyone", read_anyone },
		{ "patient", read_patiently }, { "unfenced", read_unfenced },
	};
	size_t mode = 0;

	while (argc == 2 && mode < sizeof(modes) / sizeof(*modes) &&
	       strcmp(argv[1], modes[mode].name) != 0)
		mode++;
	REQUIRE(argc == 2 && mode < sizeof(modes) / sizeof(*modes),
		"usage: pmix_reads MODE");
	client_init();
	modes[mode].run();
	fence_all(false);
	return client_finish();
}
