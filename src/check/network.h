/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Which node is to blame for what the trials over TCP have shown. A healthy
 * node does well with some partner, so a node is judged by its best trials.
 */
#ifndef PMIX_FAB_CHECK_NETWORK_H
#define PMIX_FAB_CHECK_NETWORK_H

#include "check/trial.h"
#include "cli/findings.h"

/* A node's best figures in one direction, each 0 if it is not known. */
struct direction {
	uint32_t tried, passed;
	/* The trial that got furthest. */
	const struct trial *best;
	uint32_t kbit_per_s, fabric_kbit_per_s;
	/* Of all its segments, per thousand. */
	uint32_t loss;
};

struct node_figures {
	struct direction in, out;
	uint32_t mtu, link_mbit_per_s, round_trip_us;
	bool is_blamed;
};

/* The caller sets the first three members, and frees the lists. */
struct network {
	const char **node_names;
	uint32_t node_count;
	struct node_figures *nodes;

	struct trial *trials;
	size_t trial_count;
};

/* Add what node `from` has measured. False if it is malformed. */
bool network_decode(struct network *network, uint32_t from, struct reader *in);

void network_judge(struct network *network, struct findings *findings);

/* The member "nodes" of an object. */
void network_add_json(const struct network *network, struct json_object *to);

#endif
