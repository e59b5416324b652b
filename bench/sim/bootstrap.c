/* SPDX-License-Identifier: GPL-2.0-or-later */
/* It counts frames and keeps no time, so it runs on the tests' network. */
#include "bootstrap.h"

#include <err.h>

#include "../../testsuite/unit/link_net.h"
#include "coll/colls.h"

/* A prime, so that it scatters any smaller count of nodes. */
#define START_STRIDE 1000003
#define START_INTERVAL 20
#define SETTLE_TIME SECONDS(60)

struct agent {
	struct mesh *mesh;
	struct membership *members;
	struct colls *colls;
	bool passed;
};

static void on_frame(void *arg, uint32_t from, struct blob *bytes)
{
	struct bootstrap *counts = arg;
	struct frame frame;

	if (frame_parse(&frame, bytes->data))
		errx(EXIT_FAILURE, "node %u sent a malformed frame", from);
	if (from == LINK_HEAD || frame.target == LINK_HEAD ||
	    frame.way == LINK_WAY_RELAY) {
		counts->head_frames++;
		counts->head_bytes += bytes->len;
	}
}

static void on_message(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	const struct agent *agent = arg;

	if (!agent || colls_receive(agent->colls, peer, message))
		errx(EXIT_FAILURE, "node %u sent a stray message", peer);
}

static void on_joined(void *arg, uint32_t peer)
{
}

static void on_ended(void *arg, uint32_t peer, enum link_end end,
		     const char *why)
{
	errx(EXIT_FAILURE, "node %u ended: %s", peer, why);
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	errx(EXIT_FAILURE, "trouble with node %u: %s", peer, why);
}

static const struct links_ops links_ops = {
	.receive = on_message,
	.joined = on_joined,
	.ended = on_ended,
	.trouble = on_trouble,
};

static void on_send(void *arg, uint32_t node, struct blob *const *parts,
		    size_t count)
{
	const struct agent *agent = arg;

	mesh_send(agent->mesh, node, LANE_NORMAL, 0, parts, count);
}

static void on_complete(void *arg, void *cookie, enum coll_status status,
			struct blob *result)
{
	((struct agent *) arg)->passed = status == COLL_OK;
}

static void start(struct link_net *net, struct agent *agent, uint32_t node,
		  uint32_t node_count)
{
	static const struct colls_ops ops = { .send = on_send,
					      .complete = on_complete };
	const struct link_start how = {
		.provider = "simulated",
		.fabric_opens_after = MILLISECONDS(200),
		.ops = &links_ops,
		.arg = agent,
	};
	const struct coll_request barrier = { 0 };
	struct coll_id id;
	uint32_t *neighbours;
	size_t count;

	agent->mesh = link_net_start(net, node, &how);
	agent->members = membership_create(node_count, 0);
	agent->colls = colls_create(node, agent->members, &ops, agent);
	neighbours = colls_neighbours(agent->colls, &count);
	mesh_prepare(agent->mesh, neighbours, count);
	free(neighbours);
	colls_enter(agent->colls, &barrier, &id);
}

struct bootstrap bootstrap_run(uint32_t node_count)
{
	struct bootstrap counts = { 0 };
	const struct link_net_config config = {
		.node_count = node_count,
		.tcp_delay = 100,
		.fabric_delay = 30,
		.tap = on_frame,
		.tap_arg = &counts,
	};
	struct link_net *net = link_net_create(&config);
	struct agent *agents = mem_alloc(node_count, sizeof(*agents));

	link_net_start(net, LINK_HEAD,
		       &(struct link_start){ .ops = &links_ops });
	for (uint64_t i = 0; i < node_count; i++) {
		uint32_t node = (i + 1) * START_STRIDE % node_count;

		start(net, &agents[node], node, node_count);
		link_net_run_for(net, START_INTERVAL);
	}
	link_net_run_for(net, SETTLE_TIME);

	for (uint32_t node = 0; node < node_count; node++) {
		if (!agents[node].passed)
			errx(EXIT_FAILURE, "node %u is still waiting", node);
		counts.connections = MAX(counts.connections,
					 link_net_host(net, node)->open_conns);
		colls_destroy(agents[node].colls);
		membership_destroy(agents[node].members);
	}
	link_net_destroy(net);
	free(agents);
	return counts;
}
