/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queries about namespaces, processes, process sets and the allocation. */
#include <string.h>

#include "host/job_info.h"
#include "host/ping.h"
#include "host/processes.h"
#include "host/registry.h"
#include "host/server.h"
#include "util/builder.h"
#include "util/map.h"

/* Older headers lack them. */
#define QUERY_RESOLVE_PEERS "pmix.qry.peers"
#define QUERY_RESOLVE_NODES "pmix.qry.node"
#define QUERY_ALLOCATION "pmix.query.allc"

/* All that one upcall asks. */
struct inquiry {
	struct server *server;
	struct infos results;
	size_t asked, pending;
	pmix_info_cbfunc_t done;
	void *arg;
};

/* One key of it that another program must answer. */
struct question {
	struct inquiry *inquiry;
	const char *key;
	/* For a table of processes; the job itself may be forgotten meanwhile.
	 */
	char nspace[NSPACE_BYTES];
};

static void one_answered(struct inquiry *inquiry)
{
	size_t count = inquiry->results.count;
	struct infos *results;

	if (--inquiry->pending)
		return;
	results = infos_keep(&inquiry->results);
	inquiry->done(!count		     ? PMIX_ERR_NOT_FOUND :
		      count < inquiry->asked ? PMIX_ERR_PARTIAL_SUCCESS :
					       PMIX_SUCCESS,
		      results->items, count, inquiry->arg, infos_release,
		      results);
	free(inquiry);
}

static struct question *question_create(struct inquiry *inquiry,
					const char *key)
{
	struct question question = { .inquiry = inquiry, .key = key };

	inquiry->pending++;
	return mem_copy(&question, sizeof(question));
}

static void question_end(struct question *question)
{
	one_answered(question->inquiry);
	free(question);
}

static void on_job_list(void *arg, const struct envelope *reply)
{
	const struct msg_jobs *jobs = reply->message;
	struct question *question = arg;
	struct writer list = { 0 };

	for (uint32_t i = 0; jobs && i < jobs->count; i++)
		builder_add(&list, "%s%s", i ? "," : "", jobs->nspaces[i]);
	if (list.len)
		infos_take_text(&question->inquiry->results, question->key,
				builder_finish(&list));
	question_end(question);
}

static void ask_namespaces(struct inquiry *inquiry, const char *key,
			   const pmix_query_t *query)
{
	rpc_call(inquiry->server->node->rpc,
		 &(struct rpc_request){
			 .nspace = NSPACE_HUB,
			 .node = NODE_HEAD,
			 REQUEST(CALL_LIST_JOBS, NULL),
			 .reply = on_job_list,
			 .arg = question_create(inquiry, key),
		 });
}

static void on_processes(void *arg, const struct envelope *reply)
{
	struct question *question = arg;
	bool local_only = !strcmp(question->key, PMIX_QUERY_LOCAL_PROC_TABLE);

	processes_add_table(
		&question->inquiry->results, question->key,
		registry_peek(question->inquiry->server->registry,
			      question->nspace),
		reply->message,
		local_only ? node_name(question->inquiry->server->node) : NULL);
	question_end(question);
}

static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct question *question = arg;

	if (!job) {
		question_end(question);
		return;
	}
	memcpy(question->nspace, job->nspace, sizeof(question->nspace));
	rpc_call(question->inquiry->server->node->rpc,
		 &(struct rpc_request){
			 .nspace = job->nspace,
			 .node = NODE_HEAD,
			 REQUEST(CALL_PROCESSES, NULL),
			 .reply = on_processes,
			 .arg = question,
		 });
}

static void ask_processes(struct inquiry *inquiry, const char *key,
			  const pmix_query_t *query)
{
	const char *nspace =
		info_text(query->qualifiers, query->nqual, PMIX_NSPACE);

	registry_find(inquiry->server->registry,
		      nspace ? nspace : inquiry->server->node->job->nspace,
		      on_job_found, question_create(inquiry, key));
}

static void list_psets(struct inquiry *inquiry, const char *key,
		       const pmix_query_t *query)
{
	const struct job *job = inquiry->server->node->job;
	struct writer list = { 0 };
	struct map seen = { 0 };
	char *names;

	for (uint32_t app = 0; app < job->app_count; app++) {
		char *name = job->apps[app].pset;

		if (*name && !map_put(&seen, name, strlen(name), name))
			builder_add(&list, "%s%s", list.len ? "," : "", name);
	}
	names = builder_finish(&list);
	if (!strcmp(key, PMIX_QUERY_NUM_PSETS))
		infos_add(&inquiry->results, key, &seen.count, PMIX_SIZE);
	else
		infos_add_text(&inquiry->results, key, names);
	map_clear(&seen, NULL);
	free(names);
}

static void list_pset_members(struct inquiry *inquiry, const char *key,
			      const pmix_query_t *query)
{
	const char *name =
		info_text(query->qualifiers, query->nqual, PMIX_PSET_NAME);
	size_t before = inquiry->results.count;

	for (const struct job *job = NULL;
	     name && inquiry->results.count == before &&
	     (job = registry_next(inquiry->server->registry, job));)
		job_info_add_members(&inquiry->results, key, job, name);
}

/* From OpenPMIx 5.0.7 on. With no namespace, all jobs that we know are meant.
 */
static const struct job *next_to_resolve(const struct inquiry *inquiry,
					 const pmix_query_t *query,
					 const struct job *last)
{
	const char *nspace =
		info_text(query->qualifiers, query->nqual, PMIX_NSPACE);

	if (!nspace || !*nspace)
		return registry_next(inquiry->server->registry, last);
	return last ? NULL : registry_peek(inquiry->server->registry, nspace);
}

static void resolve_peers(struct inquiry *inquiry, const char *key,
			  const pmix_query_t *query)
{
	const char *name =
		info_text(query->qualifiers, query->nqual, PMIX_HOSTNAME);
	pmix_proc_t *procs = NULL;
	size_t total = 0;

	for (const struct job *job = NULL;
	     name && (job = next_to_resolve(inquiry, query, job));) {
		uint32_t node = job_find_node(job, name), count;
		const uint32_t *ranks;

		if (node == job->node_count)
			continue;
		ranks = job_node_ranks(job, node, &count);
		procs = mem_resize(procs, total + count, sizeof(*procs));
		for (uint32_t i = 0; i < count; i++)
			procs[total++] = proc_of(job->nspace, ranks[i]);
	}
	if (procs)
		infos_take_array(&inquiry->results, key, procs, total,
				 PMIX_PROC);
}

static void resolve_nodes(struct inquiry *inquiry, const char *key,
			  const pmix_query_t *query)
{
	struct writer list = { 0 };
	struct map seen = { 0 };

	for (const struct job *job = NULL;
	     (job = next_to_resolve(inquiry, query, job));)
		for (char **name = job->node_names;
		     name < job->node_names + job->node_count; name++)
			if (!map_put(&seen, *name, strlen(*name), *name))
				builder_add(&list, "%s%s", list.len ? "," : "",
					    *name);
	if (list.len)
		infos_take_text(&inquiry->results, key, builder_finish(&list));
	map_clear(&seen, NULL);
}

static void on_time_left(void *arg, const struct envelope *reply)
{
	const struct msg_seconds *left = reply->message;
	struct question *question = arg;

	if (left)
		infos_add_u32(&question->inquiry->results, question->key,
			      left->seconds);
	question_end(question);
}

static void ask_time_left(struct inquiry *inquiry, const char *key,
			  const pmix_query_t *query)
{
	rpc_call(inquiry->server->node->rpc,
		 &(struct rpc_request){ .node = NODE_HEAD,
					REQUEST(CALL_TIME_LEFT, NULL),
					.reply = on_time_left,
					.arg = question_create(inquiry, key) });
}

static void on_allocation(void *arg, const struct envelope *reply)
{
	const struct msg_allocation *all = reply->message;
	struct question *question = arg;
	bool in_full = !strcmp(question->key, QUERY_ALLOCATION);
	struct writer names = { 0 };
	struct infos nodes = { 0 };

	for (uint32_t i = 0; all && i < all->count; i++) {
		struct infos node = { 0 };

		if (!in_full) {
			builder_add(&names, "%s%s", i ? "," : "",
				    all->nodes[i].name);
			continue;
		}
		infos_add_text(&node, PMIX_HOSTNAME, all->nodes[i].name);
		infos_add_u32(&node, PMIX_NUM_SLOTS, all->nodes[i].slots);
		infos_take_infos(&nodes, PMIX_NODE_INFO, &node);
	}
	if (nodes.count)
		infos_take_infos(&question->inquiry->results, question->key,
				 &nodes);
	if (names.len)
		infos_take_text(&question->inquiry->results, question->key,
				builder_finish(&names));
	question_end(question);
}

static void ask_allocation(struct inquiry *inquiry, const char *key,
			   const pmix_query_t *query)
{
	rpc_call(inquiry->server->node->rpc,
		 &(struct rpc_request){ .node = NODE_HEAD,
					REQUEST(CALL_ALLOCATION, NULL),
					.reply = on_allocation,
					.arg = question_create(inquiry, key) });
}

static void on_pinged(void *arg, const pmix_byte_object_t *answer)
{
	struct question *question = arg;

	if (answer)
		infos_add(&question->inquiry->results, question->key, answer,
			  PMIX_BYTE_OBJECT);
	question_end(question);
}

static void ask_ping(struct inquiry *inquiry, const char *key,
		     const pmix_query_t *query)
{
	ping_start(inquiry->server, query, on_pinged,
		   question_create(inquiry, key));
}

static const struct topic {
	const char *key;
	void (*ask)(struct inquiry *inquiry, const char *key,
		    const pmix_query_t *query);
} topics[] = {
	{ PMIX_QUERY_NAMESPACES, ask_namespaces },
	{ PMIX_QUERY_PROC_TABLE, ask_processes },
	{ PMIX_QUERY_LOCAL_PROC_TABLE, ask_processes },
	{ PMIX_QUERY_NUM_PSETS, list_psets },
	{ PMIX_QUERY_PSET_NAMES, list_psets },
	{ PMIX_QUERY_PSET_MEMBERSHIP, list_pset_members },
	{ PMIX_PSET_MEMBERS, list_pset_members },
	{ PMIX_TIME_REMAINING, ask_time_left },
	{ QUERY_ALLOCATION, ask_allocation },
	{ PMIX_ALLOCATED_NODELIST, ask_allocation },
	{ QUERY_RESOLVE_PEERS, resolve_peers },
	{ QUERY_RESOLVE_NODES, resolve_nodes },
	{ PING_QUERY, ask_ping },
};

static bool ask(struct inquiry *inquiry, const char *key,
		const pmix_query_t *query)
{
	inquiry->asked++;
	for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
		if (!strcmp(key, topics[i].key)) {
			topics[i].ask(inquiry, topics[i].key, query);
			return true;
		}
	}
	return false;
}

static pmix_status_t on_query(pmix_proc_t *proc, pmix_query_t *queries,
			      size_t count, pmix_info_cbfunc_t done, void *arg)
{
	struct inquiry *inquiry = mem_new(struct inquiry);
	bool any = false;

	*inquiry = (struct inquiry){ .server = server_of_upcalls(),
				     .pending = 1,
				     .done = done,
				     .arg = arg };
	for (size_t i = 0; i < count; i++)
		for (char **key = queries[i].keys; key && *key; key++)
			any |= ask(inquiry, *key, &queries[i]);
	if (!any) {
		free(inquiry);
		return PMIX_ERR_NOT_SUPPORTED;
	}
	one_answered(inquiry);
	return PMIX_SUCCESS;
}

void query_install(pmix_server_module_t *module)
{
	module->query = on_query;
}
