/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The server's life, and the way from a rank's bytes to its commands. */
#include "pmi/protocol/pmi_server.h"

#include <string.h>

#include "pmi/protocol/barrier.h"
#include "pmi/protocol/commands.h"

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
	};
	server->attributes.bytes_max =
		MIN(server->values.bytes_max, PMI_NODE_BYTES_MAX);
	server->barrier = barrier_create(server);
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
	free(server->job_name);
}

void pmi_server_destroy(struct pmi_server *server)
{
	if (!server)
		return;
	forget_job(server);
	barrier_destroy(server->barrier);
	free(server->clients);
	free(server->parent_name);
	free(server);
}

void pmi_server_restart(struct pmi_server *server, const char *job_name)
{
	forget_job(server);
	server->job_name = name_copy(job_name);
	server->described = false;
	barrier_reset(server->barrier);
	for (uint32_t i = 0; i < server->client_count; i++) {
		server->clients[i].initialised = false;
		server->clients[i].closed =
			barrier_is_excused(server->barrier, i);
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
	pmi_client_close(&server->clients[local]);
}

void pmi_server_excuse(struct pmi_server *server, uint32_t local)
{
	pmi_server_close(server, local);
	barrier_excuse(server->barrier, local);
}

int pmi_server_fence_done(struct pmi_server *server, const struct blob *all)
{
	return barrier_fence_done(server->barrier, all);
}

void pmi_server_fence_failed(struct pmi_server *server, const char *why)
{
	barrier_fence_failed(server->barrier, why);
}

bool pmi_server_in_barrier(const struct pmi_server *server, uint32_t local)
{
	return barrier_has(server->barrier, local);
}

bool pmi_server_answer(struct pmi_server *server, uint64_t ticket,
		       const char *value)
{
	return tickets_answer(server, ticket, value);
}

bool pmi_server_refuse(struct pmi_server *server, uint64_t ticket,
		       const char *why)
{
	return tickets_refuse(server, ticket, why);
}
