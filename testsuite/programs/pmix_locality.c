/* SPDX-License-Identifier: GPL-2.0-or-later */
/* pmix_locality CHECK...: what a rank is told of where it and its peers run. */
#include <sched.h>

#include "services.h"

/* The first CPU in the high half, and their number in the low. */
static uint64_t real_binding(void)
{
	uint64_t first = 0;
	cpu_set_t cpus;

	REQUIRE(!sched_getaffinity(0, sizeof(cpus), &cpus), "no affinity");
	while (!CPU_ISSET(first, &cpus))
		first++;
	return first << 32 | (uint32_t) CPU_COUNT(&cpus);
}

/* The same from a list such as 0-3,8. */
static uint64_t told_binding(pmix_rank_t rank)
{
	char *list =
		get_value(rank, PMIX_CPUSET, PMIX_STRING, NULL)->data.string;
	uint64_t first, count = 0;
	char *range;

	if (strchr(list, ':'))
		list = strchr(list, ':') + 1;
	first = strtoul(list, NULL, 10);
	while ((range = strsep(&list, ","))) {
		unsigned long low = strtoul(range, &range, 10);

		count += *range ? strtoul(range + 1, NULL, 10) - low + 1 : 1;
	}
	return first << 32 | count;
}

static const char *locality_of(pmix_rank_t rank)
{
	return get_value(rank, PMIX_LOCALITY_STRING, PMIX_STRING, NULL)
		->data.string;
}

static void check_binding(void)
{
	put_number("test.binding", real_binding());
	fence_all(true);
	for (uint32_t rank = 0; rank < job_size; rank++) {
		uint64_t theirs = get_number(rank, "test.binding", PMIX_UINT64);

		if (!shares_node(rank))
			continue;
		expect_equal("a peer's CPUs", (int64_t) told_binding(rank),
			     (int64_t) theirs);
		REQUIRE(!strcmp(locality_of(rank), locality_of(me.rank)) ==
				(theirs == real_binding()),
			"rank %u is at %s, and we are at %s", rank,
			locality_of(rank), locality_of(me.rank));
	}
}

/* It must come from the server: OpenPMIx would else find one by itself. */
static void check_topology(void)
{
	const char *xml = get_value(PMIX_RANK_WILDCARD, PMIX_HWLOC_XML_V2,
				    PMIX_STRING, NULL)
				  ->data.string;

	REQUIRE(strstr(xml, "type=\"PU\""), "the topology has no CPUs");
}

static void check_shared_topology(void)
{
	pmix_topology_t topology = { 0 };
	const char *path = get_value(PMIX_RANK_WILDCARD, PMIX_HWLOC_SHMEM_FILE,
				     PMIX_STRING, NULL)
				   ->data.string;

	REQUIRE(!access(path, R_OK), "%s: %s", path, strerror(errno));
	CHECK(PMIx_Load_topology(&topology));
}

/* For a test that knows the topology. */
static void print_nearest(void)
{
	const pmix_data_array_t *all =
		get_value(me.rank, PMIX_DEVICE_DISTANCES, PMIX_DATA_ARRAY, NULL)
			->data.darray;
	const pmix_device_distance_t *devices = all->array, *nearest = devices;

	for (size_t i = 0; i < all->size; i++)
		if (devices[i].mindist < nearest->mindist)
			nearest = &devices[i];
	printf("%u: package rank %u, nearest of %zu is %s\n", me.rank,
	       (unsigned) get_number(me.rank, PMIX_PACKAGE_RANK, PMIX_UINT16),
	       all->size, nearest->osname);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "binding", check_binding },
		{ "topology", check_topology },
		{ "shared", check_shared_topology },
		{ "nearest", print_nearest },
		{ 0 },
	};

	client_init();
	run_modes(modes, argv + 1);
	fence_all(false);
	return client_finish();
}
