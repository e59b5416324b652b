/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/ping.h"

#include "common/ping.h"
#include "fabric/fabric.h"
#include "host/infos.h"
#include "host/server.h"
#include "node/rpc.h"

/* Time enough for the links to give up on TCP and relay. */
#define ANSWER_SECONDS 20

struct ping {
	struct round *round;
	uint32_t node;
	enum link_way expected, way;
	usec_t sent, trip;
};

struct round {
	struct ping pings[PING_NODES_MAX];
	uint32_t count, pending;
	ping_done_f *done;
	void *arg;
};

/* What this node's settings and devices call for. */
static enum link_way best_way(void)
{
	const struct settings *settings = &server.node->step->settings;
	enum transport transport = settings->number[SETTING_TRANSPORT];
	static enum link_way way;

	if (way)
		return way;
	if (!settings->number[SETTING_DIRECT_CONN])
		way = LINK_WAY_RELAY;
	else if (transport == TRANSPORT_FABRIC ||
		 (transport == TRANSPORT_AUTO &&
		  (settings->text[SETTING_PROVIDER] ||
		   fabric_device_present())))
		way = LINK_WAY_FABRIC;
	else
		way = LINK_WAY_TCP;
	return way;
}

static void serve(void *arg, const struct envelope *call)
{
	uint8_t way = best_way();
	struct blob *body = blob_copy(&way, sizeof(way));

	rpc_reply(server.node->rpc, &call->from, STATUS_OK, body);
	blob_unref(body);
}

void ping_attach(void)
{
	rpc_serve(server.node->rpc, CALL_PING, serve, NULL);
}

static void round_end(struct round *round)
{
	struct links_stats stats = { 0 };
	struct writer out = { 0 };
	pmix_byte_object_t results;

	if (server.node->links)
		links_get_stats(server.node->links, &stats);
	put_text(&out, stats.provider);
	for (uint32_t i = 0; i < round->count; i++) {
		put_u32(&out, round->pings[i].expected);
		put_u32(&out, round->pings[i].way);
		put_u32(&out, (uint32_t) round->pings[i].trip);
	}
	results.bytes = (char *) out.data;
	results.size = out.len;
	round->done(round->arg, &results);
	free(out.data);
	free(round);
}

static void on_reply(void *arg, enum status status, struct blob *body)
{
	struct ping *ping = arg;
	struct reader in = blob_reader(body);
	enum link_way theirs = get_u8(&in);

	if (status == STATUS_OK) {
		ping->trip = clock_now() - ping->sent;
		ping->expected = MIN(ping->expected, theirs);
		ping->way = links_way(server.node->links, ping->node);
	}
	if (!--ping->round->pending)
		round_end(ping->round);
}

static bool read_nodes(struct round *round, const pmix_query_t *query)
{
	const pmix_value_t *list =
		info_find(query->qualifiers, query->nqual, PING_NODES);
	struct reader in;

	if (!list || list->type != PMIX_BYTE_OBJECT)
		return false;
	in = reader_of(list->data.bo.bytes, list->data.bo.size);
	round->count = get_below(&in, PING_NODES_MAX + 1);
	for (uint32_t i = 0; i < round->count; i++)
		round->pings[i] = (struct ping){
			.round = round,
			.node = get_below(&in, server.node->job->node_count),
			.expected = best_way(),
		};
	return round->count && reader_done(&in);
}

void ping_start(const pmix_query_t *query, ping_done_f *done, void *arg)
{
	struct round *round = mem_new(struct round);

	if (!read_nodes(round, query)) {
		free(round);
		done(arg, NULL);
		return;
	}
	round->pending = round->count;
	round->done = done;
	round->arg = arg;
	for (uint32_t i = 0; i < round->count; i++) {
		struct ping *ping = &round->pings[i];

		ping->sent = clock_now();
		rpc_call(server.node->rpc,
			 &(struct rpc_request){
				 .to = address_of(server.node->job->nspace,
						  ping->node),
				 .call = CALL_PING,
				 .timeout = ANSWER_SECONDS,
				 .reply = on_reply,
				 .arg = ping,
			 });
	}
}
