/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/daemons.h"

#include <string.h>

#include "host/infos.h"
#include "util/builder.h"

#define PER_NODE_MAX 1024

struct order {
	struct rpc *rpc;
	const char *own;
	/* OpenPMIx keeps it until we have called back. */
	const pmix_app_t *app;
	uint32_t per_node;
	pmix_spawn_cbfunc_t done;
	void *arg;
};

static void on_registered(pmix_status_t status, void *arg)
{
}

static void on_spawned(void *arg, const struct envelope *reply)
{
	const struct msg_text *child = reply->message;
	pmix_proc_t daemons =
		proc_of(child ? child->text : "", PMIX_RANK_WILDCARD);
	struct order *order = arg;

	/* OpenPMIx looks for its data, to send that with the reply. */
	if (child)
		PMIx_server_register_nspace(daemons.nspace, 0, NULL, 0,
					    on_registered, NULL);
	order->done(status_to_pmix(reply->status), daemons.nspace, order->arg);
	free(order);
}

static uint32_t count_words(char *const *words)
{
	uint32_t count = 0;

	while (words && words[count])
		count++;
	return count;
}

static void send_plan(struct order *order, const struct job *job)
{
	const pmix_app_t *given = order->app;
	uint32_t env_count = count_words(given->env);
	struct spawn_variable *env = mem_alloc(env_count, sizeof(*env));
	struct spawn_app app = {
		.size = job->node_count * order->per_node,
		.program = given->cmd ? given->cmd : given->argv[0],
		.argv = (const char **) given->argv,
		.argc = count_words(given->argv),
		.env = env,
		.env_count = env_count,
		.cwd = given->cwd ? given->cwd : job->apps[0].cwd,
		.layout = { .per_node = order->per_node,
			    .binding = LEVEL_NONE },
	};
	struct writer hosts = { 0 };
	char *list;

	for (uint32_t node = 0; node < job->node_count; node++)
		builder_add(&hosts, "%s,", job->node_names[node]);
	app.hosts = list = builder_finish(&hosts);
	for (uint32_t i = 0; i < env_count; i++) {
		size_t len = strcspn(given->env[i], "=");

		env[i].name = mem_check(strndup(given->env[i], len));
		env[i].value = given->env[i] + len + !!given->env[i][len];
	}
	rpc_call(order->rpc,
		 &(struct rpc_request){
			 .node = NODE_HEAD,
			 REQUEST(CALL_SPAWN_DAEMONS,
				 &(struct spawn_plan){ .parent = order->own,
						       .apps = &app,
						       .app_count = 1 }),
			 .reply = on_spawned,
			 .arg = order });
	for (uint32_t i = 0; i < env_count; i++)
		free((char *) env[i].name);
	free(env);
	free(list);
}

static void on_target(void *arg, const struct envelope *reply)
{
	struct job *job = reply->message ? job_adopt(reply->message) : NULL;

	if (job)
		send_plan(arg, job);
	else
		on_spawned(arg,
			   &(struct envelope){ .status = STATUS_NOT_FOUND });
	job_destroy(job);
}

/* A directive may stand with the job, or with its application. */
static const pmix_value_t *find(const pmix_info_t *info, size_t count,
				const pmix_app_t *app, const char *key)
{
	const pmix_value_t *value = info_find(app->info, app->ninfo, key);

	return value ? value : info_find(info, count, key);
}

pmix_status_t daemons_spawn(struct rpc *rpc, const char *own,
			    const pmix_info_t *info, size_t count,
			    const pmix_app_t *app, pmix_spawn_cbfunc_t done,
			    void *arg)
{
	const pmix_value_t *target = find(info, count, app, PMIX_DEBUG_TARGET);
	int64_t per_node = info_number(
		app->info, app->ninfo, PMIX_DEBUG_DAEMONS_PER_NODE,
		info_number(info, count, PMIX_DEBUG_DAEMONS_PER_NODE, 1));
	struct order order = { rpc, own, app, (uint32_t) per_node, done, arg };

	if ((!target && !find(info, count, app, PMIX_DEBUGGER_DAEMONS)) ||
	    find(info, count, app, PMIX_DEBUG_DAEMONS_PER_PROC))
		return PMIX_ERR_NOT_SUPPORTED;
	if (!count_words(app->argv) || per_node < 1 || per_node > PER_NODE_MAX)
		return PMIX_ERR_BAD_PARAM;
	if (target && target->type == PMIX_PROC && target->data.proc)
		own = target->data.proc->nspace;
	else if (target && target->type == PMIX_STRING && target->data.string)
		own = target->data.string;
	rpc_call(rpc, &(struct rpc_request){
			      own, NODE_HEAD, REQUEST(CALL_DESCRIBE, NULL),
			      .reply = on_target,
			      .arg = mem_copy(&order, sizeof(order)) });
	return PMIX_SUCCESS;
}
