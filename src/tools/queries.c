/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/queries.h"

#include <string.h>

#include "host/processes.h"
#include "util/builder.h"

struct answers {
	struct rpc *rpc;
	struct infos results;
	size_t asked, open;
	pmix_info_cbfunc_t done;
	void *arg;
};

struct table {
	struct answers *answers;
	struct job *job;
};

static void count_one(struct answers *answers)
{
	size_t count = answers->results.count;
	struct infos *kept;

	if (--answers->open)
		return;
	kept = infos_keep(&answers->results);
	answers->done(count == answers->asked ? PMIX_SUCCESS :
		      count		      ? PMIX_ERR_PARTIAL_SUCCESS :
						PMIX_ERR_NOT_FOUND,
		      kept->items, count, answers->arg, infos_release, kept);
	free(answers);
}

static void on_jobs(void *arg, const struct envelope *reply)
{
	const struct msg_jobs *jobs = reply->message;
	struct answers *answers = arg;
	struct writer list = { 0 };

	for (uint32_t i = 0; jobs && i < jobs->count; i++)
		builder_add(&list, "%s%s", i ? "," : "", jobs->nspaces[i]);
	if (list.len)
		infos_take_text(&answers->results, PMIX_QUERY_NAMESPACES,
				builder_finish(&list));
	count_one(answers);
}

static void on_processes(void *arg, const struct envelope *reply)
{
	struct table *table = arg;

	processes_add_table(&table->answers->results, PMIX_QUERY_PROC_TABLE,
			    table->job, reply->message, NULL);
	count_one(table->answers);
	job_destroy(table->job);
	free(table);
}

static void on_job(void *arg, const struct envelope *reply)
{
	struct table table = { arg, reply->message ? job_adopt(reply->message) :
						     NULL };

	if (!table.job) {
		count_one(table.answers);
		return;
	}
	rpc_call(table.answers->rpc,
		 &(struct rpc_request){
			 table.job->nspace, NODE_HEAD,
			 REQUEST(CALL_PROCESSES, NULL), .reply = on_processes,
			 .arg = mem_copy(&table, sizeof(table)) });
}

static void ask(struct answers *answers, const char *key, const char *nspace)
{
	bool is_table = !strcmp(key, PMIX_QUERY_PROC_TABLE);

	answers->asked++;
	if (!is_table && strcmp(key, PMIX_QUERY_NAMESPACES) != 0)
		return;
	answers->open++;
	rpc_call(answers->rpc,
		 &(struct rpc_request){
			 is_table ? nspace : NSPACE_HUB, NODE_HEAD,
			 is_table ? CALL_DESCRIBE : CALL_LIST_JOBS,
			 .reply = is_table ? on_job : on_jobs,
			 .arg = answers });
}

pmix_status_t questions_ask(struct rpc *rpc, const char *own,
			    const pmix_query_t *queries, size_t count,
			    pmix_info_cbfunc_t done, void *arg)
{
	struct answers *answers = mem_new(struct answers);

	*answers = (struct answers){ rpc, .done = done, .arg = arg };
	for (const pmix_query_t *query = queries; query < queries + count;
	     query++) {
		const char *nspace =
			info_text(query->qualifiers, query->nqual, PMIX_NSPACE);

		for (char **key = query->keys; key && *key; key++)
			ask(answers, *key, nspace && *nspace ? nspace : own);
	}
	if (answers->open)
		return PMIX_SUCCESS;
	free(answers);
	return PMIX_ERR_NOT_SUPPORTED;
}
