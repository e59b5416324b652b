/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's life, and the way from a rank's bytes to its commands. */
#include "pmi/pmi_server.h"

#include <string.h>

#include "pmi/state.h"

static char *name_copy(const char *name)
{
	return name ? mem_check(strndup(name, PMI_JOB_NAME_MAX)) : NULL;
}

struct pmi_server *pmi_server_create(const struct pmi_config *config,
				     const struct pmi_ops *ops, void *arg)
{
	struct pmi_server *server = mem_new(struct pmi_server);

	*server = (struct pmi_server){
		.ops = *ops,
		.arg = arg,
		.job_name = name_copy(config->job_name),
		.parent_name = name_copy(config->parent_name),
		.size = config->size,
		.universe_size = config->universe_size,
		.clients =
			mem_alloc(config->local_count, sizeof(struct client)),
		.client_count = config->local_count,
		.values.bytes_max =
			config->store_max ? config->store_max : PMI_STORE_MAX,
		.barrier_missing = config->local_count,
	};
	server->attributes.bytes_max =
		MIN(server->values.bytes_max, PMI_NODE_BYTES_MAX);
	TAILQ_INIT(&server->tickets);
	for (uint32_t i = 0; i < config->local_count; i++)
		server->clients[i] = (struct client){
			.server = server,
			.local = i,
			.rank = config->ranks[i],
			.app_number = config->app_numbers ?
					      config->app_numbers[i] :
					      0,
		};
	return server;
}

static void forget_job(struct pmi_server *server)
{
	for (uint32_t i = 0; i < server->client_count; i++)
		pmi_server_close(server, i);
	store_clear(&server->values);
	store_clear(&server->attributes);
	free(server->fresh.data);
	free(server->job_name);
}

void pmi_server_destroy(struct pmi_server *server)
{
	if (!server)
		return;
	forget_job(server);
	free(server->clients);
	free(server->parent_name);
	free(server);
}

void pmi_server_restart(struct pmi_server *server, const char *job_name)
{
	forget_job(server);
	server->job_name = name_copy(job_name);
	server->fresh = (struct writer){ 0 };
	server->described = server->fencing = false;
	server->barrier_entered = server->barrier_missing = 0;
	for (uint32_t i = 0; i < server->client_count; i++) {
		struct client *client = &server->clients[i];

		client->initialised = client->in_barrier = false;
		client->closed = client->excused;
		server->barrier_missing += !client->excused;
	}
}

bool pmi_server_set(struct pmi_server *server, const char *key,
		    const char *value)
{
	return strlen(key) <= PMI_KEY_MAX && strlen(value) <= PMI_VALUE_MAX &&
	       store_set(&server->values, key, value);
}

void pmi_server_receive(struct pmi_server *server, uint32_t local,
			const void *bytes, size_t len)
{
	struct client *client = &server->clients[local];
	struct reader in = reader_of(bytes, len);

	while (in.left && !client->closed) {
		const char *why;
		char *text = framer_feed(&client->framer, &in, &why);

		if (why) {
			struct caller caller =
				commands_stranger(client, client->framer.form);

			caller_fail(&caller, "%s", why);
		}
		if (text)
			commands_serve(client, client->framer.form, text);
		free(text);
	}
}

void pmi_server_close(struct pmi_server *server, uint32_t local)
{
	struct client *client = &server->clients[local];

	client->closed = true;
	framer_clear(&client->framer);
	tickets_drop(client);
}
