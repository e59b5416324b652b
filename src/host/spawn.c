/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spawn: the head starts the new step, and the caller learns its name. */

#include "host/registry.h"
#include "host/server.h"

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

static void plan_environment(struct spawn_app *planned,
			     const struct directives *from)
{
	const pmix_app_t *app = from->app;
	size_t given = count_words(app->env);
	char **env = mem_alloc(given + from->common_count + app->ninfo,
			       sizeof(*env)),
	     **end;

	for (size_t i = 0; i < given; i++)
		env[i] = mem_strdup(app->env[i]);
	end = add_variables(env + given, from->common, from->common_count);
	end = add_variables(end, app->info, app->ninfo);
	planned->env = (const char **) env;
	planned->env_count = (uint32_t) (end - env);
}

static void plan_app(struct spawn_app *planned, const struct directives *from)
{
	const pmix_app_t *app = from->app;
	size_t argc = count_words(app->argv);

	*planned = (struct spawn_app){
		.size = (uint32_t) MAX(app->maxprocs, 0),
		.program = app->cmd || !argc ? app->cmd : app->argv[0],
		.argv = mem_alloc(argc + 1, sizeof(*planned->argv)),
		.argc = (uint32_t) MAX(argc, 1),
		.cwd = working_directory(from),
		.hosts = directive_text(from, PMIX_HOST),
	};
	planned->argv[0] = planned->program;
	for (size_t i = 0; i < argc; i++)
		planned->argv[i] = app->argv[i];
	plan_environment(planned, from);
}

static void free_plan(struct spawn_plan *plan)
{
	for (uint32_t i = 0; i < plan->app_count; i++) {
		for (uint32_t j = 0; j < plan->apps[i].env_count; j++)
			free((char *) plan->apps[i].env[j]);
		free((char *) plan->apps[i].cwd);
	}
	record_free(TYPE_OF(spawn_plan), plan);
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

static void on_spawned(void *arg, const struct envelope *reply)
{
	const struct msg_text *child = reply->message;

	if (child)
		registry_find(child->text, on_job_found, arg);
	else
		on_job_found(arg, reply->status, NULL);
}

static pmix_status_t on_spawn(const pmix_proc_t *proc, const pmix_info_t info[],
			      size_t info_count, const pmix_app_t apps[],
			      size_t app_count, pmix_spawn_cbfunc_t done,
			      void *arg)
{
	struct reply reply = { done, arg };
	struct spawn_plan plan = { .parent = proc->nspace,
				   .parent_rank = proc->rank,
				   .app_count = (uint32_t) app_count };
	bool supported = info_is_supported(info, info_count, known);

	for (size_t i = 0; i < app_count; i++)
		supported &=
			info_is_supported(apps[i].info, apps[i].ninfo, known);
	if (!supported || !server_rank(proc))
		return PMIX_ERR_NOT_SUPPORTED;

	plan.apps = mem_alloc(app_count, sizeof(*plan.apps));
	for (size_t i = 0; i < app_count; i++)
		plan_app(&plan.apps[i],
			 &(struct directives){ &apps[i], info, info_count });
	rpc_call(server.node->rpc,
		 &(struct rpc_request){
			 .node = NODE_HEAD,
			 REQUEST(CALL_SPAWN, &plan),
			 .timeout = info_timeout(info, info_count),
			 .reply = on_spawned,
			 .arg = mem_copy(&reply, sizeof(reply)),
		 });
	free_plan(&plan);
	return PMIX_SUCCESS;
}

void spawn_install(pmix_server_module_t *module)
{
	module->spawn = on_spawn;
}
