/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/description.h"

#include "host/job_info.h"
#include "host/locality.h"
#include "host/openpmix/openpmix.h"
#include "host/openpmix/pairs.h"
#include "host/server.h"

bool description_is_full(struct server *server)
{
	const struct node *node = server->node;

	return node->job->rank_count <=
	       node->step->settings.number[SETTING_DESCRIBE_MAX];
}

static struct blob *pack(struct infos *infos)
{
	struct blob *pairs = openpmix_pack(infos->items, infos->count);

	infos_free(infos);
	return pairs;
}

static struct blob *describe_rank(struct server *server, uint32_t rank,
				  bool in_full)
{
	const struct job *job = server->node->job;
	const struct rank *local = node_rank(server->node, rank);
	struct infos infos = { 0 };

	job_info_add_place(&infos, job, rank);
	job_info_add_rank(&infos, job, rank);
	if (local)
		job_info_add_local_rank(&infos, job, rank);
	if (local)
		locality_add(server->locality, &infos, local, in_full);
	return pack(&infos);
}

struct blob *description_of_rank(struct server *server, uint32_t rank)
{
	return describe_rank(server, rank, true);
}

struct blob *description_of_place(const struct job *job, uint32_t rank)
{
	struct infos infos = { 0 };

	job_info_add_place(&infos, job, rank);
	return pack(&infos);
}

struct blob *description_of_node(const struct job *job, uint32_t node)
{
	struct infos infos = { 0 };

	job_info_add_node(&infos, job, node, false);
	return pack(&infos);
}

struct blob *description_of_node_list(struct server *server)
{
	struct infos infos = { 0 };

	infos_take_text(&infos, PMIX_NODE_LIST,
			job_info_list_nodes(server->node->job));
	return pack(&infos);
}

struct blob *description_of_pset(struct server *server, uint32_t app)
{
	const struct job *job = server->node->job;
	struct infos infos = { 0 }, data = { 0 };

	infos_add_u32(&data, PMIX_APPNUM, app);
	job_info_add_members(&data, PMIX_PSET_MEMBERS, job,
			     job->apps[app].pset);
	infos_take_infos(&infos, PMIX_APP_INFO_ARRAY, &data);
	return pack(&infos);
}

static void add_ranks(struct server *server, struct response *response)
{
	const struct node *node = server->node;

	for (uint32_t i = 0; i < node->rank_count; i++)
		response_take(
			response, node->ranks[i].rank,
			describe_rank(server, node->ranks[i].rank, false));
	for (uint32_t rank = 0;
	     description_is_full(server) && rank < node->job->rank_count;
	     rank++)
		if (!node_rank(node, rank))
			response_take(response, rank,
				      description_of_place(node->job, rank));
}

void description_add_common(struct server *server, struct response *response)
{
	const struct node *node = server->node;

	if (!response_reader_shares(response))
		add_ranks(server, response);
	if (!description_is_full(server))
		return;
	response_take(response, PMIX_RANK_WILDCARD,
		      description_of_node_list(server));
	for (uint32_t other = 0; other < node->job->node_count; other++)
		if (other != node->self)
			response_take(response, PMIX_RANK_WILDCARD,
				      description_of_node(node->job, other));
}

static struct dstore_record share(struct dstore *store, struct blob *pairs)
{
	struct dstore_record record = dstore_add(store, pairs);

	blob_unref(pairs);
	return record;
}

static struct blob *describe_whole(struct server *server)
{
	struct blob *held = openpmix_job_pairs(server->node->job->nspace);
	struct blob *nodes = description_of_node_list(server);
	struct blob *both = pairs_merge(held, nodes);

	blob_unref(held);
	blob_unref(nodes);
	return both;
}

/* The ranks of one application on another node have one record in common. */
bool description_share(struct server *server, struct dstore *store)
{
	const struct job *job = server->node->job;
	struct dstore_record record = share(store, describe_whole(server));
	struct {
		uint32_t app;
		struct dstore_record record;
	} *last = mem_alloc(job->node_count, sizeof(*last));

	if (record.offset)
		dstore_describe(store, PMIX_RANK_WILDCARD, record);
	for (uint32_t rank = 0; record.offset && rank < job->rank_count;
	     rank++) {
		uint32_t node = job->rank_node[rank];

		if (node == server->node->self)
			last[node].record =
				share(store, description_of_rank(server, rank));
		else if (!last[node].record.offset ||
			 last[node].app != job->rank_app[rank])
			last[node].record =
				share(store, description_of_place(job, rank));
		last[node].app = job->rank_app[rank];
		dstore_describe(store, rank, record = last[node].record);
	}
	free(last);
	return record.offset;
}
