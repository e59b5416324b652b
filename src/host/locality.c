/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/locality.h"

#include "host/registry.h"
#include "host/server.h"

#define DEVICE_TYPES                                                          \
	(PMIX_DEVTYPE_OPENFABRICS | PMIX_DEVTYPE_NETWORK | PMIX_DEVTYPE_GPU | \
	 PMIX_DEVTYPE_COPROC)

static struct {
	/* By local rank. */
	struct infos *data;
	/* Answers that are still to come. */
	uint32_t pending;
	/* NULL until a rank waits. */
	void (*ready)(void);
	bool all_reported, is_done;
	struct deadline patience;
} placing;

static void one_answered(void)
{
	if (--placing.pending)
		return;
	placing.is_done = true;
	placing.ready();
}

void locality_add(struct infos *infos, const struct rank *rank,
		  bool with_distances)
{
	const struct infos *data =
		placing.data ? &placing.data[rank - server.node->ranks] : NULL;

	for (size_t i = 0; data && i < data->count; i++)
		if (with_distances ||
		    !info_is(&data->items[i], PMIX_DEVICE_DISTANCES))
			infos_add_copy(infos, &data->items[i]);
}

/* Without even an empty list, Open MPI 5 tries too, and prints an error. */
static void add_no_distances(struct infos *data)
{
	infos_take_array(data, PMIX_DEVICE_DISTANCES, NULL, 0,
			 PMIX_DEVICE_DIST);
}

static void on_distances(pmix_status_t status,
			 pmix_device_distance_t *distances, size_t count,
			 void *data, pmix_release_cbfunc_t release,
			 void *release_arg)
{
	pmix_data_array_t list = { PMIX_DEVICE_DIST, count, distances };

	if (status == PMIX_SUCCESS && count)
		infos_add(data, PMIX_DEVICE_DISTANCES, &list, PMIX_DATA_ARRAY);
	else
		add_no_distances(data);
	if (release)
		release(release_arg);
	one_answered();
}

/* It fails, and there are none, if the rank is not bound within one package. */
static void add_distances(struct infos *data, pmix_cpuset_t *cpuset)
{
	pmix_device_type_t types = DEVICE_TYPES;
	struct infos wanted = { 0 };

	infos_add(&wanted, PMIX_DEVICE_TYPE, &types, PMIX_DEVTYPE);
	if (PMIx_Compute_distances_nb(NULL, cpuset, wanted.items, wanted.count,
				      on_distances, data) == PMIX_SUCCESS)
		placing.pending++;
	else
		add_no_distances(data);
	infos_free(&wanted);
}

/* Ranks are counted in the first package that they may run on. */
static void add_package_rank(struct infos *data, hwloc_const_cpuset_t cpus,
			     uint16_t *package_sizes)
{
	hwloc_obj_t package = hwloc_get_next_obj_covering_cpuset_by_type(
		server.topology->loaded, cpus, HWLOC_OBJ_PACKAGE, NULL);

	if (!package)
		return;
	infos_add(data, PMIX_PACKAGE_RANK,
		  &package_sizes[package->logical_index], PMIX_UINT16);
	package_sizes[package->logical_index]++;
}

static void add_binding(struct infos *data, const struct rank *rank,
			uint16_t *package_sizes)
{
	hwloc_cpuset_t cpus = mem_check(hwloc_bitmap_alloc());
	pmix_cpuset_t cpuset = { .source = (char *) "hwloc", .bitmap = cpus };
	char *text = NULL;

	hwloc_bitmap_from_ulongs(cpus, (unsigned) rank->cpu_words, rank->cpus);
	if (!hwloc_bitmap_iszero(cpus)) {
		if (hwloc_bitmap_list_asprintf(&text, cpus) > 0)
			infos_take_text(data, PMIX_CPUSET, text);
		if (PMIx_server_generate_locality_string(&cpuset, &text) ==
			    PMIX_SUCCESS &&
		    text)
			infos_take_text(data, PMIX_LOCALITY_STRING, text);
		add_package_rank(data, cpus, package_sizes);
		add_distances(data, &cpuset);
	}
	hwloc_bitmap_free(cpus);
}

static void on_job_registered(void *arg, enum status status,
			      const struct job *job)
{
	const struct node *node = server.node;
	int packages = hwloc_get_nbobjs_by_type(server.topology->loaded,
						HWLOC_OBJ_PACKAGE);
	uint16_t *package_sizes =
		mem_alloc((size_t) MAX(packages, 0), sizeof(*package_sizes));

	placing.data = mem_alloc(node->rank_count, sizeof(*placing.data));
	placing.pending = 1;
	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		if (rank->cpus)
			add_binding(&placing.data[i], rank, package_sizes);
	}
	free(package_sizes);
	one_answered();
}

/* The ranks may ask about it at once. If it has ended, they find nothing. */
static void on_parent_sought(void *arg, enum status status,
			     const struct job *parent)
{
	registry_find(server.node->job->nspace, on_job_registered, NULL);
}

static void place(void)
{
	deadline_stop(&placing.patience);
	registry_find(server.node->job->parent, on_parent_sought, NULL);
}

static uint32_t late_rank(const struct node *node)
{
	const struct rank *rank = node->ranks;

	while (rank < node->ranks + node->rank_count - 1 &&
	       (rank->state != RANK_NOT_STARTED || rank->exited))
		rank++;
	return rank->rank;
}

static char *describe_wait(uint32_t seconds)
{
	return mem_printf(
		"ranks have waited %u s in PMIx_Init for the task of rank %u to be started: look for a SPANK plugin or a task prolog that hangs",
		seconds, late_rank(server.node));
}

static void on_timeout(void *arg)
{
	char *text = describe_wait(node_timeout(server.node, 0));

	node_fail_caller(server.node, text);
	free(text);
}

static void on_notice(void *arg)
{
	struct node *node = server.node;
	uint32_t seconds = node->step->settings.number[SETTING_NOTICE];
	char *text = describe_wait(seconds);

	rpc_tell(node->rpc, NODE_HEAD, CALL_WARNING,
		 &(struct msg_text){ text });
	free(text);
	deadline_start(node->deadlines, &placing.patience,
		       SECONDS(node_timeout(node, 0) - seconds), on_timeout,
		       NULL);
}

void locality_all_reported(void)
{
	placing.all_reported = true;
	if (placing.ready)
		place();
}

bool locality_await(void (*ready)(void))
{
	struct node *node = server.node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	bool notices = notice && notice < node_timeout(node, 0);

	if (placing.ready)
		return placing.is_done;
	placing.ready = ready;
	if (placing.all_reported)
		place();
	else
		deadline_start(
			node->deadlines, &placing.patience,
			SECONDS(notices ? notice : node_timeout(node, 0)),
			notices ? on_notice : on_timeout, NULL);
	return placing.is_done;
}
