/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which node `pmix-fab check` blames, given made-up trials. */
#include <string.h>

#include "check/network.h"
#include "unit.h"
#include "util/macros.h"

#define NODES_MAX 5
#define BAD 1

static const struct trial sound = { .outcome = TRIAL_PASSED,
				    .mtu = 9000,
				    .link_mbit_per_s = 100000,
				    .round_trip_us = 50,
				    .kbit_per_s = 30000000,
				    .segments = 1000 };

static const struct fault {
	uint32_t node_count;
	/* What differs in the trials from the bad node, and in its fabric. */
	enum trial_outcome outcome;
	uint32_t mtu, link_mbit_per_s, kbit_per_s, retransmissions;
	uint32_t round_trip_us, fabric_in, fabric_out;
	const char *finding;
} faults[] = {
	{ 5, TRIAL_NO_CONNECTION, .finding = "no connection can be made" },
	{ 5, TRIAL_NO_ANSWER, .finding = "carry no data" },
	{ 5, TRIAL_NO_FULL_PACKETS, .finding = "none of the full MTU" },
	{ 5, TRIAL_NO_BULK, .finding = "transfers stall" },
	{ 5, TRIAL_PASSED, .round_trip_us = 5000,
	  .finding = "takes 5000 us, and the usual one 50 us" },
	{ 5, TRIAL_PASSED, .retransmissions = 50,
	  .finding = "5.0% of the packets from it" },
	{ 5, TRIAL_PASSED, .link_mbit_per_s = 25000,
	  .finding = "up at 25000 Mbit/s, and the usual one at 100000" },
	{ 5, TRIAL_PASSED, .fabric_in = 1000,
	  .finding = "the fabric carries 1.0 Mbit/s to it" },
	{ 5, TRIAL_PASSED, .fabric_out = 1000,
	  .finding = "the fabric carries 1.0 Mbit/s from it" },
	{ 2, TRIAL_PASSED, .mtu = 1500,
	  .finding = "its MTU is 1500, and the usual one 9000" },
	{ 2, TRIAL_PASSED, .kbit_per_s = 100000,
	  .finding = "TCP carries 100.0 Mbit/s from it" },
};

static struct trial make_trial(const struct fault *fault, uint32_t from,
			       uint32_t to)
{
	struct trial trial = sound;

	trial.from = from;
	trial.to = to;
	if (from == BAD || to == BAD)
		trial.round_trip_us =
			fault->round_trip_us ?: sound.round_trip_us;
	if (from != BAD)
		return trial;
	trial.outcome = fault->outcome;
	trial.mtu = fault->mtu ?: sound.mtu;
	trial.link_mbit_per_s = fault->link_mbit_per_s ?: sound.link_mbit_per_s;
	trial.kbit_per_s = fault->kbit_per_s ?: sound.kbit_per_s;
	trial.retransmissions = fault->retransmissions;
	return trial;
}

/* Returns the findings as JSON. */
static char *judge(const struct fault *fault, struct node_figures *nodes)
{
	static const char *names[NODES_MAX] = { "a", "b", "c", "d", "e" };
	struct trial trials[NODES_MAX * NODES_MAX];
	struct network network = { names, fault->node_count, nodes, trials, 0 };
	struct findings *findings = findings_create();
	struct json_object *all = json_start();

	for (uint32_t from = 0; from < fault->node_count; from++) {
		for (uint32_t to = 0; to < fault->node_count; to++)
			if (to != from)
				trials[network.trial_count++] =
					make_trial(fault, from, to);
		nodes[from].in.fabric_kbit_per_s = sound.kbit_per_s;
		nodes[from].out.fabric_kbit_per_s = sound.kbit_per_s;
	}
	nodes[BAD].in.fabric_kbit_per_s = fault->fabric_in ?: sound.kbit_per_s;
	nodes[BAD].out.fabric_kbit_per_s =
		fault->fabric_out ?: sound.kbit_per_s;
	network_judge(&network, findings);
	findings_add_json(findings, all);
	findings_destroy(findings);
	return json_to_line(all);
}

START_TEST(the_bad_node_is_blamed)
{
	const struct fault *fault = &faults[_i];
	struct node_figures nodes[NODES_MAX] = { 0 };
	char *text = judge(fault, nodes);

	ck_assert_msg(strstr(text, fault->finding), "%s", text);
	ck_assert(nodes[BAD].is_blamed);
	/* Of two nodes, nothing tells which end of a slow path is at fault. */
	for (uint32_t i = 0; !fault->kbit_per_s && i < fault->node_count; i++)
		ck_assert_int_eq(nodes[i].is_blamed, i == BAD);
	free(text);
}
END_TEST

START_TEST(sound_nodes_are_not)
{
	struct node_figures nodes[NODES_MAX] = { 0 };
	char *text =
		judge(&(struct fault){ (uint32_t) _i, .outcome = TRIAL_PASSED },
		      nodes);

	ck_assert_msg(!strstr(text, "warning") && !strstr(text, "failure"),
		      "%s", text);
	free(text);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_bad_node_is_blamed, 0,
			    ARRAY_SIZE(faults));
	tcase_add_loop_test(tests, sound_nodes_are_not, 2, NODES_MAX + 1);
}
