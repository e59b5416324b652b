/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_keys [meet]: rank 0 asks for each reserved key in each way, and prints
 * what it finds. With "meet", it first reads a value that each rank has put.
 */
#include "client.h"

static const char *const keys[] = {
	PMIX_ANL_MAP,	    PMIX_APPLDR,
	PMIX_APPNUM,	    PMIX_APP_ARGV,
	PMIX_APP_RANK,	    PMIX_APP_SIZE,
	PMIX_CPUSET,	    PMIX_DEVICE_DISTANCES,
	PMIX_GLOBAL_RANK,   PMIX_GRPID,
	PMIX_HOSTNAME,	    PMIX_HWLOC_XML_V2,
	PMIX_JOBID,	    PMIX_JOB_NUM_APPS,
	PMIX_JOB_SIZE,	    PMIX_LOCALITY_STRING,
	PMIX_LOCALLDR,	    PMIX_LOCAL_PEERS,
	PMIX_LOCAL_PROCS,   PMIX_LOCAL_RANK,
	PMIX_LOCAL_SIZE,    PMIX_MAX_PROCS,
	PMIX_NODEID,	    PMIX_NODE_LIST,
	PMIX_NODE_MAP,	    PMIX_NODE_RANK,
	PMIX_NODE_SIZE,	    PMIX_NPROC_OFFSET,
	PMIX_NSDIR,	    PMIX_NUM_NODES,
	PMIX_PACKAGE_RANK,  PMIX_PARENT_ID,
	PMIX_PROC_MAP,	    PMIX_PSET_NAME,
	PMIX_PSET_NAMES,    PMIX_RANK,
	PMIX_REINCARNATION, PMIX_SERVER_NSPACE,
	PMIX_SERVER_RANK,   PMIX_SPAWNED,
	PMIX_TDIR_RMCLEAN,  PMIX_TMPDIR,
	PMIX_UNIV_SIZE,	    PMIX_USERID,
	PMIX_WDIR,	    "OMPI_APP_SIZES",
	"OMPI_FIRST_RANKS",
};

/* Their values depend on the machine or the run. */
static const char *const varying[] = {
	PMIX_CPUSET,	   PMIX_DEVICE_DISTANCES, PMIX_HWLOC_XML_V2,
	PMIX_JOBID,	   PMIX_LOCALITY_STRING,  PMIX_NSDIR,
	PMIX_PACKAGE_RANK, PMIX_SERVER_NSPACE,	  PMIX_SERVER_RANK,
	PMIX_WDIR,
};

static void print_value(const char *key, const pmix_value_t *value)
{
	const pmix_data_array_t *array = value->data.darray;

	printf("%s", PMIx_Data_type_string(value->type));
	for (size_t i = 0; i < sizeof(varying) / sizeof(*varying); i++)
		if (!strcmp(key, varying[i]))
			return;
	if (value->type == PMIX_STRING)
		printf(" %s", value->data.string);
	else if (value->type == PMIX_BOOL)
		printf(" %d", value->data.flag);
	else if (value->type == PMIX_UINT16)
		printf(" %u", value->data.uint16);
	else if (value->type != PMIX_DATA_ARRAY)
		printf(" %u", value->data.uint32);
	for (size_t i = 0; value->type == PMIX_DATA_ARRAY && i < array->size;
	     i++)
		if (array->type == PMIX_PROC)
			printf(" %u", ((pmix_proc_t *) array->array)[i].rank);
		else if (array->type == PMIX_STRING)
			printf(" %s", ((char **) array->array)[i]);
}

static void ask(const char *way, pmix_rank_t rank, const pmix_info_t *info,
		size_t count)
{
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
		pmix_proc_t proc = proc_of(rank);
		pmix_value_t *value = NULL;

		/* They are not reserved, so a rank might yet put them. */
		if (rank != PMIX_RANK_WILDCARD && !strncmp(keys[i], "OMPI", 4))
			continue;
		if (PMIx_Get(&proc, keys[i], info, count, &value) || !value)
			continue;
		printf("%s: %s ", way, keys[i]);
		print_value(keys[i], value);
		printf("\n");
		PMIX_VALUE_RELEASE(value);
	}
}

static void resolve(const char *host)
{
	pmix_proc_t *peers = NULL;
	size_t count = 0;

	CHECK(PMIx_Resolve_peers(host, me.nspace, &peers, &count));
	printf("peers on %s:", host);
	for (size_t i = 0; i < count; i++)
		printf(" %u", peers[i].rank);
	printf("\n");
	free(peers);
}

static void ask_all(void)
{
	const uint32_t zero = 0, one = 1, two = 2;
	pmix_info_t immediate = info_flag(PMIX_IMMEDIATE, true);
	pmix_info_t info[] = { info_flag(PMIX_NODE_INFO, true), immediate,
			       immediate };
	char way[32], *nodes;

	resolve("n1");
	resolve("n2");
	CHECK(PMIx_Resolve_nodes(me.nspace, &nodes));
	printf("nodes: %s\n", nodes);
	free(nodes);

	ask("job", PMIX_RANK_WILDCARD, NULL, 0);
	info[1] = info_of(PMIX_HOSTNAME, "n2", PMIX_STRING);
	ask("node n2", PMIX_RANK_UNDEF, info, 3);
	PMIx_Value_destruct(&info[1].value);
	info[1] = info_of(PMIX_NODEID, &two, PMIX_UINT32);
	ask("node 2", PMIX_RANK_UNDEF, info, 3);
	info[1] = info_of(PMIX_NODEID, &zero, PMIX_UINT32);
	ask("node 0", PMIX_RANK_UNDEF, info, 3);
	info[0] = info_flag(PMIX_APP_INFO, true);
	info[1] = info_of(PMIX_APPNUM, &one, PMIX_UINT32);
	ask("application 1", PMIX_RANK_WILDCARD, info, 3);
	for (uint32_t rank = 0; rank < job_size; rank++) {
		snprintf(way, sizeof(way), "rank %u", rank);
		if (rank < 2 || rank == job_size - 1)
			ask(way, rank, &immediate, 1);
	}
}

int main(int argc, char **argv)
{
	client_init();
	put_number("test.number", me.rank);
	fence_all(false);
	for (uint32_t rank = 0; argc > 1 && !me.rank && rank < job_size; rank++)
		expect_number(rank, "test.number", PMIX_UINT64, rank);
	if (!me.rank)
		ask_all();
	fence_all(false);
	return client_finish();
}
