/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/protocol/commands.h"

#include <stdio.h>
#include <string.h>

#include "pmi/protocol/barrier.h"
#include "pmi/protocol/mapping.h"
#include "pmi/protocol/spawn.h"

/* What clients are told to keep their keys within, with the NUL. */
#define KEY_SIZE_ADVERTISED 64
/* MPICH 4.0 cuts what it writes at this size, with the NUL. */
#define CLIENT_LINE_SIZE 1024

struct request {
	struct pmi_server *server;
	struct client *client;
	struct caller caller;
	struct fields fields;
};

struct command {
	bool is_pmi2;
	const char *name, *reply_name;
	void (*serve)(struct request *request);
	enum answer_kind kind;
};

/* Fails the caller, and returns NULL, if the field is missing or too long. */
static const char *need(struct request *request, const char *key,
			size_t len_max)
{
	const char *value = fields_get(&request->fields, key);
	const char *command = request->fields.pairs[0].value;

	if (!value)
		caller_fail(&request->caller, "\"%.64s\" has no \"%s\"",
			    command, key);
	else if (strlen(value) > len_max)
		caller_fail(&request->caller,
			    "the \"%s\" of \"%.64s\" is longer than %zu bytes",
			    key, command, len_max);
	else
		return value;
	return NULL;
}

/* So that a whole put fits a client's line. Even, as MPICH halves it. */
static size_t value_size_advertised(const struct pmi_server *server)
{
	return (CLIENT_LINE_SIZE - sizeof("cmd=put kvsname= key= value=\n") -
		strlen(server->job_name) - KEY_SIZE_ADVERTISED) /
	       2 * 2;
}

static void set_number(struct store *store, const char *key, uint32_t number)
{
	char *text = mem_printf("%u", number);

	store_set(store, key, text);
	free(text);
}

static void describe_node(struct pmi_server *server)
{
	char list[PMI_VALUE_MAX];
	size_t len = 0;

	set_number(&server->attributes, "localRanksCount",
		   server->client_count);
	for (uint32_t i = 0; i < server->client_count && len < sizeof(list);
	     i++)
		len += snprintf(list + len, sizeof(list) - len, "%s%u",
				i ? "," : "", server->clients[i].rank);
	if (len && len < sizeof(list))
		store_set(&server->attributes, "localRanks", list);
}

static void describe_job(struct pmi_server *server)
{
	uint32_t *nodes = mem_alloc(server->size, sizeof(*nodes));
	char *mapping;

	for (uint32_t rank = 0; rank < server->size; rank++)
		nodes[rank] = server->ops.node_of(server->arg, rank);
	mapping = mapping_format(nodes, server->size,
				 value_size_advertised(server) - 1);
	if (mapping)
		store_set(&server->values, "PMI_process_mapping", mapping);
	set_number(&server->values, "universeSize", server->universe_size);
	store_set(&server->values, "hasNameServ", "TRUE");
	free(mapping);
	free(nodes);
}

static void initialise(struct request *request, struct reply *reply)
{
	struct pmi_server *server = request->server;

	if (!server->described) {
		server->described = true;
		describe_job(server);
		describe_node(server);
	}
	request->client->initialised = true;
	caller_send(&request->caller, reply);
}

static void send_setting(struct request *request, const char *key,
			 uint32_t number)
{
	struct reply reply = reply_begin(false, "set");

	reply_add_number(&reply, key, number);
	caller_send(&request->caller, &reply);
}

/* Clients read these lines by their order. */
static void serve_handshake(struct request *request)
{
	caller_answer(&request->caller, NULL);
	send_setting(request, "size", request->server->size);
	send_setting(request, "rank", request->client->rank);
	send_setting(request, "debug", 0);
}

/* Told of PMI-1.1, MPICH 5 does without the barriers on groups of PMI-1.2. */
static void serve_init(struct request *request)
{
	const char *version = need(request, "pmi_version", PMI_KEY_MAX);
	struct reply reply;

	if (!version)
		return;
	if (strcmp(version, "1") != 0 && strcmp(version, "2") != 0) {
		caller_fail(&request->caller,
			    "it asks for PMI version %s; we speak 1 and 2",
			    version);
		return;
	}
	reply = caller_begin(&request->caller, NULL);
	reply_add(&reply, "pmi_version", version);
	reply_add(&reply, "pmi_subversion", *version == '1' ? "1" : "0");
	initialise(request, &reply);
}

static void serve_fullinit(struct request *request)
{
	struct reply reply = caller_begin(&request->caller, NULL);

	reply_add(&reply, "pmi-version", "2");
	reply_add(&reply, "pmi-subversion", "0");
	reply_add_number(&reply, "rank", request->client->rank);
	reply_add_number(&reply, "size", request->server->size);
	reply_add_number(&reply, "appnum", request->client->app_number);
	if (request->server->parent_name)
		reply_add(&reply, "spawner-jobid",
			  request->server->parent_name);
	reply_add(&reply, "debugged", "FALSE");
	reply_add(&reply, "pmiverbose", "FALSE");
	initialise(request, &reply);
}

static void serve_finalize(struct request *request)
{
	request->client->initialised = false;
	caller_answer(&request->caller, NULL);
	request->server->ops.finalised(request->server->arg,
				       request->client->local);
}

/* Over PMI-2, MPICH gives the code only in its text. */
static const char *code_in_text(const char *text)
{
	const char *call = strstr(text, "called MPI_Abort(");
	const char *comma = call ? strchr(call, ',') : NULL;

	return comma ? comma + 1 : NULL;
}

/* It has no answer. More lines of its text may follow, and are ignored. */
static void serve_abort(struct request *request)
{
	const char *text = fields_get(&request->fields, "message");
	const char *digits = NULL;
	int code;

	if (!text)
		text = fields_get(&request->fields, "msg");
	if (text && request->caller.is_pmi2)
		digits = code_in_text(text);
	if (!digits)
		digits = fields_get(&request->fields, "exitcode");
	code = digits ? (int) strtol(digits, NULL, 10) : 0;

	pmi_client_close(request->client);
	request->server->ops.aborted(request->server->arg,
				     request->client->local,
				     digits ? &code : NULL, text ? text : "");
}

static void serve_maxes(struct request *request)
{
	struct reply reply = caller_begin(&request->caller, NULL);

	reply_add_number(&reply, "kvsname_max", PMI_JOB_NAME_MAX + 1);
	reply_add_number(&reply, "keylen_max", KEY_SIZE_ADVERTISED);
	reply_add_number(&reply, "vallen_max",
			 (long long) value_size_advertised(request->server));
	caller_send(&request->caller, &reply);
}

static void answer_number(struct request *request, const char *key,
			  uint32_t number)
{
	struct reply reply = caller_begin(&request->caller, NULL);

	reply_add_number(&reply, key, number);
	caller_send(&request->caller, &reply);
}

static void serve_app_number(struct request *request)
{
	answer_number(request, "appnum", request->client->app_number);
}

static void serve_universe(struct request *request)
{
	answer_number(request, "size", request->server->universe_size);
}

static const char *job_field(const struct request *request)
{
	return request->caller.is_pmi2 ? "jobid" : "kvsname";
}

static void serve_job_name(struct request *request)
{
	struct reply reply = caller_begin(&request->caller, NULL);

	reply_add(&reply, job_field(request), request->server->job_name);
	caller_send(&request->caller, &reply);
}

/* Refuses a request for another job's keys. */
static bool is_for_this_job(struct request *request)
{
	const char *job = fields_get(&request->fields, job_field(request));

	if (!job || !*job || !strcmp(job, request->server->job_name))
		return true;
	caller_refuse(&request->caller, "that is another job");
	return false;
}

static void serve_put(struct request *request)
{
	const char *key = need(request, "key", PMI_KEY_MAX);
	const char *value = key ? need(request, "value", PMI_VALUE_MAX) : NULL;

	if (value && is_for_this_job(request) &&
	    barrier_put(&request->caller, key, value))
		caller_answer(&request->caller, NULL);
}

static void serve_get(struct request *request)
{
	const char *key = need(request, "key", PMI_KEY_MAX);

	if (key && is_for_this_job(request))
		caller_answer(&request->caller,
			      store_get(&request->server->values, key));
}

static void serve_barrier(struct request *request)
{
	if (fields_get(&request->fields, "group"))
		caller_fail(&request->caller,
			    "barriers on groups are not part of PMI-1.1");
	else
		barrier_enter(&request->caller);
}

static void serve_ring(struct request *request)
{
	const char *left = need(request, "ring-left", PMI_VALUE_MAX);
	const char *right =
		left ? need(request, "ring-right", PMI_VALUE_MAX) : NULL;

	if (right)
		barrier_enter_ring(&request->caller, left, right);
}

static void serve_put_attribute(struct request *request)
{
	const char *key = need(request, "key", PMI_KEY_MAX);
	const char *value = key ? need(request, "value", PMI_VALUE_MAX) : NULL;

	if (!value)
		return;
	if (!store_set(&request->server->attributes, key, value)) {
		caller_fail(&request->caller,
			    "this node's attributes are full at %zu bytes",
			    request->server->attributes.bytes_max);
		return;
	}
	caller_answer(&request->caller, NULL);
	tickets_answer_attribute(request->server, key, value);
}

static void serve_get_attribute(struct request *request)
{
	struct pmi_server *server = request->server;
	const char *key = need(request, "key", PMI_KEY_MAX);
	const char *wait = fields_get(&request->fields, "wait");
	const char *value;
	uint64_t ticket;

	if (!key)
		return;
	value = store_get(&server->attributes, key);
	if (value || !wait || strcasecmp(wait, "TRUE") != 0) {
		caller_answer(&request->caller, value);
		return;
	}
	ticket = caller_defer(&request->caller, key);
	if (ticket)
		server->ops.attribute_awaited(
			server->arg, request->client->local, ticket, key);
}

static const char *need_service(struct request *request)
{
	return need(request, request->caller.is_pmi2 ? "name" : "service",
		    PMI_KEY_MAX);
}

static void serve_publish(struct request *request)
{
	const char *service = need_service(request);
	const char *port =
		service ? need(request, "port", PMI_VALUE_MAX) : NULL;
	uint64_t ticket = port ? caller_defer(&request->caller, NULL) : 0;

	if (ticket)
		request->server->ops.publish(request->server->arg,
					     request->client->local, ticket,
					     service, port);
}

static void ask_about_service(struct request *request,
			      void (*ask)(void *arg, uint32_t local,
					  uint64_t ticket, const char *service))
{
	const char *service = need_service(request);
	uint64_t ticket = service ? caller_defer(&request->caller, NULL) : 0;

	if (ticket)
		ask(request->server->arg, request->client->local, ticket,
		    service);
}

static void serve_lookup(struct request *request)
{
	ask_about_service(request, request->server->ops.lookup);
}

static void serve_unpublish(struct request *request)
{
	ask_about_service(request, request->server->ops.unpublish);
}

static void serve_spawn(struct request *request)
{
	struct pmi_spawn spawn;
	const char *why =
		spawn_parse(&spawn, &request->fields, request->caller.is_pmi2);
	uint64_t ticket = why ? 0 : caller_defer(&request->caller, NULL);

	if (why)
		caller_fail(&request->caller, "%s", why);
	if (ticket)
		request->server->ops.spawn(request->server->arg,
					   request->client->local, ticket,
					   &spawn);
	spawn_clear(&spawn);
}

/* MPICH connects jobs through ports, and never sends these. */
static void serve_unsupported(struct request *request)
{
	caller_refuse(&request->caller, "not supported");
}

#define PMI1(name, reply, serve, kind)          \
	{                                       \
		false, name, reply, serve, kind \
	}
#define PMI2(name, serve, kind)                           \
	{                                                 \
		true, name, name "-response", serve, kind \
	}

/* clang-format off */
static const struct command commands[] = {
	PMI1("get", "get_result", serve_get, ANSWER_VALUE),
	PMI1("put", "put_result", serve_put, ANSWER_PLAIN),
	PMI1("barrier_in", "barrier_out", serve_barrier, ANSWER_PLAIN),
	PMI1("initack", "initack", serve_handshake, ANSWER_PLAIN),
	PMI1("init", "response_to_init", serve_init, ANSWER_PLAIN),
	PMI1("finalize", "finalize_ack", serve_finalize, ANSWER_PLAIN),
	PMI1("abort", "error", serve_abort, ANSWER_PLAIN),
	PMI1("get_maxes", "maxes", serve_maxes, ANSWER_PLAIN),
	PMI1("get_appnum", "appnum", serve_app_number, ANSWER_PLAIN),
	PMI1("get_universe_size", "universe_size", serve_universe, ANSWER_PLAIN),
	PMI1("get_my_kvsname", "my_kvsname", serve_job_name, ANSWER_PLAIN),
	PMI1("publish_name", "publish_result", serve_publish, ANSWER_PLAIN),
	PMI1("lookup_name", "lookup_result", serve_lookup, ANSWER_PORT),
	PMI1("unpublish_name", "unpublish_result", serve_unpublish, ANSWER_PLAIN),
	PMI1("spawn", "spawn_result", serve_spawn, ANSWER_JOB),

	PMI2("kvs-get", serve_get, ANSWER_VALUE),
	PMI2("kvs-put", serve_put, ANSWER_PLAIN),
	PMI2("kvs-fence", serve_barrier, ANSWER_PLAIN),
	PMI2("fullinit", serve_fullinit, ANSWER_PLAIN),
	PMI2("finalize", serve_finalize, ANSWER_PLAIN),
	PMI2("abort", serve_abort, ANSWER_PLAIN),
	PMI2("job-getid", serve_job_name, ANSWER_PLAIN),
	PMI2("info-getjobattr", serve_get, ANSWER_VALUE),
	PMI2("info-getnodeattr", serve_get_attribute, ANSWER_VALUE),
	PMI2("info-putnodeattr", serve_put_attribute, ANSWER_PLAIN),
	PMI2("name-publish", serve_publish, ANSWER_PLAIN),
	PMI2("name-lookup", serve_lookup, ANSWER_PORT),
	PMI2("name-unpublish", serve_unpublish, ANSWER_PLAIN),
	PMI2("spawn", serve_spawn, ANSWER_JOB),
	PMI2("ring", serve_ring, ANSWER_RING),
	PMI2("job-connect", serve_unsupported, ANSWER_PLAIN),
	PMI2("job-disconnect", serve_unsupported, ANSWER_PLAIN),
};
/* clang-format on */

static const struct command *command_find(bool is_pmi2, const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (commands[i].is_pmi2 == is_pmi2 &&
		    !strcmp(commands[i].name, name))
			return &commands[i];
	return NULL;
}

static bool needs_init(const struct command *command)
{
	return command->serve != serve_handshake &&
	       command->serve != serve_init &&
	       command->serve != serve_fullinit &&
	       command->serve != serve_abort;
}

static void dispatch(struct request *request)
{
	struct caller *caller = &request->caller;
	const char *name = request->fields.pairs[0].value;
	const struct command *command = command_find(caller->is_pmi2, name);

	if (caller->is_pmi2 && fields_get(&request->fields, "thrid")) {
		const char *id = need(request, "thrid", THREAD_ID_MAX);

		if (!id)
			return;
		snprintf(caller->thread_id, sizeof(caller->thread_id), "%s",
			 id);
	}
	if (!command) {
		caller_fail(caller, "\"%.64s\" is no command of PMI-%d", name,
			    caller->is_pmi2 ? 2 : 1);
		return;
	}
	caller->reply_name = command->reply_name;
	caller->kind = command->kind;
	if (needs_init(command) && !request->client->initialised)
		caller_fail(caller, "\"%s\" came before \"init\"", name);
	else
		command->serve(request);
}

struct caller commands_stranger(struct client *client, enum pmi_form form)
{
	return (struct caller){
		.client = client,
		.is_pmi2 = form == PMI_FORM_COUNTED,
		.reply_name = "error",
	};
}

void commands_serve(struct client *client, enum pmi_form form, char *text)
{
	struct request request = {
		.server = client->server,
		.client = client,
		.caller = commands_stranger(client, form),
	};
	const char *why = fields_parse(&request.fields, form, text);

	if (why)
		caller_fail(&request.caller, "%s", why);
	else
		dispatch(&request);
	free(request.fields.pairs);
}
