/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_layout HOST...: check the job, node and rank data against the host of
 * each rank as the test expects it, and against Slurm's own variables.
 */
#include "client.h"

/* In a larger job each rank checks a different share of its peers. */
#define MAX_PEERS_CHECKED 32

static char **hosts;

static bool same_node(uint32_t a, uint32_t b)
{
	return !strcmp(hosts[a], hosts[b]);
}

static uint32_t local_rank_of(uint32_t rank)
{
	uint32_t count = 0;

	for (uint32_t other = 0; other < rank; other++)
		count += same_node(other, rank);
	return count;
}

static void check_job(void)
{
	pmix_nspace_t nspace;

	snprintf(nspace, sizeof(nspace), "slurm.pmix.%s@%s",
		 env_text("SLURM_JOB_ID"), env_text("SLURM_STEP_ID"));
	REQUIRE(!strcmp(me.nspace, nspace), "the namespace is %s, not %s",
		me.nspace, nspace);
	expect_number(PMIX_RANK_WILDCARD, PMIX_NUM_NODES, PMIX_UINT32,
		      env_number("SLURM_STEP_NUM_NODES"));
	REQUIRE(get_number(PMIX_RANK_WILDCARD, PMIX_MAX_PROCS, PMIX_UINT32) >=
			job_size,
		"the most processes are fewer than the job has");
	REQUIRE(get_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, PMIX_UINT32) >=
			job_size,
		"the universe is smaller than the job");
}

static void check_self(void)
{
	char host[256];

	REQUIRE(!gethostname(host, sizeof(host)), "no host name");
	REQUIRE(!strcmp(host, hosts[me.rank]), "Slurm put us on %s, not %s",
		host, hosts[me.rank]);
	REQUIRE(me.rank == env_number("SLURM_PROCID"), "not Slurm's rank");
	expect_number(me.rank, PMIX_LOCAL_RANK, PMIX_UINT16,
		      env_number("SLURM_LOCALID"));
	expect_number(me.rank, PMIX_GLOBAL_RANK, PMIX_PROC_RANK, me.rank);
	expect_number(me.rank, PMIX_APP_RANK, PMIX_PROC_RANK, me.rank);
	expect_number(me.rank, PMIX_APPNUM, PMIX_UINT32, 0);
}

static void check_node(void)
{
	const size_t size = (size_t) job_size * sizeof("4294967295");
	char *peers = allocate(size, 1);
	uint32_t count = 0;
	size_t len = 0;

	for (uint32_t rank = 0; rank < job_size; rank++) {
		if (!same_node(rank, me.rank))
			continue;
		if (!count++)
			expect_number(PMIX_RANK_WILDCARD, PMIX_LOCALLDR,
				      PMIX_PROC_RANK, rank);
		len += (size_t) snprintf(peers + len, size - len, ",%u", rank);
	}
	expect_text(PMIX_RANK_WILDCARD, PMIX_LOCAL_PEERS, peers + 1);
	expect_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, PMIX_UINT32, count);
	free(peers);
}

/* Whatever the host says, OpenPMIx 4 finds another node's id only this way. */
static uint32_t node_id_of(uint32_t rank)
{
	pmix_info_t from_job = info_flag(PMIX_JOB_INFO, true);
	pmix_value_t *value =
		get_value(rank, PMIX_NODEID, PMIX_UINT32,
			  PMIX_VERSION_MAJOR < 5 ? &from_job : NULL);
	uint32_t id = value->data.uint32;

	PMIX_VALUE_RELEASE(value);
	return id;
}

static void check_peer(uint32_t rank)
{
	expect_text(rank, PMIX_HOSTNAME, hosts[rank]);
	REQUIRE(node_id_of(rank) ==
			get_number(rank, "test.nodeid", PMIX_UINT64),
		"rank %u has the wrong node id", rank);
	expect_number(rank, PMIX_LOCAL_RANK, PMIX_UINT16, local_rank_of(rank));
	expect_number(rank, PMIX_NODE_RANK, PMIX_UINT16, local_rank_of(rank));
	expect_number(rank, PMIX_GLOBAL_RANK, PMIX_PROC_RANK, rank);
	expect_number(rank, PMIX_APP_RANK, PMIX_PROC_RANK, rank);
	expect_number(rank, PMIX_APPNUM, PMIX_UINT32, 0);
}

int main(int argc, char **argv)
{
	uint32_t stride;

	hosts = argv + 1;
	client_init();
	REQUIRE(job_size == (uint32_t) argc - 1, "the job has %u ranks, not %d",
		job_size, argc - 1);
	check_job();
	check_self();
	check_node();

	put_number("test.nodeid", env_number("SLURM_NODEID"));
	fence_all(true);
	stride = (job_size + MAX_PEERS_CHECKED - 1) / MAX_PEERS_CHECKED;
	for (uint32_t step = 0; step < job_size; step += stride)
		check_peer((me.rank + step) % job_size);
	fence_all(false);
	return client_finish();
}
