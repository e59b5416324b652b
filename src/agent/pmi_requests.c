/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/pmi_requests.h"

#include <string.h>

#include "node/names.h"

struct request {
	struct pmi_server *server;
	uint64_t ticket;
	struct deadline deadline;
};

const char *pmi_requests_reason(enum status status)
{
	static const char *const reasons[STATUS_COUNT] = {
		[STATUS_OK] = "the value is not text",
		[STATUS_TIMEOUT] = "timed out",
		[STATUS_UNREACHABLE] = "a rank or node has gone",
		[STATUS_NOT_FOUND] = "not found",
		[STATUS_DUPLICATE] = "already published",
		[STATUS_LIMIT] = "past a limit",
		[STATUS_BAD_REQUEST] = "bad request",
		[STATUS_NOT_STARTED] = "the step could not be started",
	};

	return reasons[status];
}

static struct request *request_create(const struct pmi_context *context,
				      uint64_t ticket)
{
	struct request request = { .server = context->server,
				   .ticket = ticket };

	return mem_copy(&request, sizeof(request));
}

static void request_end(struct request *request, enum status status,
			const char *value)
{
	if (status == STATUS_OK)
		pmi_server_answer(request->server, request->ticket, value);
	else
		pmi_server_refuse(request->server, request->ticket,
				  pmi_requests_reason(status));
	free(request);
}

static void on_stored(void *arg, const struct envelope *reply)
{
	request_end(arg, reply->status, NULL);
}

static void on_found(void *arg, const struct envelope *reply)
{
	const struct msg_names *found = reply->message;
	const char *port =
		found && found->count ? name_value_text(found->names) : NULL;

	request_end(arg, found && !port ? STATUS_NOT_FOUND : reply->status,
		    port);
}

static void ask_hub(struct pmi_context *context, uint32_t local,
		    uint64_t ticket, enum call call, struct name *name)
{
	struct name_request names = { .range = RANGE_SESSION,
				      .count = 1,
				      .names = name };
	struct request *request = request_create(context, ticket);

	if (!names_call(context->node, &context->node->ranks[local], call,
			names, 0, call == CALL_LOOKUP ? on_found : on_stored,
			request))
		request_end(request, STATUS_LIMIT, NULL);
}

static void on_publish(void *arg, uint32_t local, uint64_t ticket,
		       const char *service, const char *port)
{
	struct blob *value = name_value_from_text(port);

	ask_hub(arg, local, ticket, CALL_PUBLISH,
		&(struct name){ .key = service,
				.value = value->data,
				.value_len = value->len });
	blob_unref(value);
}

static void on_lookup(void *arg, uint32_t local, uint64_t ticket,
		      const char *service)
{
	ask_hub(arg, local, ticket, CALL_LOOKUP,
		&(struct name){ .key = service });
}

static void on_unpublish(void *arg, uint32_t local, uint64_t ticket,
			 const char *service)
{
	ask_hub(arg, local, ticket, CALL_UNPUBLISH,
		&(struct name){ .key = service });
}

/* If the attribute came in time, the ticket has lapsed: a no-op. */
static void on_attribute_overdue(void *arg)
{
	request_end(arg, STATUS_TIMEOUT, NULL);
}

static void on_attribute_awaited(void *arg, uint32_t local, uint64_t ticket,
				 const char *key)
{
	struct pmi_context *context = arg;
	struct request *request = request_create(context, ticket);

	deadline_start(context->node->deadlines, &request->deadline,
		       SECONDS(node_timeout(context->node, 0)),
		       on_attribute_overdue, request);
}

static const char *info_value(const struct pmi_app *app, const char *key)
{
	for (size_t i = 0; i < app->info_count; i++)
		if (!strcmp(app->info[i].key, key))
			return app->info[i].value;
	return NULL;
}

/* `owned` gets what the caller must free once the plan is sent. */
static void plan_app(struct spawn_app *planned, const struct pmi_app *app,
		     const char *cwd, char *owned[2])
{
	const char *wdir = info_value(app, "wdir"),
		   *path = info_value(app, "path");
	const char *host = info_value(app, "host");

	owned[0] = wdir && *wdir != '/' ? mem_printf("%s/%s", cwd, wdir) :
					  mem_strdup(wdir ? wdir : cwd);
	owned[1] = path ? mem_printf(SPAWN_PATH_VARIABLE "=%s", path) : NULL;
	*planned = (struct spawn_app){
		.size = app->process_count,
		.program = app->command,
		.argv = mem_alloc(app->arg_count + 1, sizeof(*planned->argv)),
		.argc = (uint32_t) app->arg_count + 1,
		.env = mem_alloc(1, sizeof(*planned->env)),
		.env_count = path != NULL,
		.cwd = owned[0],
		.hosts = host ? host : info_value(app, "hosts"),
	};
	planned->env[0] = owned[1];
	planned->argv[0] = app->command;
	for (size_t i = 0; i < app->arg_count; i++)
		planned->argv[i + 1] = app->args[i];
}

static void on_spawned(void *arg, const struct envelope *reply)
{
	const struct msg_text *child = reply->message;

	request_end(arg, reply->status, child ? child->text : NULL);
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *spawn)
{
	struct pmi_context *context = arg;
	struct node *node = context->node;
	char **owned = mem_alloc(2 * spawn->app_count, sizeof(*owned));
	struct spawn_plan plan = {
		.parent = node->job->nspace,
		.parent_rank = node->ranks[local].rank,
		.apps = mem_alloc(spawn->app_count, sizeof(*plan.apps)),
		.app_count = (uint32_t) spawn->app_count,
		.pairs = mem_alloc(spawn->preset_count, sizeof(*plan.pairs)),
		.pair_count = (uint32_t) spawn->preset_count,
	};

	for (size_t i = 0; i < spawn->preset_count; i++)
		plan.pairs[i] = (struct spawn_pair){ spawn->preset[i].key,
						     spawn->preset[i].value };
	for (size_t i = 0; i < spawn->app_count; i++)
		plan_app(&plan.apps[i], &spawn->apps[i], node->step->cwd,
			 owned + 2 * i);
	rpc_call(node->rpc, &(struct rpc_request){
				    .node = NODE_HEAD,
				    REQUEST(CALL_SPAWN, &plan),
				    .reply = on_spawned,
				    .arg = request_create(context, ticket) });
	for (size_t i = 0; i < 2 * spawn->app_count; i++)
		free(owned[i]);
	free(owned);
	record_free(TYPE_OF(spawn_plan), &plan);
}

void pmi_requests_install(struct pmi_ops *ops)
{
	ops->attribute_awaited = on_attribute_awaited;
	ops->publish = on_publish;
	ops->lookup = on_lookup;
	ops->unpublish = on_unpublish;
	ops->spawn = on_spawn;
}

void pmi_requests_preset(struct pmi_server *server,
			 const struct spawn_plan *plan)
{
	for (uint32_t i = 0; i < plan->pair_count; i++)
		pmi_server_set(server, plan->pairs[i].key,
			       plan->pairs[i].value);
}
