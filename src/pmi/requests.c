/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/requests.h"

#include <string.h>

#include "node/names.h"
#include "spawn/request.h"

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
		[STATUS_NOT_SUPPORTED] = "not supported",
		[STATUS_NOT_ALLOWED] = "not allowed",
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

/* MPI has an implementation ignore keys that it does not know. */
static void direct(struct spawn *spawn, const struct pmi_pair *info)
{
	static const struct {
		const char *name;
		enum spawn_key key;
	} keys[] = {
		{ "host", SPAWN_HOST },
		{ "hosts", SPAWN_HOST },
		{ "hostfile", SPAWN_MACHINEFILE },
		{ "machinefile", SPAWN_MACHINEFILE },
		{ "wdir", SPAWN_WDIR },
		{ "path", SPAWN_PATH },
		{ "map_by", SPAWN_MAP_BY },
		{ "rank_by", SPAWN_RANK_BY },
		{ "bind_to", SPAWN_BIND_TO },
		{ "ppr", SPAWN_PATTERN },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (!strcmp(info->key, keys[i].name))
			spawn_direct(spawn, keys[i].key, info->key,
				     info->value);
	if (!strcmp(info->key, "arch") || !strcmp(info->key, "file") ||
	    !strcmp(info->key, "soft"))
		spawn_refuse(spawn, "the key %s is not supported: leave it out",
			     info->key);
}

static void on_spawned(void *arg, const struct envelope *reply)
{
	const struct msg_text *child = reply->message;

	request_end(arg, reply->status, child ? child->text : NULL);
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *asked)
{
	struct pmi_context *context = arg;
	struct spawn *spawn =
		spawn_create(context->node, &context->node->ranks[local]);
	struct spawn_plan *plan = spawn_plan(spawn);

	/* MPICH leaves them the port at which it then waits. */
	plan->must_initialise = asked->preset_count;
	plan->pair_count = (uint32_t) asked->preset_count;
	plan->pairs = mem_alloc(plan->pair_count, sizeof(*plan->pairs));
	for (size_t i = 0; i < asked->preset_count; i++)
		plan->pairs[i] = (struct spawn_pair){ asked->preset[i].key,
						      asked->preset[i].value };
	for (const struct pmi_app *app = asked->apps;
	     app < asked->apps + asked->app_count; app++) {
		spawn_add_app(spawn, app->process_count, app->command, NULL);
		spawn_add_argument(spawn, app->command);
		for (size_t i = 0; i < app->arg_count; i++)
			spawn_add_argument(spawn, app->args[i]);
		for (size_t i = 0; i < app->info_count; i++)
			direct(spawn, &app->info[i]);
	}
	spawn_send(spawn, 0, on_spawned, request_create(context, ticket));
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
