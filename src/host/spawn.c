/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Spawn: PMIx's directives in our terms, and the new job's name for the caller.
 */
#include <stdlib.h>
#include <string.h>

#include "host/registry.h"
#include "host/server.h"
#include "spawn/request.h"
#include "util/text.h"

/* Older headers lack it. */
#define SPAWN_TIMEOUT "pmix.sp.time"

struct reply {
	struct server *server;
	pmix_spawn_cbfunc_t done;
	void *arg;
};

static const struct {
	const char *pmix_key, *name;
	enum spawn_key key;
} text_keys[] = {
	{ PMIX_HOST, "host", SPAWN_HOST },
	{ PMIX_ADD_HOST, "add-host", SPAWN_HOST },
	{ PMIX_HOSTFILE, "hostfile", SPAWN_HOSTFILE },
	{ PMIX_ADD_HOSTFILE, "add-hostfile", SPAWN_HOSTFILE },
	{ PMIX_WDIR, "wdir", SPAWN_WDIR },
	{ PMIX_PREFIX, "ompi_prefix", SPAWN_INSTALLATION },
	{ PMIX_MAPBY, "map_by", SPAWN_MAP_BY },
	{ PMIX_RANKBY, "rank_by", SPAWN_RANK_BY },
	{ PMIX_BINDTO, "bind_to", SPAWN_BIND_TO },
	{ PMIX_PPR, "ppr", SPAWN_PATTERN },
	{ PMIX_PSET_NAME, "PMIX_PSET_NAME", SPAWN_PSET },
};

static const char *const edit_keys[EDIT_COUNT] = {
	PMIX_SET_ENVAR,	    PMIX_ADD_ENVAR,    PMIX_UNSET_ENVAR,
	PMIX_PREPEND_ENVAR, PMIX_APPEND_ENVAR,
};

/* They describe the caller, ask for what happens anyway, or are read elsewhere.
 */
static const char *const harmless_keys[] = {
	PMIX_PERSONALITY,      PMIX_USERID,	  PMIX_GRPID,
	PMIX_SPAWNED,	       PMIX_PARENT_ID,	  PMIX_REQUESTOR_IS_CLIENT,
	PMIX_FWD_STDOUT,       PMIX_FWD_STDERR,	  PMIX_FWD_STDDIAG,
	PMIX_SETUP_APP_ENVARS, "pmix.evar.hvstd", "pmix.wdir.user",
	PMIX_TIMEOUT,	       SPAWN_TIMEOUT,	  PMIX_NON_PMI,
};

static bool take_variable(struct spawn *spawn, const pmix_info_t *info)
{
	const pmix_envar_t *given = &info->value.data.envar;
	enum variable_edit edit = 0;

	while (edit < EDIT_COUNT && !info_is(info, edit_keys[edit]))
		edit++;
	if (edit == EDIT_UNSET && info->value.type == PMIX_STRING)
		spawn_add_variable(spawn,
				   (struct spawn_variable){
					   .edit = edit,
					   .name = info->value.data.string });
	else if (edit < EDIT_COUNT && info->value.type == PMIX_ENVAR)
		spawn_add_variable(spawn,
				   (struct spawn_variable){
					   edit, given->envar, given->value,
					   given->separator ?
						   (uint8_t) given->separator :
						   ':' });
	else
		return false;
	return true;
}

static bool take_text(struct spawn *spawn, const pmix_info_t *info)
{
	const char *text = info_text(info, 1, info->key);

	for (size_t i = 0; text && i < ARRAY_SIZE(text_keys); i++) {
		if (info_is(info, text_keys[i].pmix_key)) {
			spawn_direct(spawn, text_keys[i].key, text_keys[i].name,
				     text);
			return true;
		}
	}
	return false;
}

static bool take_number(struct spawn *spawn, struct spawn_app *app,
			const pmix_info_t *info)
{
	struct spawn_plan *plan = spawn_plan(spawn);
	int64_t number = info_number(info, 1, info->key, 1);

	if (info_is(info, PMIX_NOTIFY_COMPLETION))
		plan->notifies = number;
	else if (info_is(info, PMIX_DISPLAY_MAP))
		plan->shows_map = number;
	else if (info_is(info, PMIX_TAG_OUTPUT) ||
		 info_is(info, PMIX_IOF_TAG_OUTPUT))
		plan->labels_output = number;
	else if (info_is(info, PMIX_NO_OVERSUBSCRIBE))
		app->layout.needs_free_slots = number;
	else if (info_is(info, PMIX_CPUS_PER_PROC) && number > 0 &&
		 number <= UINT16_MAX)
		app->layout.width = (uint32_t) number;
	else /* To turn off what we lack is to ask for nothing. */
		return (info->value.type == PMIX_BOOL && !number) ||
		       (info_is(info, PMIX_STDIN_TGT) &&
			number >= PMIX_RANK_VALID &&
			number != PMIX_RANK_WILDCARD);
	return true;
}

static void take_directive(struct spawn *spawn, struct spawn_app *app,
			   const pmix_info_t *info)
{
	const char *name = PMIx_Get_attribute_name(info->key);

	for (size_t i = 0; i < ARRAY_SIZE(harmless_keys); i++)
		if (info_is(info, harmless_keys[i]))
			return;
	if (take_text(spawn, info) || take_variable(spawn, info) ||
	    take_number(spawn, app, info))
		return;
	/* Others' keys are for other launchers. */
	if (text_starts_with(info->key, "pmix") || info->flags & PMIX_INFO_REQD)
		spawn_refuse(spawn,
			     "the directive %s is not supported: leave it out",
			     name ? name : info->key);
}

static void take_environment(struct spawn *spawn, char *const *env)
{
	for (; env && *env; env++) {
		char *value = mem_strdup(*env), *name;

		name = strsep(&value, "=");
		if (value && *name)
			spawn_add_variable(
				spawn, (struct spawn_variable){
					       .name = name, .value = value });
		/* Open MPI waits at that port, and would hang. */
		if (value && *value && !strcmp(name, "OMPI_PARENT_PORT"))
			spawn_plan(spawn)->must_initialise = true;
		free(name);
	}
}

/* An application's own directives go before those for all. */
static void take_app(struct spawn *spawn, const pmix_app_t *given,
		     const pmix_info_t *common, size_t common_count)
{
	bool has_argv = given->argv && *given->argv;
	const char *program =
		given->cmd || !has_argv ? given->cmd : *given->argv;
	struct spawn_app *app = spawn_add_app(
		spawn, (uint32_t) MAX(given->maxprocs, 0), program, given->cwd);

	if (!has_argv)
		spawn_add_argument(spawn, program);
	for (char **argument = given->argv; has_argv && *argument; argument++)
		spawn_add_argument(spawn, *argument);
	take_environment(spawn, given->env);
	for (size_t i = 0; i < common_count; i++)
		if (common[i].value.type != PMIX_STRING ||
		    !info_find(given->info, given->ninfo, common[i].key))
			take_directive(spawn, app, &common[i]);
	for (size_t i = 0; i < given->ninfo; i++)
		take_directive(spawn, app, &given->info[i]);
}

/* OpenPMIx sends the caller the new job's data with the reply. */
static void on_job_found(void *arg, enum status status, const struct job *job)
{
	struct reply *reply = arg;
	pmix_proc_t child = proc_of(job ? job->nspace : "", PMIX_RANK_WILDCARD);

	reply->done(status_to_pmix(status), child.nspace, reply->arg);
	free(reply);
}

static void on_spawned(void *arg, const struct envelope *reply)
{
	const struct msg_text *child = reply->message;

	if (child)
		registry_find(((struct reply *) arg)->server->registry,
			      child->text, on_job_found, arg);
	else
		on_job_found(arg, reply->status, NULL);
}

static pmix_status_t on_spawn(const pmix_proc_t *proc, const pmix_info_t info[],
			      size_t info_count, const pmix_app_t apps[],
			      size_t app_count, pmix_spawn_cbfunc_t done,
			      void *arg)
{
	struct server *server = server_of_upcalls();
	const struct rank *parent = server_rank(server, proc);
	int64_t timeout = info_number(info, info_count, SPAWN_TIMEOUT,
				      info_timeout(info, info_count));
	struct reply reply = { server, done, arg };
	struct spawn *spawn;

	if (!parent)
		return PMIX_ERR_NOT_SUPPORTED;
	spawn = spawn_create(server->node, parent);
	for (size_t i = 0; i < app_count; i++)
		take_app(spawn, &apps[i], info, info_count);
	if (info_flag(info, info_count, PMIX_NON_PMI))
		spawn_plan(spawn)->must_initialise = false;
	spawn_send(spawn, (uint32_t) MIN(MAX(timeout, 0), INT32_MAX),
		   on_spawned, mem_copy(&reply, sizeof(reply)));
	return PMIX_SUCCESS;
}

void spawn_install(pmix_server_module_t *module)
{
	module->spawn = on_spawn;
}
