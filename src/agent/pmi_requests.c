/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "agent/pmi_requests.h"

#include <string.h>

#include "node/deadline.h"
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

static void on_stored(void *arg, enum status status, struct blob *body)
{
	request_end(arg, status, NULL);
}

static void on_found(void *arg, enum status status, struct blob *body)
{
	struct reader in = blob_reader(body);
	uint32_t count;
	struct name *names = get_names(&in, &count);
	const char *port = count ? name_value_text(names) : NULL;

	request_end(arg,
		    status == STATUS_OK && !port ? STATUS_NOT_FOUND : status,
		    port);
	free(names);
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

/* If the attribute came in time, the ticket has lapsed and this does nothing.
 */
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

/* `owned` gets what the caller must free once the plan is encoded. */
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
		.argv = mem_alloc(app->arg_count + 2, sizeof(*planned->argv)),
		.env = mem_alloc(2, sizeof(*planned->env)),
		.cwd = owned[0],
		.hosts = host ? host : info_value(app, "hosts"),
	};
	planned->env[0] = owned[1];
	planned->argv[0] = app->command;
	for (size_t i = 0; i < app->arg_count; i++)
		planned->argv[i + 1] = app->args[i];
}

static struct blob *encode_plan(const struct node *node, uint32_t local,
				const struct pmi_spawn *spawn)
{
	struct spawn_plan *plan = mem_new(struct spawn_plan);
	char **owned = mem_alloc(2 * spawn->app_count, sizeof(*owned));
	struct writer pairs = { 0 };
	struct blob *encoded;

	for (size_t i = 0; i < spawn->preset_count; i++) {
		put_text(&pairs, spawn->preset[i].key);
		put_text(&pairs, spawn->preset[i].value);
	}
	*plan = (struct spawn_plan){
		.parent = node->job->nspace,
		.parent_rank = node->ranks[local].rank,
		.app_count = (uint32_t) spawn->app_count,
		.apps = mem_alloc(spawn->app_count, sizeof(*plan->apps)),
		.pairs = pairs.data,
		.pairs_len = pairs.len,
	};
	for (size_t i = 0; i < spawn->app_count; i++)
		plan_app(&plan->apps[i], &spawn->apps[i], node->step->cwd,
			 owned + 2 * i);
	encoded = spawn_plan_encode(plan);

	for (size_t i = 0; i < 2 * spawn->app_count; i++)
		free(owned[i]);
	free(owned);
	free(pairs.data);
	spawn_plan_destroy(plan);
	return encoded;
}

static void on_spawned(void *arg, enum status status, struct blob *body)
{
	struct reader in = blob_reader(body);

	request_end(arg, status, get_text(&in));
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *spawn)
{
	struct pmi_context *context = arg;
	struct node *node = context->node;

	rpc_call(node->rpc,
		 &(struct rpc_request){
			 .to = address_of(node->job->nspace, NODE_HEAD),
			 .call = CALL_SPAWN,
			 .body = encode_plan(node, local, spawn),
			 .reply = on_spawned,
			 .arg = request_create(context, ticket),
		 });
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
	struct reader in = reader_of(plan->pairs, plan->pairs_len);

	while (in.left && !in.failed) {
		const char *key = get_text(&in);

		pmi_server_set(server, key, get_text(&in));
	}
}
