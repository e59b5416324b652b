/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/locality.h"

#include "host/registry.h"
#include "host/server.h"

#define DEVICE_TYPES                                                          \
	(PMIX_DEVTYPE_OPENFABRICS | PMIX_DEVTYPE_NETWORK | PMIX_DEVTYPE_GPU | \
	 PMIX_DEVTYPE_COPROC)

struct placed_rank {
	struct locality *locality;
	struct infos data;
};

struct locality {
	struct server *server;
	/* By local rank. */
	struct placed_rank *ranks;
	/* Answers that are still to come. */
	uint32_t pending;
	/* NULL until a rank waits. */
	void (*ready)(void *arg);
	void *arg;
	bool all_reported, is_done;
	struct deadline patience;
};

struct locality *locality_create(struct server *server)
{
	struct locality *locality = mem_new(struct locality);

	locality->server = server;
	return locality;
}

static void one_answered(struct locality *locality)
{
	if (--locality->pending)
		return;
	locality->is_done = true;
	locality->ready(locality->arg);
}

void locality_add(struct locality *locality, struct infos *infos,
		  const struct rank *rank, bool with_distances)
{
	const struct infos *data =
		locality->ranks ?
			&locality->ranks[rank - locality->server->node->ranks]
				 .data :
			NULL;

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
			 void *arg, pmix_release_cbfunc_t release,
			 void *release_arg)
{
	struct placed_rank *placed = arg;
	struct locality *locality = placed->locality;
	struct infos *data = &placed->data;
	pmix_data_array_t list = { PMIX_DEVICE_DIST, count, distances };

	if (status == PMIX_SUCCESS && count)
		infos_add(data, PMIX_DEVICE_DISTANCES, &list, PMIX_DATA_ARRAY);
	else
		add_no_distances(data);
	if (release)
		release(release_arg);
	one_answered(locality);
}

/* It fails, and there are none, if the rank is not bound within one package. */
static void add_distances(struct placed_rank *placed, pmix_cpuset_t *cpuset)
{
	pmix_device_type_t types = DEVICE_TYPES;
	struct infos wanted = { 0 };

	infos_add(&wanted, PMIX_DEVICE_TYPE, &types, PMIX_DEVTYPE);
	if (PMIx_Compute_distances_nb(NULL, cpuset, wanted.items, wanted.count,
				      on_distances, placed) == PMIX_SUCCESS)
		placed->locality->pending++;
	else
		add_no_distances(&placed->data);
	infos_free(&wanted);
}

/* Ranks are counted in the first package that they may run on. */
static void add_package_rank(struct locality *locality, struct infos *data,
			     hwloc_const_cpuset_t cpus, uint16_t *package_sizes)
{
	hwloc_obj_t package = hwloc_get_next_obj_covering_cpuset_by_type(
		locality->server->topology->loaded, cpus, HWLOC_OBJ_PACKAGE,
		NULL);

	if (!package)
		return;
	infos_add(data, PMIX_PACKAGE_RANK,
		  &package_sizes[package->logical_index], PMIX_UINT16);
	package_sizes[package->logical_index]++;
}

static void add_binding(struct locality *locality, struct placed_rank *placed,
			const struct rank *rank, uint16_t *package_sizes)
{
	struct infos *data = &placed->data;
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
		add_package_rank(locality, data, cpus, package_sizes);
		add_distances(placed, &cpuset);
	}
	hwloc_bitmap_free(cpus);
}

static void on_job_registered(void *arg, enum status status,
			      const struct job *job)
{
	struct locality *locality = arg;
	const struct node *node = locality->server->node;
	int packages = hwloc_get_nbobjs_by_type(
		locality->server->topology->loaded, HWLOC_OBJ_PACKAGE);
	uint16_t *package_sizes =
		mem_alloc((size_t) MAX(packages, 0), sizeof(*package_sizes));

	locality->ranks = mem_alloc(node->rank_count, sizeof(*locality->ranks));
	locality->pending = 1;
	for (uint32_t i = 0; i < node->rank_count; i++) {
		const struct rank *rank = &node->ranks[i];

		locality->ranks[i].locality = locality;
		if (rank->cpus)
			add_binding(locality, &locality->ranks[i], rank,
				    package_sizes);
	}
	free(package_sizes);
	one_answered(locality);
}

/* The ranks may ask about it at once. If it has ended, they find nothing. */
static void on_parent_sought(void *arg, enum status status,
			     const struct job *parent)
{
	struct locality *locality = arg;

	registry_find(locality->server->registry,
		      locality->server->node->job->nspace, on_job_registered,
		      locality);
}

static void place(struct locality *locality)
{
	deadline_stop(&locality->patience);
	registry_find(locality->server->registry,
		      locality->server->node->job->parent, on_parent_sought,
		      locality);
}

static uint32_t late_rank(const struct node *node)
{
	const struct rank *rank = node->ranks;

	while (rank < node->ranks + node->rank_count - 1 &&
	       (rank->state != RANK_NOT_STARTED || rank->exited))
		rank++;
	return rank->rank;
}

static char *describe_wait(struct locality *locality, uint32_t seconds)
{
	return mem_printf(
		"ranks have waited %u s in PMIx_Init for the task of rank %u to be started: look for a SPANK plugin or a task prolog that hangs",
		seconds, late_rank(locality->server->node));
}

static void on_timeout(void *arg)
{
	struct locality *locality = arg;
	char *text = describe_wait(locality,
				   node_timeout(locality->server->node, 0));

	node_fail_caller(locality->server->node, text);
	free(text);
}

static void on_notice(void *arg)
{
	struct locality *locality = arg;
	struct node *node = locality->server->node;
	uint32_t seconds = node->step->settings.number[SETTING_NOTICE];
	char *text = describe_wait(locality, seconds);

	rpc_tell(node->rpc, NODE_HEAD, CALL_WARNING,
		 &(struct msg_text){ text });
	free(text);
	deadline_start(node->deadlines, &locality->patience,
		       SECONDS(node_timeout(node, 0) - seconds), on_timeout,
		       locality);
}

void locality_all_reported(struct locality *locality)
{
	locality->all_reported = true;
	if (locality->ready)
		place(locality);
}

bool locality_await(struct locality *locality, void (*ready)(void *arg),
		    void *arg)
{
	struct node *node = locality->server->node;
	uint32_t notice = node->step->settings.number[SETTING_NOTICE];
	bool notices = notice && notice < node_timeout(node, 0);

	if (locality->ready)
		return locality->is_done;
	locality->ready = ready;
	locality->arg = arg;
	if (locality->all_reported)
		place(locality);
	else
		deadline_start(
			node->deadlines, &locality->patience,
			SECONDS(notices ? notice : node_timeout(node, 0)),
			notices ? on_notice : on_timeout, locality);
	return locality->is_done;
}
