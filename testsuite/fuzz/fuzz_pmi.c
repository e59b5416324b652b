/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The PMI server, with two ranks. The byte 1 in the input switches between
 * them, and 2 gives PMI-2's length to what follows, up to the next of either.
 * Whatever comes, each write must be exactly one message.
 */
#include <stdio.h>
#include <string.h>

#include "fuzz.h"
#include "pmi/protocol/framer.h"
#include "pmi/protocol/pmi_server.h"

#define SWITCH_RANK 1
#define ADD_LENGTH 2

static struct pmi_server *server;

static void on_write(void *arg, uint32_t local, const void *bytes, size_t len)
{
	struct reader in = reader_of(bytes, len);
	struct framer framer = { 0 };
	const char *why;
	char *text = framer_feed(&framer, &in, &why);

	if (!text || in.left)
		abort();
	free(text);
}

static uint32_t on_node_of(void *arg, uint32_t rank)
{
	return 0;
}

static void on_rank(void *arg, uint32_t local)
{
	if (local > 1)
		abort();
}

static void on_aborted(void *arg, uint32_t local, const int *code,
		       const char *text)
{
	pmi_server_excuse(server, local);
}

static void on_failed(void *arg, uint32_t local, const char *why)
{
	if (!*why)
		abort();
	pmi_server_fence_failed(server, why);
}

static bool barrier_is_open(void)
{
	return pmi_server_in_barrier(server, 0) ||
	       pmi_server_in_barrier(server, 1);
}

static void on_barrier_opened(void *arg)
{
	if (!barrier_is_open())
		abort();
}

/* Its own pairs are sound, and are in its store already. */
static void on_fence(void *arg, struct blob *pairs)
{
	if (pmi_server_fence_done(server, pairs) || barrier_is_open())
		abort();
}

static void on_awaited(void *arg, uint32_t local, uint64_t ticket,
		       const char *key)
{
	if (strlen(key) % 2)
		pmi_server_refuse(server, ticket, key);
}

static void on_service(void *arg, uint32_t local, uint64_t ticket,
		       const char *service)
{
	if (!pmi_server_answer(server, ticket, *service ? service : NULL))
		abort();
}

static void on_publish(void *arg, uint32_t local, uint64_t ticket,
		       const char *service, const char *port)
{
	pmi_server_refuse(server, ticket, port);
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *spawn)
{
	const struct pmi_app *app = &spawn->apps[spawn->app_count - 1];

	for (size_t i = 0; i < app->info_count; i++)
		pmi_server_set(server, app->info[i].key, app->info[i].value);
	pmi_server_answer(server, ticket,
			  app->arg_count ? app->args[app->arg_count - 1] :
					   app->command);
}

static void feed(uint32_t local, bool add_length, const uint8_t *data,
		 size_t len)
{
	char length[32];

	if (add_length) {
		snprintf(length, sizeof(length), "%6zu", len);
		pmi_server_receive(server, local, length, strlen(length));
	}
	pmi_server_receive(server, local, data, len / 3);
	pmi_server_receive(server, local, data + len / 3, len - len / 3);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const struct pmi_ops ops = {
		.write = on_write,
		.node_of = on_node_of,
		.finalised = on_rank,
		.aborted = on_aborted,
		.failed = on_failed,
		.barrier_opened = on_barrier_opened,
		.fence = on_fence,
		.attribute_awaited = on_awaited,
		.publish = on_publish,
		.lookup = on_service,
		.unpublish = on_service,
		.spawn = on_spawn,
	};
	static const uint32_t ranks[] = { 0, 1 };
	static const struct pmi_config config = {
		.job_name = "j",
		.size = 2,
		.local_count = 2,
		.ranks = ranks,
	};
	uint32_t local = 0;
	size_t start = 0;

	server = pmi_server_create(&config, &ops, NULL);
	for (size_t end = 0; len && end <= len; end++) {
		if (end < len && data[end] != SWITCH_RANK &&
		    data[end] != ADD_LENGTH)
			continue;
		feed(local, start && data[start - 1] == ADD_LENGTH,
		     data + start, end - start);
		local ^= end < len && data[end] == SWITCH_RANK;
		start = end + 1;
	}
	pmi_server_destroy(server);
	return 0;
}
