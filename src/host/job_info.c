/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/job_info.h"

#include <stdio.h>
#include <string.h>

#include "host/openpmix/openpmix.h"
#include "pmi/protocol/mapping.h"
#include "util/builder.h"

#define MAPPING_BYTES_MAX 65536

void job_info_add_members(struct infos *infos, const char *key,
			  const struct job *job, const char *pset)
{
	pmix_proc_t *members;
	size_t count = 0;

	for (uint32_t app = 0; *pset && app < job->app_count; app++)
		count += strcmp(job->apps[app].pset, pset) ?
				 0 :
				 job->apps[app].size;
	if (!count)
		return;
	members = mem_alloc(count, sizeof(*members));
	count = 0;
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		if (!strcmp(job->apps[job->rank_app[rank]].pset, pset))
			members[count++] = proc_of(job->nspace, rank);
	infos_take_array(infos, key, members, count, PMIX_PROC);
}

char *job_info_list_nodes(const struct job *job)
{
	struct writer nodes = { 0 };

	for (uint32_t node = 0; node < job->node_count; node++)
		builder_add(&nodes, "%s%s", node ? "," : "",
			    job->node_names[node]);
	return builder_finish(&nodes);
}

static void add_maps(struct infos *infos, const struct job *job)
{
	struct writer ranks = { 0 };

	for (uint32_t node = 0; node < job->node_count; node++) {
		uint32_t count;
		const uint32_t *list = job_node_ranks(job, node, &count);

		for (uint32_t i = 0; i < count; i++)
			builder_add(&ranks, "%s%u",
				    i	 ? "," :
				    node ? ";" :
					   "",
				    list[i]);
	}
	infos_take_text(infos, PMIX_NODE_MAP, job_info_list_nodes(job));
	infos_take_text(infos, PMIX_PROC_MAP, builder_finish(&ranks));
}

static void add_app(struct infos *infos, const struct job *job, uint32_t number)
{
	const struct app *app = &job->apps[number];
	struct infos data = { 0 };

	infos_add_u32(&data, PMIX_APPNUM, number);
	infos_add_u32(&data, PMIX_APP_SIZE, app->size);
	infos_add_rank(&data, PMIX_APPLDR, app->leader);
	if (*app->command)
		infos_add_text(&data, PMIX_APP_ARGV, app->command);
	if (*app->cwd)
		infos_add_text(&data, PMIX_WDIR, app->cwd);
	if (*app->pset) {
		char *name = mem_strdup(app->pset);

		infos_add_text(&data, PMIX_PSET_NAME, name);
		infos_take_array(&data, PMIX_PSET_NAMES,
				 mem_copy(&name, sizeof(name)), 1, PMIX_STRING);
	}
	infos_take_infos(infos, PMIX_APP_INFO_ARRAY, &data);
}

void job_info_add_job(struct infos *infos, const struct job *job)
{
	infos_take_text(infos, PMIX_JOBID,
			mem_printf("%u.%u", job->job_id, job->step_id));
	infos_add_u32(infos, PMIX_JOB_SIZE, job->rank_count);
	infos_add_u32(infos, PMIX_MAX_PROCS, job->universe_size);
	infos_add_u32(infos, PMIX_NUM_NODES, job->node_count);
	infos_add_u32(infos, PMIX_JOB_NUM_APPS, job->app_count);
	infos_add_rank(infos, PMIX_NPROC_OFFSET, 0);
	infos_add_bool(infos, PMIX_SPAWNED, *job->parent);
	for (uint32_t app = 0; app < job->app_count; app++)
		add_app(infos, job, app);
}

void job_info_add_node(struct infos *infos, const struct job *job,
		       uint32_t node, bool is_own)
{
	uint32_t count;
	const uint32_t *ranks = job_node_ranks(job, node, &count);
	struct writer peers = { 0 };
	struct infos data = { 0 };

	for (uint32_t i = 0; i < count; i++)
		builder_add(&peers, "%s%u", i ? "," : "", ranks[i]);
	infos_add_u32(&data, PMIX_NODEID, node);
	infos_add_text(&data, PMIX_HOSTNAME, job->node_names[node]);
	infos_take_text(&data, PMIX_LOCAL_PEERS, builder_finish(&peers));
	infos_add_u32(&data, PMIX_LOCAL_SIZE, count);
	if (count)
		infos_add_rank(&data, PMIX_LOCALLDR, ranks[0]);
	if (is_own)
		infos_add_u32(&data, PMIX_NODE_SIZE, count);
	infos_take_infos(infos, PMIX_NODE_INFO_ARRAY, &data);
}

bool job_info_is_of_any_node(const char *key)
{
	return !strcmp(key, PMIX_LOCAL_PEERS) ||
	       !strcmp(key, PMIX_LOCAL_SIZE) || !strcmp(key, PMIX_LOCALLDR);
}

static void add_local_procs(struct infos *infos, const struct node *node)
{
	pmix_proc_t *procs = mem_alloc(node->rank_count, sizeof(*procs));

	for (uint32_t i = 0; i < node->rank_count; i++)
		procs[i] = proc_of(node->job->nspace, node->ranks[i].rank);
	infos_take_array(infos, PMIX_LOCAL_PROCS, procs, node->rank_count,
			 PMIX_PROC);
}

/* Without it, MPICH asks the server for each node's ranks. */
static void add_mapping(struct infos *infos, const struct job *job)
{
	uint32_t *nodes =
		mem_copy(job->rank_node, job->rank_count * sizeof(*nodes));
	char *mapping =
		mapping_format(nodes, job->rank_count, MAPPING_BYTES_MAX);

	if (mapping)
		infos_take_text(infos, PMIX_ANL_MAP, mapping);
	free(nodes);
}

/* Open MPI 5 fills MPI_INFO_ENV from these. */
static void add_open_mpi_keys(struct infos *infos, const struct job *job)
{
	struct writer sizes = { 0 }, leaders = { 0 };

	for (uint32_t app = 0; app < job->app_count; app++) {
		builder_add(&sizes, "%s%u", app ? " " : "",
			    job->apps[app].size);
		builder_add(&leaders, "%s%u", app ? " " : "",
			    job->apps[app].leader);
	}
	infos_take_text(infos, "OMPI_APP_SIZES", builder_finish(&sizes));
	infos_take_text(infos, "OMPI_FIRST_RANKS", builder_finish(&leaders));
}

static void add_parent(struct infos *infos, const struct job *job)
{
	pmix_proc_t parent = proc_of(job->parent, job->parent_rank);

	if (*job->parent)
		infos_add(infos, PMIX_PARENT_ID, &parent, PMIX_PROC);
}

void job_info_add_own(struct infos *infos, const struct node *node,
		      const struct topology *topology)
{
	const struct step *step = node->step;
	const struct job *job = node->job;

	infos_add_u32(infos, PMIX_UNIV_SIZE, job->universe_size);
	infos_add_u32(infos, PMIX_USERID, step->uid);
	infos_add_u32(infos, PMIX_GRPID, step->gid);
	infos_add_text(infos, PMIX_TMPDIR, step->tmp_base);
	infos_add_text(infos, PMIX_NSDIR, step->client_dir);
	infos_add_bool(infos, PMIX_TDIR_RMCLEAN, true);
	add_mapping(infos, job);
	/* If asked to share it, OpenPMIx adds the XML itself. */
	if (!step->settings.number[SETTING_SHARE_TOPOLOGY])
		infos_add_text(infos, PMIX_HWLOC_XML_V2, topology->xml);
	add_parent(infos, job);
	job_info_add_node(infos, job, node->self, true);
	add_local_procs(infos, node);
	add_open_mpi_keys(infos, job);
}

/*
 * From the maps, OpenPMIx derives the other job's ranks on this node, which
 * Open MPI 6 needs to reach them. Before OpenPMIx 7, only some ranks would come
 * to know those, and Open MPI 5 hangs if its ranks disagree on who shares a
 * node.
 */
void job_info_add_other(struct infos *infos, const struct job *job)
{
	if (openpmix_release()->shares_other_maps)
		add_maps(infos, job);
	else
		infos_take_text(infos, PMIX_NODE_LIST,
				job_info_list_nodes(job));
}

void job_info_add_place(struct infos *data, const struct job *job,
			uint32_t rank)
{
	const char *pset = job->apps[job->rank_app[rank]].pset;

	infos_add_u32(data, PMIX_APPNUM, job->rank_app[rank]);
	infos_add_text(data, PMIX_HOSTNAME,
		       job->node_names[job->rank_node[rank]]);
	infos_add_u32(data, PMIX_NODEID, job->rank_node[rank]);
	if (*pset)
		infos_add_text(data, PMIX_PSET_NAME, pset);
}

void job_info_add_rank(struct infos *data, const struct job *job, uint32_t rank)
{
	uint16_t local_rank = (uint16_t) job->local_rank[rank];

	infos_add(data, PMIX_LOCAL_RANK, &local_rank, PMIX_UINT16);
	infos_add(data, PMIX_NODE_RANK, &local_rank, PMIX_UINT16);
	infos_add_rank(data, PMIX_APP_RANK, job->app_rank[rank]);
	infos_add_rank(data, PMIX_GLOBAL_RANK, rank);
}

void job_info_add_local_rank(struct infos *data, const struct job *job,
			     uint32_t rank)
{
	const struct app *app = &job->apps[job->rank_app[rank]];

	infos_add_u32(data, PMIX_APP_SIZE, app->size);
	infos_add_rank(data, PMIX_APPLDR, app->leader);
	infos_add_u32(data, PMIX_REINCARNATION, 0);
	add_parent(data, job);
}
