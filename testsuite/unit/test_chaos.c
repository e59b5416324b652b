/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The real links and collectives together, in virtual time, under delay,
 * duplicates, cut transports, stopped agents, lost ranks, and nodes that die or
 * are cut off. Nobody has a deadline: each collective must end by itself,
 * exactly once, and alike on all survivors. It may fail only if an agent has
 * died without recovery.
 *
 * SCHEDULES in the environment sets how many seeds to run.
 */
#include <inttypes.h>
#include <string.h>

#include "coll_net.h"
#include "link_net.h"
#include "unit.h"

#define QUICK_SCHEDULES 200
#define SCHEDULES_PER_TEST 50
#define NODES_MAX 14
#define SWEPT_NODES 6
#define ROUNDS 5
#define STEP_END_WAIT SECONDS(3)
#define HANG_TIME SECONDS(300)

#define require(step, condition)                                           \
	do {                                                               \
		if (!(condition))                                          \
			ck_abort_msg("seed %" PRIu64 ": %s", (step)->seed, \
				     #condition);                          \
	} while (0)

/* All but the first begin with a byte: a round, or a node. */
enum message_type {
	MESSAGE_COLL,
	MESSAGE_CANCEL,
	MESSAGE_LOST,
	MESSAGE_BANNED,
	MESSAGE_DIED,
	MESSAGE_DONE,
	/* These two go on with a result. */
	MESSAGE_DEPOSIT,
	MESSAGE_INHERIT,
	MESSAGE_CLAIM,
	MESSAGE_NOTHING_LEFT,
};

enum casualties {
	CASUALTIES_NONE,
	CASUALTIES_AGENTS,
	/* With recovery. */
	CASUALTIES_RANKS,
	CASUALTIES_NODES,
	CASUALTIES_ANY,
	CASUALTY_KINDS
};

struct plan {
	struct coll_id id;
	uint32_t nodes[NODES_MAX];
	uint32_t node_count;
	/* Of each node's bytes. */
	size_t size;
	/* On the head, and the epoch of the node that left it. */
	struct blob *handed_result;
	uint8_t epoch;
};

struct agent {
	struct step *step;
	uint32_t node;
	struct mesh *mesh;
	struct membership *members;
	struct colls *colls;
	unsigned int next_round;
	/* Entered, and then ended; or else never to be entered. */
	bool entered[ROUNDS], over[ROUNDS];
	struct blob *results[ROUNDS];
	bool lost, stopped, leaving, left, gone;
	/* When the head will notice that it is cut off, and it will be back. */
	usec_t ban_at, back_at;
	usec_t step_end_at;
	/* What the head has heard, and said. */
	bool done, declared, banned;
};

struct step {
	uint64_t seed, random;
	struct link_net *net;
	struct mesh *head;
	uint32_t node_count;
	enum transport transport;
	bool has_fabric, is_small;
	enum casualties casualties;
	bool somebody_died;
	size_t coll_messages;
	struct plan plans[ROUNDS];
	struct agent agents[NODES_MAX];
};

static uint32_t pick(struct step *step, uint32_t limit)
{
	return unit_random(&step->random, limit);
}

static bool recovers(const struct step *step)
{
	return step->casualties >= CASUALTIES_RANKS;
}

static void tell_with(struct mesh *mesh, uint32_t peer, enum message_type type,
		      uint8_t about, struct blob *result)
{
	struct blob *parts[] = { blob_copy(&about, 1), result };

	mesh_send(mesh, peer,
		  type == MESSAGE_CANCEL ? LANE_URGENT : LANE_NORMAL, type,
		  parts, result ? 2 : 1);
	blob_unref(parts[0]);
}

static void tell(struct mesh *mesh, uint32_t peer, enum message_type type,
		 uint8_t about)
{
	tell_with(mesh, peer, type, about, NULL);
}

static void tell_all(struct step *step, enum message_type type, uint8_t about)
{
	for (uint32_t node = 0; node < step->node_count; node++)
		tell(step->head, node, type, about);
}

static void head_ban(struct agent *agent)
{
	if (agent->banned || agent->done)
		return;
	agent->lost = agent->declared = agent->banned = true;
	tell_all(agent->step, MESSAGE_BANNED, agent->node);
	mesh_ban(agent->step->head, agent->node);
}

/* Its byte has the sender's epoch beside the round. */
static void head_keep(struct step *step, struct blob *message)
{
	struct plan *plan = &step->plans[message->data[0] % ROUNDS];
	uint8_t epoch = message->data[0] / ROUNDS;

	if (plan->handed_result && plan->epoch >= epoch)
		return;
	blob_unref(plan->handed_result);
	plan->handed_result = blob_slice(message, 1, message->len - 1);
	plan->epoch = epoch;
}

static void head_receive(void *arg, uint32_t peer, uint8_t type,
			 struct blob *message)
{
	struct step *step = arg;
	uint8_t about = message->data[0];

	if (step->agents[peer].banned)
		return;
	if (type == MESSAGE_DONE)
		step->agents[peer].done = true;
	else if (type == MESSAGE_DEPOSIT && !step->agents[peer].declared)
		head_keep(step, message);
	else if (type == MESSAGE_CLAIM)
		tell_with(step->head, peer,
			  step->plans[about].handed_result ?
				  MESSAGE_INHERIT :
				  MESSAGE_NOTHING_LEFT,
			  about, step->plans[about].handed_result);
	else if (type == MESSAGE_CANCEL)
		tell_all(step, type, about);
}

static void head_ended(void *arg, uint32_t peer, enum link_end end,
		       const char *why)
{
	struct step *step = arg;

	require(step, end == LINK_END_LEFT || step->somebody_died);
	if (end != LINK_END_LEFT && recovers(step))
		head_ban(&step->agents[peer]);
	tell_all(step, MESSAGE_DIED, peer);
}

static void ignore_joined(void *arg, uint32_t peer)
{
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
	if (trouble == LINK_TROUBLE_FATAL)
		ck_abort_msg("%s", why);
}

static void agent_receive(void *arg, uint32_t peer, uint8_t type,
			  struct blob *message)
{
	struct agent *agent = arg;
	uint8_t about = message->data[0];
	struct blob *result;

	if (membership_has(agent->members, peer, FATE_BANNED))
		return;
	switch (type) {
	case MESSAGE_COLL:
		agent->step->coll_messages++;
		require(agent->step,
			!colls_receive(agent->colls, peer, message));
		break;
	case MESSAGE_CANCEL:
		colls_cancel(agent->colls, &agent->step->plans[about].id);
		agent->over[about] = true;
		break;
	case MESSAGE_BANNED:
		mesh_ban(agent->mesh, about);
		membership_mark(agent->members, about, FATE_BANNED);
		membership_mark(agent->members, about, FATE_LOST);
		break;
	case MESSAGE_LOST:
		membership_mark(agent->members, about, FATE_LOST);
		break;
	case MESSAGE_DIED:
		mesh_watch(agent->mesh, about);
		break;
	default:
		result = type == MESSAGE_INHERIT ?
				 blob_slice(message, 1, message->len - 1) :
				 NULL;
		colls_adopt(agent->colls, &agent->step->plans[about].id,
			    result);
		blob_unref(result);
	}
}

static void agent_ended(void *arg, uint32_t peer, enum link_end end,
			const char *why)
{
	struct agent *agent = arg;

	if (peer == LINK_HEAD) {
		require(agent->step, agent->banned);
		agent->left = true;
	} else if (end == LINK_END_LEFT) {
		membership_mark(agent->members, peer, FATE_LEFT);
	} else {
		membership_mark(agent->members, peer, FATE_VANISHED);
		agent->step_end_at =
			link_net_now(agent->step->net) + STEP_END_WAIT;
	}
}

static uint8_t round_of(const struct step *step, const struct coll_id *id)
{
	uint8_t round = 0;

	while (memcmp(&step->plans[round].id, id, sizeof(*id)) != 0)
		round++;
	return round;
}

static void agent_orphaned(void *arg, const struct coll_id *id)
{
	const struct agent *agent = arg;

	tell(agent->mesh, LINK_HEAD, MESSAGE_CLAIM, round_of(agent->step, id));
}

static void agent_offer_result(void *arg, const struct coll_id *id,
			       struct blob *result)
{
	const struct agent *agent = arg;

	tell_with(agent->mesh, LINK_HEAD, MESSAGE_DEPOSIT,
		  round_of(agent->step, id) +
			  ROUNDS * membership_epoch(agent->members),
		  result);
}

static void agent_left(void *arg)
{
	((struct agent *) arg)->left = true;
}

static void agent_send(void *arg, uint32_t node, struct blob *const *parts,
		       size_t count)
{
	const struct agent *agent = arg;

	mesh_send(agent->mesh, node, LANE_NORMAL, MESSAGE_COLL, parts, count);
}

static struct blob *data_of(const struct plan *plan, uint32_t node,
			    unsigned int round)
{
	struct blob *data = blob_create(plan->size);

	for (size_t i = 0; i < data->len; i++)
		data->data[i] = node + i * (2 * round + 1) + (i >> 8);
	return data;
}

static void check_result(struct step *step, unsigned int round,
			 const struct blob *result)
{
	const struct plan *plan = &step->plans[round];
	bool seen[NODES_MAX] = { false };

	for (size_t at = 0; at < result->len; at += plan->size) {
		uint8_t node = result->data[at];
		struct blob *data = data_of(plan, node, round);

		require(step, plan->size && plan->size <= result->len - at);
		require(step, node < step->node_count && !seen[node]);
		require(step, step->agents[node].entered[round]);
		require(step,
			!memcmp(result->data + at, data->data, data->len));
		seen[node] = true;
		blob_unref(data);
	}
	for (uint32_t i = 0; i < plan->node_count; i++) {
		const struct agent *agent = &step->agents[plan->nodes[i]];

		require(step, agent->lost || agent->entered[round]);
		require(step, agent->lost || seen[agent->node] || !plan->size);
	}
}

static void agent_complete(void *arg, void *cookie, enum coll_status status,
			   struct blob *result)
{
	struct agent *agent = arg;
	struct step *step = agent->step;
	struct plan *plan = cookie;
	unsigned int round = plan - step->plans;

	require(step, agent->entered[round] && !agent->over[round]);
	agent->over[round] = true;
	if (agent->lost || agent->gone)
		return;
	require(step,
		status == COLL_OK || (step->somebody_died && !recovers(step)));
	if (status == COLL_NODE_LEFT)
		tell(agent->mesh, LINK_HEAD, MESSAGE_CANCEL, round);
	if (status == COLL_OK)
		agent->results[round] = blob_ref(result);
}

/* Only at the end is it known who has survived. */
static void check_agreement(struct step *step, unsigned int round)
{
	const struct plan *plan = &step->plans[round];
	const struct blob *first = NULL;

	for (uint32_t i = 0; i < plan->node_count; i++) {
		const struct agent *agent = &step->agents[plan->nodes[i]];
		const struct blob *result = agent->results[round];

		if (agent->lost)
			continue;
		require(step,
			result || (step->somebody_died && !recovers(step)));
		if (result && !first)
			check_result(step, round, first = result);
		require(step, !result || (result->len == first->len &&
					  !memcmp(result->data, first->data,
						  first->len)));
	}
}

static void agent_start(struct agent *agent)
{
	static const struct links_ops links_ops = {
		.receive = agent_receive,
		.joined = ignore_joined,
		.ended = agent_ended,
		.trouble = on_trouble,
		.left = agent_left,
	};
	struct step *step = agent->step;
	const struct colls_ops colls_ops = { agent_send, agent_complete, NULL,
					     recovers(step) ? agent_orphaned :
							      NULL };
	const struct link_start start = {
		.transport = step->transport,
		.provider = step->has_fabric ? "simulated" : NULL,
		.fabric_opens_after = pick(step, MILLISECONDS(5)),
		.ops = &links_ops,
		.arg = agent,
	};
	uint32_t *neighbours;
	size_t count;

	agent->mesh = link_net_start(step->net, agent->node, &start);
	agent->members = membership_create(step->node_count, 0);
	agent->colls =
		colls_create(agent->node, agent->members, &colls_ops, agent);
	if (step->is_small)
		colls_tune(agent->colls, &net_small_tuning);
	neighbours = colls_neighbours(agent->colls, &count);
	mesh_prepare(agent->mesh, neighbours, count);
	free(neighbours);
}

static void agent_enter(struct agent *agent, unsigned int round)
{
	struct plan *plan = &agent->step->plans[round];
	struct coll_request request = {
		.nodes = plan->nodes,
		.node_count = plan->node_count,
		.data = data_of(plan, agent->node, round),
		.cookie = plan,
	};
	struct coll_id id;

	memcpy(request.name, plan->id.name, COLL_NAME_BYTES);
	agent->entered[round] = true;
	colls_enter(agent->colls, &request, &id);
	require(agent->step, id.generation == plan->id.generation);
	blob_unref(request.data);
}

static void agent_exit(struct agent *agent)
{
	agent->gone = true;
	colls_destroy(agent->colls);
	membership_destroy(agent->members);
	link_net_kill(agent->step->net, agent->node);
	for (unsigned int round = 0; round < ROUNDS; round++)
		require(agent->step,
			agent->over[round] || !agent->entered[round]);
}

static bool agent_is_done(const struct agent *agent)
{
	if (agent->lost)
		return agent->declared && !agent->banned;
	return agent->next_round == ROUNDS && !colls_needed(agent->colls);
}

static bool has_come(const struct step *step, usec_t *moment)
{
	if (!*moment || link_net_now(step->net) < *moment)
		return false;
	*moment = 0;
	return true;
}

static void agent_keep_time(struct agent *agent)
{
	struct step *step = agent->step;

	if (has_come(step, &agent->ban_at))
		head_ban(agent);
	if (has_come(step, &agent->back_at))
		link_net_stop(step->net, agent->node, false);
	if (agent->gone || agent->stopped || agent->back_at ||
	    !has_come(step, &agent->step_end_at))
		return;
	for (uint32_t node = 0; node < step->node_count; node++)
		if (membership_has(agent->members, node, FATE_VANISHED))
			membership_mark(agent->members, node, FATE_LEFT);
}

/* One thing that its ranks, or its own life, call for. */
static void agent_act(struct agent *agent)
{
	agent_keep_time(agent);
	if (agent->gone || agent->stopped || agent->back_at)
		return;
	if (!agent->mesh) {
		agent_start(agent);
	} else if (agent->left) {
		agent_exit(agent);
	} else if (!agent->lost && agent->next_round < ROUNDS) {
		unsigned int round = agent->next_round++;

		if (!agent->over[round])
			agent_enter(agent, round);
	} else if (!agent->leaving && agent_is_done(agent)) {
		agent->leaving = true;
		colls_kept(agent->colls, ROUNDS, agent_offer_result, agent);
		tell(agent->mesh, LINK_HEAD, MESSAGE_DONE, 0);
		mesh_leave(agent->mesh);
	}
}

static void kill_agent(struct agent *agent)
{
	agent->step->somebody_died = true;
	agent->lost |= !agent->leaving && recovers(agent->step);
	agent_exit(agent);
}

/* Survivors may finish and leave before it is missed, and it then speaks on. */
static void cut_off(struct agent *agent)
{
	struct step *step = agent->step;

	step->somebody_died = agent->lost = true;
	agent->stopped = false;
	agent->ban_at =
		link_net_now(step->net) + 1 + pick(step, 1U << pick(step, 25));
	agent->back_at = agent->ban_at + pick(step, 1U << pick(step, 25));
	link_net_stop(step->net, agent->node, true);
}

static void strike_down(struct agent *agent)
{
	struct step *step = agent->step;
	enum casualties kind = step->casualties == CASUALTIES_ANY ?
				       CASUALTIES_RANKS + pick(step, 2) :
				       step->casualties;

	/* Else the head has yet to hear of it, and waits for its start. */
	if (!kind || !link_net_host(step->net, agent->node)->frames_received)
		return;
	if (kind == CASUALTIES_RANKS && !agent->lost && !agent->leaving) {
		agent->lost = agent->declared = true;
		tell_all(step, MESSAGE_LOST, agent->node);
	} else if (kind == CASUALTIES_NODES && !agent->leaving &&
		   pick(step, 2)) {
		cut_off(agent);
	} else if (kind != CASUALTIES_RANKS) {
		kill_agent(agent);
	}
}

static void strike(struct agent *agent)
{
	struct step *step = agent->step;
	struct link_host *host = link_net_host(step->net, agent->node);

	if (!agent->mesh || agent->gone || agent->back_at)
		return;
	switch (pick(step, 6)) {
	case 0:
		link_net_reset_conns(step->net, agent->node);
		break;
	case 1:
		host->firewall = pick(step, FIREWALL_DROPS + 1);
		break;
	case 2:
		host->fabric_fault = pick(step, FABRIC_FAULTS);
		break;
	case 3:
		agent->stopped = !agent->stopped;
		link_net_stop(step->net, agent->node, agent->stopped);
		break;
	default:
		strike_down(agent);
	}
}

/* Name 0 is the whole step, and name 1 its even nodes. */
static void plan_rounds(struct step *step)
{
	static const size_t small[] = { 0, 20, 300 },
			    large[] = { 0, 900, 70000 };
	uint32_t generations[2] = { 0 };

	for (unsigned int round = 0; round < ROUNDS; round++) {
		struct plan *plan = &step->plans[round];
		uint8_t name = !pick(step, 3);

		plan->id = (struct coll_id){ { name }, generations[name]++ };
		plan->size = (step->is_small ? small : large)[pick(step, 3)];
		for (uint32_t node = 0; node < step->node_count; node++)
			if (name && node % 2)
				step->agents[node].over[round] = true;
			else
				plan->nodes[plan->node_count++] = node;
	}
}

static void step_launch(struct step *step)
{
	static const struct links_ops head_ops = {
		.receive = head_receive,
		.joined = ignore_joined,
		.ended = head_ended,
		.trouble = on_trouble,
	};
	struct link_net_config config = { .seed = step->seed };

	for (uint32_t node = 0; node < step->node_count; node++)
		step->agents[node] =
			(struct agent){ .step = step, .node = node };
	plan_rounds(step);

	config.node_count = step->node_count;
	config.tcp_delay = 10 << pick(step, 8);
	config.fabric_delay = 10 << pick(step, 8);
	config.duplicate_percent = pick(step, 30);
	step->net = link_net_create(&config);
	step->head = link_net_start(
		step->net, LINK_HEAD,
		&(struct link_start){ .ops = &head_ops, .arg = step });
}

static void step_start(struct step *step, uint64_t seed)
{
	*step = (struct step){ .seed = seed, .random = ~seed };
	step->is_small = pick(step, 10);
	step->node_count = 2 + pick(step, step->is_small ? NODES_MAX - 1 : 3);
	step->casualties = pick(step, CASUALTY_KINDS);
	step->has_fabric = pick(step, 3);
	step->transport =
		step->has_fabric ?
			(seed % 2 ? TRANSPORT_AUTO : TRANSPORT_FABRIC_FIRST) :
		pick(step, 4) ? TRANSPORT_TCP :
				TRANSPORT_RELAY;
	step_launch(step);
}

static void step_storm(struct step *step)
{
	for (uint32_t turn = 0; turn < step->node_count * ROUNDS * 3; turn++) {
		agent_act(&step->agents[pick(step, step->node_count)]);
		if (!pick(step, step->node_count))
			strike(&step->agents[pick(step, step->node_count)]);
		link_net_run_for(step->net, pick(step, 1U << pick(step, 13)));
	}
	for (uint32_t node = 0; node < step->node_count; node++) {
		step->agents[node].stopped = false;
		link_net_stop(step->net, node, step->agents[node].back_at);
	}
}

/* The faults of the transports stay as they are. */
static void step_finish(struct step *step)
{
	uint32_t running = step->node_count;

	for (usec_t span = 100; running; span = MIN(span * 2, SECONDS(1))) {
		require(step, link_net_now(step->net) < HANG_TIME);
		running = 0;
		for (uint32_t node = 0; node < step->node_count; node++) {
			agent_act(&step->agents[node]);
			running += !step->agents[node].gone;
		}
		link_net_run_for(step->net, span);
	}
	link_net_destroy(step->net);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		check_agreement(step, round);
		blob_unref(step->plans[round].handed_result);
		for (uint32_t node = 0; node < step->node_count; node++)
			blob_unref(step->agents[node].results[round]);
	}
}

START_TEST(each_collective_ends_once_and_rightly)
{
	for (uint64_t i = 0; i < SCHEDULES_PER_TEST; i++) {
		struct step step;

		step_start(&step, (uint64_t) _i * SCHEDULES_PER_TEST + i);
		step_storm(&step);
		step_finish(&step);
	}
}
END_TEST

/* Returns whether the collectives had that many messages. */
static bool strike_at(uint32_t victim, size_t moment)
{
	struct step step = { .seed = victim * 1000 + moment,
			     .random = victim,
			     .node_count = SWEPT_NODES,
			     .transport = TRANSPORT_TCP,
			     .is_small = true,
			     .casualties = CASUALTIES_NODES };
	bool in_time;

	step_launch(&step);
	for (uint32_t node = 0; node < SWEPT_NODES; node++)
		agent_act(&step.agents[node]);
	link_net_run_for(step.net, SECONDS(1));
	for (uint32_t turn = 0; turn < SWEPT_NODES * ROUNDS; turn++)
		agent_act(&step.agents[turn % SWEPT_NODES]);
	while (step.coll_messages < moment && link_net_step(step.net))
		continue;
	in_time = step.coll_messages >= moment;

	step.random = step.seed;
	strike_down(&step.agents[victim]);
	require(&step, step.somebody_died);
	step_finish(&step);
	return in_time;
}

START_TEST(a_node_is_lost_after_each_message)
{
	size_t moment = 0;

	while (strike_at(_i, moment))
		moment++;
	ck_assert_uint_gt(moment, 2 * ROUNDS);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	const char *asked = getenv("SCHEDULES");
	int count = asked ? (int) strtol(asked, NULL, 10) : QUICK_SCHEDULES;

	tcase_add_loop_test(tests, each_collective_ends_once_and_rightly, 0,
			    howmany(MAX(count, 1), SCHEDULES_PER_TEST));
	tcase_add_loop_test(tests, a_node_is_lost_after_each_message, 0,
			    SWEPT_NODES);
}
