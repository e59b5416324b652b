/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/ping.h"

#include "host/infos.h"
#include "host/server.h"

/* Time enough for the links to give up on TCP and relay. */
#define ANSWER_SECONDS 20

struct round {
	struct server *server;
	struct ping_nodes asked;
	struct ping_result results[PING_NODES_MAX];
	usec_t started_at;
	ping_done_f *done;
	void *arg;
};

static enum link_way best_way(struct server *server)
{
	return server->node->links ? links_best_way(server->node->links) :
				     LINK_WAY_RELAY;
}

static void serve(void *arg, const struct envelope *call)
{
	struct server *server = arg;

	rpc_reply(server->node->rpc, &call->from, CALL_PING,
		  &(struct msg_way){ best_way(server) });
}

void ping_attach(struct server *server)
{
	rpc_serve(server->node->rpc, CALL_PING, serve, server);
}

static void on_reply(void *arg, const struct envelope *reply)
{
	const struct msg_way *theirs = reply->message;
	uint32_t node = reply->from.address.node;
	struct round *round = arg;
	struct server *server = round->server;
	struct ping_result result = { .expected = best_way(server) };

	if (theirs)
		result = (struct ping_result){
			.expected = MIN(result.expected, theirs->way),
			.way = links_way(server->node->links, node),
			.microseconds =
				(uint32_t) (clock_now() - round->started_at),
		};
	for (uint32_t i = 0; i < round->asked.count; i++)
		if (round->asked.nodes[i] == node)
			round->results[i] = result;
}

static void on_done(void *arg)
{
	struct round *round = arg;
	struct server *server = round->server;
	struct links_stats stats = { 0 };
	const char *fabric = NULL;
	pmix_byte_object_t bytes;
	struct blob *answer;

	if (server->node->links) {
		links_get_stats(server->node->links, &stats);
		fabric = links_describe_fabric(server->node->links);
	}
	answer = blob_from_record(
		TYPE_OF(ping_answer),
		&(struct ping_answer){ stats.provider, fabric, round->results,
				       round->asked.count,
				       server->node->address,
				       server->node->step->first_port,
				       server->node->step->last_port });
	bytes.bytes = (char *) answer->data;
	bytes.size = answer->len;
	round->done(round->arg, &bytes);
	blob_unref(answer);
	free(round->asked.nodes);
	free(round);
}

void ping_start(struct server *server, const pmix_query_t *query,
		ping_done_f *done, void *arg)
{
	const pmix_value_t *list =
		info_find(query->qualifiers, query->nqual, PING_NODES);
	struct round round = { .server = server,

			       .done = done,
			       .arg = arg };
	struct msg_bytes load;

	if (!list || list->type != PMIX_BYTE_OBJECT ||
	    !record_decode(reader_of(list->data.bo.bytes, list->data.bo.size),
			   TYPE_OF(ping_nodes), &round.asked,
			   job_bounds(server->node->job))) {
		free(round.asked.nodes);
		done(arg, NULL);
		return;
	}
	if (server->node->links)
		links_avoid_fabric(server->node->links,
				   round.asked.avoids_fabric);
	load = (struct msg_bytes){ mem_alloc(round.asked.load, 1),
				   round.asked.load };
	round.started_at = clock_now();
	rpc_gather(server->node->rpc, round.asked.nodes, round.asked.count,
		   &(struct rpc_request){
			   REQUEST(CALL_PING, &load),
			   .timeout = ANSWER_SECONDS,
			   .reply = on_reply,
			   .done = on_done,
			   .arg = mem_copy(&round, sizeof(round)),
		   });
	free((void *) load.data);
}
