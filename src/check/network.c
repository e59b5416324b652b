/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/network.h"

#include <string.h>

#include "check/timing.h"

/* A busy machine alone makes a node's best rate up to three times lower. */
#define RATE_FACTOR 6
#define LOSS_LEAST 10
#define LOSS_FACTOR 5
#define LOSS_SEGMENTS_MIN 40

#define FIREWALL_REMEDY \
	"let the nodes connect to each other over TCP, in SrunPortRange if that is set; look at the firewall, the security group and the routes there"
#define LINK_REMEDY \
	"look at the link's speed and error counters with ethtool, at any limit in `tc qdisc`, and at the cable and the switch port"

static const struct {
	const char *what, *remedy;
} faults[TRIAL_PASSED] = {
	[TRIAL_NO_CONNECTION] = { "no connection can be made",
				  FIREWALL_REMEDY },
	[TRIAL_NO_ANSWER] = { "connections open, but carry no data",
			      FIREWALL_REMEDY },
	[TRIAL_NO_FULL_PACKETS] = { "small packets pass, but none of the full MTU",
				    "the likely cause is a switch port with a smaller MTU than the node's: set the same on both, and try `ping -M do -s SIZE`" },
	[TRIAL_NO_BULK] = { "transfers stall", LINK_REMEDY },
};

bool network_decode(struct network *network, uint32_t from, struct reader *in)
{
	uint32_t count = get_below(in, PARTNERS_MAX + 1);

	network->trials =
		mem_resize(network->trials, network->trial_count + count + 1,
			   sizeof(*network->trials));
	while (count--) {
		network->trials[network->trial_count].from = from;
		trial_decode(in, network->node_count,
			     &network->trials[network->trial_count++]);
	}
	return !in->failed;
}

static void take_trial(struct direction *direction, const struct trial *trial)
{
	uint32_t loss = trial->segments < LOSS_SEGMENTS_MIN ?
				UINT32_MAX :
				(uint32_t) ((uint64_t) trial->retransmissions *
					    1000 / trial->segments);

	direction->loss =
		direction->tried++ ? MIN(direction->loss, loss) : loss;
	direction->passed += trial->outcome == TRIAL_PASSED;
	direction->kbit_per_s = MAX(direction->kbit_per_s, trial->kbit_per_s);
	if (!direction->best || trial->outcome > direction->best->outcome)
		direction->best = trial;
}

static void take_round_trip(struct node_figures *node, uint32_t time)
{
	if (time && (!node->round_trip_us || time < node->round_trip_us))
		node->round_trip_us = time;
}

static void sum_up(struct network *network)
{
	for (const struct trial *trial = network->trials;
	     trial < network->trials + network->trial_count; trial++) {
		struct node_figures *from = &network->nodes[trial->from],
				    *to = &network->nodes[trial->to];

		take_trial(&from->out, trial);
		take_trial(&to->in, trial);
		take_round_trip(from, trial->round_trip_us);
		take_round_trip(to, trial->round_trip_us);
		from->mtu = MAX(from->mtu, trial->mtu);
		from->link_mbit_per_s =
			MAX(from->link_mbit_per_s, trial->link_mbit_per_s);
	}
	for (struct node_figures *node = network->nodes;
	     node < network->nodes + network->node_count; node++) {
		node->in.loss = node->in.loss == UINT32_MAX ? 0 : node->in.loss;
		node->out.loss =
			node->out.loss == UINT32_MAX ? 0 : node->out.loss;
	}
}

/* Which way a figure is good. Of two in the middle, the better one is usual. */
enum figure_kind {
	MORE_IS_BETTER,
	LESS_IS_BETTER,
	/* The same, and 0 does not stand for unknown. */
	NONE_IS_BEST,
};

/* The median of the figure at `offset`, of the nodes that have one. */
static uint32_t usual(const struct network *network, size_t offset,
		      enum figure_kind kind)
{
	uint32_t *figures = mem_alloc(network->node_count, sizeof(*figures)),
		 median;
	size_t count = 0;

	for (uint32_t i = 0; i < network->node_count; i++) {
		memcpy(&figures[count],
		       (const char *) &network->nodes[i] + offset,
		       sizeof(*figures));
		count += figures[count] || kind == NONE_IS_BEST;
	}
	median = median_of(figures, count);
	if (count && kind == MORE_IS_BETTER)
		median = figures[count / 2];
	free(figures);
	return median;
}

#define USUAL(figure, kind) \
	usual(network, offsetof(struct node_figures, figure), kind)

static struct node_figures find_usual_node(const struct network *network)
{
	return (struct node_figures){
		.in = { .kbit_per_s = USUAL(in.kbit_per_s, MORE_IS_BETTER),
			.loss = USUAL(in.loss, NONE_IS_BEST),
			.fabric_kbit_per_s =
				USUAL(in.fabric_kbit_per_s, MORE_IS_BETTER) },
		.out = { .kbit_per_s = USUAL(out.kbit_per_s, MORE_IS_BETTER),
			 .loss = USUAL(out.loss, NONE_IS_BEST),
			 .fabric_kbit_per_s =
				 USUAL(out.fabric_kbit_per_s, MORE_IS_BETTER) },
		.mtu = USUAL(mtu, MORE_IS_BETTER),
		.link_mbit_per_s = USUAL(link_mbit_per_s, MORE_IS_BETTER),
		.round_trip_us = USUAL(round_trip_us, LESS_IS_BETTER),
	};
}

static bool has_failed(const struct direction *direction)
{
	return direction->tried && !direction->passed;
}

static const char *name_directions(bool in, bool out)
{
	return in && out ? "to and from it" :
	       in	 ? "to it from other nodes" :
			   "from it to other nodes";
}

static bool blame_for_failure(const struct node_figures *node,
			      struct findings *findings)
{
	bool in = has_failed(&node->in), out = has_failed(&node->out);
	const struct trial *trial = in ? node->in.best : node->out.best;

	if (in || out)
		found(findings, GRADE_FAILURE, faults[trial->outcome].remedy,
		      "over TCP %s, %s (%s)", name_directions(in, out),
		      faults[trial->outcome].what,
		      strerror((int) trial->error));
	return in || out;
}

static bool is_slow(uint32_t rate, uint32_t usual_rate)
{
	return rate && rate < usual_rate / RATE_FACTOR;
}

static bool is_lossy(uint32_t loss, uint32_t usual_loss)
{
	return loss >= LOSS_LEAST && loss > LOSS_FACTOR * usual_loss;
}

/* One finding for a node, of the likeliest cause. */
static bool blame_for_figures(const struct node_figures *node,
			      const struct node_figures *usual_node,
			      struct findings *findings)
{
	bool slow_in = is_slow(node->in.kbit_per_s, usual_node->in.kbit_per_s),
	     slow_out =
		     is_slow(node->out.kbit_per_s, usual_node->out.kbit_per_s);
	bool lossy_in = is_lossy(node->in.loss, usual_node->in.loss),
	     lossy_out = is_lossy(node->out.loss, usual_node->out.loss);
	uint32_t rate = slow_in ? node->in.kbit_per_s : node->out.kbit_per_s;
	uint32_t loss = MAX(node->in.loss, node->out.loss);

	if (node->mtu && node->mtu != usual_node->mtu)
		found(findings, GRADE_WARNING,
		      "give all nodes the same MTU, or datagrams between them are lost",
		      "its MTU is %u, and the usual one %u", node->mtu,
		      usual_node->mtu);
	else if (node->link_mbit_per_s &&
		 node->link_mbit_per_s < usual_node->link_mbit_per_s)
		found(findings, GRADE_WARNING, LINK_REMEDY,
		      "its link is up at %u Mbit/s, and the usual one at %u",
		      node->link_mbit_per_s, usual_node->link_mbit_per_s);
	else if (stands_out(node->round_trip_us, usual_node->round_trip_us))
		found(findings, GRADE_WARNING,
		      "look at its load, its route and its switch",
		      "its fastest round trip over TCP takes %u us, and the usual one %u us",
		      node->round_trip_us, usual_node->round_trip_us);
	else if (slow_in || slow_out)
		found(findings, GRADE_WARNING, LINK_REMEDY,
		      "TCP carries %.1f Mbit/s %s, where %.0f is usual, and sends %.1f%% of its packets twice",
		      rate / 1e3, name_directions(slow_in, slow_out),
		      usual_node->out.kbit_per_s / 1e3, loss / 1e1);
	else if (lossy_in || lossy_out)
		found(findings, GRADE_WARNING, LINK_REMEDY,
		      "%.1f%% of the packets %s are lost, where %.1f%% is usual",
		      loss / 1e1, name_directions(lossy_in, lossy_out),
		      usual_node->out.loss / 1e1);
	else
		return false;
	return true;
}

static bool blame_for_fabric(const struct node_figures *node,
			     const struct node_figures *usual_node,
			     struct findings *findings)
{
	bool in = is_slow(node->in.fabric_kbit_per_s,
			  usual_node->in.fabric_kbit_per_s);
	bool out = is_slow(node->out.fabric_kbit_per_s,
			   usual_node->out.fabric_kbit_per_s);

	if (in || out)
		found(findings, GRADE_WARNING,
		      "look at its device, its cable and its switch port",
		      "the fabric carries %.1f Mbit/s %s, where %.0f is usual",
		      (in ? node->in : node->out).fabric_kbit_per_s / 1e3,
		      name_directions(in, out),
		      usual_node->out.fabric_kbit_per_s / 1e3);
	return in || out;
}

/* Those that no single node accounts for, as between two racks. */
static void report_other_failures(const struct network *network,
				  struct findings *findings)
{
	for (const struct trial *trial = network->trials;
	     trial < network->trials + network->trial_count; trial++) {
		if (trial->outcome == TRIAL_PASSED ||
		    network->nodes[trial->from].is_blamed ||
		    network->nodes[trial->to].is_blamed)
			continue;
		findings_set_node(findings, network->node_names[trial->from]);
		found(findings, GRADE_FAILURE, faults[trial->outcome].remedy,
		      "over TCP to %s, %s (%s)", network->node_names[trial->to],
		      faults[trial->outcome].what,
		      strerror((int) trial->error));
	}
}

void network_judge(struct network *network, struct findings *findings)
{
	struct node_figures usual_node;

	sum_up(network);
	usual_node = find_usual_node(network);
	findings_set_topic(findings, "network");
	findings_set_node(findings, NULL);
	if (usual_node.out.kbit_per_s)
		found_ok(
			findings,
			"a usual node has an MTU of %u, a round trip of %u us, and %.0f Mbit/s over TCP",
			usual_node.mtu, usual_node.round_trip_us,
			usual_node.out.kbit_per_s / 1e3);
	for (uint32_t i = 0; network->node_count > 1 && i < network->node_count;
	     i++) {
		struct node_figures *node = &network->nodes[i];

		findings_set_node(findings, network->node_names[i]);
		if (!node->in.tried)
			found(findings, GRADE_WARNING, "widen SrunPortRange",
			      "it found no port to listen on, so no node has tried to reach it");
		node->is_blamed =
			blame_for_failure(node, findings) ||
			blame_for_figures(node, &usual_node, findings) ||
			blame_for_fabric(node, &usual_node, findings);
	}
	report_other_failures(network, findings);
}

static void add_direction(struct json_object *to,
			  const struct direction *direction)
{
	json_add_number(to, "tried", direction->tried);
	json_add_number(to, "passed", direction->passed);
	json_add_known(to, "kbit_per_s", direction->kbit_per_s);
	json_add_known(to, "fabric_kbit_per_s", direction->fabric_kbit_per_s);
	json_add_number(to, "retransmitted_per_1000", direction->loss);
}

void network_add_json(const struct network *network, struct json_object *to)
{
	struct json_object *list = json_add_array(to, "nodes");

	for (uint32_t i = 0; i < network->node_count; i++) {
		const struct node_figures *node = &network->nodes[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "name", network->node_names[i]);
		json_add_bool(item, "stands_out", node->is_blamed);
		json_add_known(item, "mtu", node->mtu);
		json_add_known(item, "link_mbit_per_s", node->link_mbit_per_s);
		json_add_known(item, "round_trip_us", node->round_trip_us);
		add_direction(json_add_object(item, "in"), &node->in);
		add_direction(json_add_object(item, "out"), &node->out);
	}
}
