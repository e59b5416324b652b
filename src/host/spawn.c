/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spawn: the head starts the new step, and the caller learns its name. */
#include <string.h>

#include "common/spawn_plan.h"
#include "host/registry.h"
#include "host/server.h"
#include "node/rpc.h"

struct reply {
	pmix_spawn_cbfunc_t done;
	void *arg;
};

/* An application's own directives, which go before those for all. */
struct directives {
	const pmix_app_t *app;
	const pmix_info_t *common;
	size_t common_count;
};

static const char *const known[] = {
	PMIX_HOST,
	PMIX_WDIR,
	PMIX_SET_ENVAR,
	PMIX_TIMEOUT,
	PMIX_PERSONALITY,
	PMIX_USERID,
	PMIX_GRPID,
	PMIX_SPAWNED,
	PMIX_PARENT_ID,
	PMIX_REQUESTOR_IS_CLIENT,
	NULL,
};

static const char *directive_text(const struct directives *from,
				  const char *key)
{
	const char *text = info_text(from->app->info, from->app->ninfo, key);

	return text ? text : info_text(from->common, from->common_count, key);
}

/* A relative PMIX_WDIR starts from the caller's directory. */
static char *working_directory(const struct directives *from)
{
	const char *wanted = directive_text(from, PMIX_WDIR);
	const char *cwd = from->app->cwd;

	if (!wanted)
		wanted = cwd;
	if (!cwd || *cwd != '/')
		cwd = server.node->step->cwd;
	if (!wanted || !*wanted)
		return mem_strdup(cwd);
	return *wanted == '/' ? mem_strdup(wanted) :
				mem_printf("%s/%s", cwd, wanted);
}

static size_t count_words(char *const *words)
{
	size_t count = 0;

	while (words && words[count])
		count++;
	return count;
}

static char **add_variables(char **next, const pmix_info_t *info, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		const pmix_envar_t *variable = &info[i].value.data.envar;

		if (info_is(&info[i], PMIX_SET_ENVAR) &&
		    info[i].value.type == PMIX_ENVAR && variable->envar)
			*next++ = mem_printf("%s=%s", variable->envar,
					     variable->value ? variable->value :
							       "");
	}
	return next;
}

static const char **environment(const struct directives *from)
{
	const pmix_app_t *app = from->app;
	size_t given = count_words(app->env);
	char **env = mem_alloc(given + from->common_count + app->ninfo + 1,
			       sizeof(*env));

	for (size_t i = 0; i < given; i++)
		env[i] = mem_strdup(app->env[i]);
	add_variables(
		add_variables(env + given, from->common, from->common_count),
		app->info, app->ninfo);
	return (const char **) env;
}

static void plan_app(struct spawn_app *planned, const struct directives *from)
{
	const pmix_app_t *app = from->app;
	size_t argc = count_words(app->argv);

	*planned = (struct spawn_app){
		.size = (uint32_t) MAX(app->maxprocs, 0),
		.program = app->cmd || !argc ? app->cmd : app->argv[0],
		.argv = mem_alloc(argc + 2, sizeof(*planned->argv)),
		.env = environment(from),
		.cwd = working_directory(from),
		.hosts = directive_text(from, PMIX_HOST),
	};
	planned->argv[0] = planned->program;
	for (size_t i = 0; i < argc; i++)
		planned->argv[i] = app->argv[i];
}

static struct blob *encode_plan(const pmix_proc_t *parent,
				const pmix_info_t *info, size_t info_count,
				const pmix_app_t *apps, size_t app_count)
{
	struct spawn_plan *plan = mem_new(struct spawn_plan);
	struct blob *encoded;

	plan->parent = parent->nspace;
	plan->parent_rank = parent->rank;
	plan->app_count = (uint32_t) app_count;
	plan->apps = mem_alloc(app_count, sizeof(*plan->apps));
	for (size_t i = 0; i < app_count; i++)
		plan_app(&plan->apps[i],
			 &(struct directives){ &apps[i], info, info_count });
	encoded = spawn_plan_encode(plan);

	for (size_t i = 0; i < app_count; i++) {
		for (const char **variable = plan->apps[i].env; *variable;
		     variable++)
			free((char *) *variable);
		free((char *) plan->apps[i].cwd);
	}
	spawn_plan_destroy(plan);
	return encoded;
}

/* OpenPMIx sends the caller the new job's data with the reply. */
static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct reply *reply = arg;
	pmix_proc_t child = proc_of(job ? job->nspace : "", PMIX_RANK_WILDCARD);

	if (job)
		registry_introduce(job);
	reply->done(status_to_pmix(status), child.nspace, reply->arg);
	free(reply);
}

static void on_spawned(void *arg, enum status status, struct blob *body)
{
	struct reader in = blob_reader(body);

	if (status == STATUS_OK)
		registry_find(get_text(&in), on_job_found, arg);
	else
		on_job_found(arg, status, NULL);
}

static pmix_status_t on_spawn(const pmix_proc_t *proc, const pmix_info_t info[],
			      size_t info_count, const pmix_app_t apps[],
			      size_t app_count, pmix_spawn_cbfunc_t done,
			      void *arg)
{
	struct reply reply = { done, arg };
	bool supported = info_is_supported(info, info_count, known);

	for (size_t i = 0; i < app_count; i++)
		supported &=
			info_is_supported(apps[i].info, apps[i].ninfo, known);
	if (!supported || !server_rank(proc))
		return PMIX_ERR_NOT_SUPPORTED;

	rpc_call(server.node->rpc,
		 &(struct rpc_request){
			 .to = address_of(server.node->job->nspace, NODE_HEAD),
			 .call = CALL_SPAWN,
			 .body = encode_plan(proc, info, info_count, apps,
					     app_count),
			 .timeout = info_timeout(info, info_count),
			 .reply = on_spawned,
			 .arg = mem_copy(&reply, sizeof(reply)),
		 });
	return PMIX_SUCCESS;
}

void spawn_install(pmix_server_module_t *module)
{
	module->spawn = on_spawn;
}
