/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_names CHECK...: publish, lookup and unpublish. */
#include "services.h"

#define SESSION PMIX_RANGE_SESSION
#define LASTING PMIX_PERSIST_SESSION

static void expect_found(const char *key, pmix_data_range_t range, int seconds,
			 const char *text, pmix_rank_t publisher)
{
	pmix_pdata_t found;

	CHECK(lookup(key, range, seconds, &found));
	expect_same(key, found.value.data.string, text);
	expect_same("the publisher's job", found.proc.nspace, me.nspace);
	expect_equal("the publisher", found.proc.rank, publisher);
}

static void expect_missing(const char *key, pmix_data_range_t range)
{
	pmix_pdata_t found;

	EXPECT(lookup(key, range, 0, &found), PMIX_ERR_NOT_FOUND);
}

static void check_basic(void)
{
	char *keys[] = { (char *) "basic", NULL };

	if (!me.rank)
		CHECK(publish("basic", "a b;c", SESSION, LASTING));
	fence_all(false);
	expect_found("basic", SESSION, 0, "a b;c", 0);
	fence_all(false);
	if (!me.rank)
		CHECK(PMIx_Unpublish(keys, NULL, 0));
	fence_all(false);
	expect_missing("basic", SESSION);
}

static void check_owner(void)
{
	char *keys[] = { (char *) "owned", NULL };

	if (!me.rank)
		CHECK(publish("owned", "first", SESSION, LASTING));
	fence_all(false);
	EXPECT(publish("owned", "second", SESSION, LASTING),
	       PMIX_ERR_DUPLICATE_KEY);
	if (me.rank)
		EXPECT(PMIx_Unpublish(keys, NULL, 0), PMIX_ERR_NOT_FOUND);
	expect_found("owned", SESSION, 0, "first", 0);
}

static void check_bytes(void)
{
	const size_t len = 300000;
	pmix_byte_object_t bytes = { payload_of(0, 0, len), len };
	pmix_info_t info = info_of("bytes", &bytes, PMIX_BYTE_OBJECT);
	pmix_pdata_t found;

	if (!me.rank)
		CHECK(PMIx_Publish(&info, 1));
	CHECK(lookup("bytes", SESSION, 30, &found));
	REQUIRE(found.value.type == PMIX_BYTE_OBJECT &&
			found.value.data.bo.size == len &&
			!memcmp(found.value.data.bo.bytes, bytes.bytes, len),
		"the bytes have changed");
	free(bytes.bytes);
}

static void check_ranges(void)
{
	if (!me.rank) {
		CHECK(publish("own", "p", PMIX_RANGE_PROC_LOCAL, LASTING));
		CHECK(publish("node", "n", PMIX_RANGE_LOCAL, LASTING));
		CHECK(publish("job", "j", PMIX_RANGE_NAMESPACE, LASTING));
	}
	fence_all(false);
	if (!me.rank)
		expect_found("own", PMIX_RANGE_PROC_LOCAL, 0, "p", 0);
	else
		expect_missing("own", SESSION);
	if (shares_node(0))
		expect_found("node", PMIX_RANGE_LOCAL, 0, "n", 0);
	else
		expect_missing("node", SESSION);
	expect_found("job", PMIX_RANGE_NAMESPACE, 0, "j", 0);
}

static void check_seekers_range(void)
{
	pmix_data_range_t local = PMIX_RANGE_LOCAL;
	pmix_info_t required = info_of(PMIX_RANGE, &local, PMIX_DATA_RANGE);
	pmix_pdata_t found = { .key = "wide" };

	if (!me.rank)
		CHECK(publish("wide", "w", SESSION, LASTING));
	fence_all(false);
	/* Open MPI 5 and 6 pass whatever byte lies on their stack. */
	for (int byte = 0; byte <= UINT8_MAX; byte++)
		expect_found("wide", (pmix_data_range_t) byte, 0, "w", 0);

	required.flags |= PMIX_INFO_REQD;
	EXPECT(PMIx_Lookup(&found, 1, &required, 1),
	       shares_node(0) ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND);
	EXPECT(lookup("wide", local, 1, &found),
	       shares_node(0) ? PMIX_SUCCESS : PMIX_ERR_TIMEOUT);
}

static void check_first_read(void)
{
	if (!me.rank)
		CHECK(publish("once", "1", SESSION, PMIX_PERSIST_FIRST_READ));
	if (me.rank == job_size - 1)
		expect_found("once", SESSION, 30, "1", 0);
	fence_all(false);
	expect_missing("once", SESSION);
}

static void check_wait(void)
{
	fence_all(false);
	if (!me.rank) {
		sleep_ms(200);
		CHECK(publish("late", "here", SESSION, LASTING));
	}
	expect_found("late", SESSION, 30, "here", 0);
}

/* A lookup that has timed out must not use up a name for one reader. */
static void check_timeout(void)
{
	uint64_t start = now_ns();
	pmix_pdata_t found;

	EXPECT(lookup("never", SESSION, 1, &found), PMIX_ERR_TIMEOUT);
	REQUIRE(now_ns() - start >= 1000000000, "it timed out early");
	fence_all(false);
	if (!me.rank) {
		sleep_ms(200);
		CHECK(publish("never", "1", SESSION, PMIX_PERSIST_FIRST_READ));
		expect_found("never", SESSION, 0, "1", 0);
	}
}

static void check_limit(void)
{
	pmix_info_t info[6];

	for (uint32_t i = 0; !me.rank && i < COUNT(info); i++) {
		pmix_byte_object_t bytes = { payload_of(0, i, 3 << 20),
					     3 << 20 };

		info[i] = info_of("huge", &bytes, PMIX_BYTE_OBJECT);
		free(bytes.bytes);
	}
	if (!me.rank)
		EXPECT(PMIx_Publish(info, COUNT(info)),
		       PMIX_ERR_OUT_OF_RESOURCE);
	expect_missing("huge", SESSION);
}

/* Rank 0 ends here, so this comes last. */
static void check_outliving(void)
{
	pmix_pdata_t found;

	if (!me.rank) {
		CHECK(publish("mortal", "m", SESSION, PMIX_PERSIST_PROC));
		CHECK(publish("lasting", "l", SESSION, PMIX_PERSIST_APP));
		expect_found("mortal", SESSION, 0, "m", 0);
	}
	fence_all(false);
	for (int tries = 0; me.rank && !lookup("mortal", SESSION, 0, &found);
	     tries++) {
		REQUIRE(tries < 2000, "a name outlives its process");
		sleep_ms(10);
	}
	expect_found("lasting", SESSION, 0, "l", 0);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "basic", check_basic },
		{ "owner", check_owner },
		{ "bytes", check_bytes },
		{ "ranges", check_ranges },
		{ "first-read", check_first_read },
		{ "wait", check_wait },
		{ "timeout", check_timeout },
		{ "limit", check_limit },
		{ "outliving", check_outliving },
		{ "seeker", check_seekers_range },
		{ 0 },
	};

	client_init();
	run_modes(modes, argv + 1);
	return client_finish();
}
