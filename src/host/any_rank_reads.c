/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/any_rank_reads.h"

#include <stdlib.h>

#include "host/modex.h"
#include "host/openpmix/pairs.h"
#include "host/server.h"
#include "host/values.h"

struct search {
	struct server *server;
	char *key;
	uint32_t timeout, rank;
	usec_t started_at;
	struct deadline pause;
	any_rank_found_f *found;
	void *arg;
};

uint32_t any_rank_known(struct server *server, const char *key)
{
	for (uint32_t rank = 0; rank < server->node->job->rank_count; rank++)
		if (pairs_have(values_of(server->values, rank), key, false))
			return rank;
	return RANK_ALL;
}

static void serve(void *arg, const struct envelope *call)
{
	struct server *server = arg;
	const struct msg_text *key = call->message;
	const struct node *node = server->node;

	for (uint32_t i = 0; i < node->rank_count; i++) {
		uint32_t rank = node->ranks[i].rank;

		if (pairs_have(values_for_others(server->values, rank),
			       key->text, false)) {
			rpc_reply(node->rpc, &call->from, CALL_FIND_KEY,
				  &(struct msg_rank){ rank });
			return;
		}
	}
	rpc_refuse(node->rpc, &call->from, STATUS_NOT_FOUND);
}

void any_rank_attach(struct server *server)
{
	rpc_serve(server->node->rpc, CALL_FIND_KEY, serve, server);
}

static void search_end(void *arg, enum status status)
{
	struct search *search = arg;

	search->found(search->arg, status, search->rank);
	free(search->key);
	free(search);
}

static void on_answer(void *arg, const struct envelope *reply)
{
	const struct msg_rank *owner = reply->message;
	struct search *search = arg;
	struct server *server = search->server;

	/* What a local rank has put for other nodes is not for us. */
	if (owner && !node_rank(server->node, owner->rank))
		search->rank = MIN(search->rank, owner->rank);
}

static void ask_all(void *arg);

static void on_all_asked(void *arg)
{
	struct search *search = arg;
	struct server *server = search->server;
	struct deadlines *deadlines = server->node->deadlines;
	usec_t waited = deadlines_now(deadlines) - search->started_at;

	search->rank = MIN(search->rank, any_rank_known(server, search->key));
	if (search->rank != RANK_ALL)
		modex_await(server->modex,
			    &(struct modex_request){
				    search->rank, search->key, .at_once = true,
				    .done = search_end, .arg = search });
	else if (waited >= SECONDS(search->timeout))
		search_end(search,
			   search->timeout ? STATUS_TIMEOUT : STATUS_NOT_FOUND);
	else /* Ever more rarely, as each round costs every node a message. */
		deadline_start(
			deadlines, &search->pause,
			MIN(waited / 4, SECONDS(search->timeout) - waited),
			ask_all, search);
}

static void ask_all(void *arg)
{
	struct search *search = arg;
	struct server *server = search->server;

	rpc_gather(server->node->rpc, NULL, server->node->job->node_count,
		   &(struct rpc_request){
			   REQUEST(CALL_FIND_KEY,
				   &(struct msg_text){ search->key }),
			   .timeout = search->timeout,
			   .reply = on_answer,
			   .done = on_all_asked,
			   .arg = arg,
		   });
}

void any_rank_find(struct server *server, const char *key, uint32_t timeout,
		   any_rank_found_f *found, void *arg)
{
	struct search search = {
		.server = server,
		.key = mem_strdup(key),
		.timeout = timeout,
		.rank = RANK_ALL,
		.started_at = deadlines_now(server->node->deadlines),
		.found = found,
		.arg = arg,
	};

	ask_all(mem_copy(&search, sizeof(search)));
}
