/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The ways between nodes, as `pmix-fab check` measures and reports them. */
#ifndef PMIX_FAB_CHECK_PATHS_H
#define PMIX_FAB_CHECK_PATHS_H

#include "check/network.h"
#include "check/network_measure.h"
#include "link/links.h"

struct path {
	uint32_t from, to;
	enum link_way expected, way;
	uint32_t microseconds;
	/* With the fabric avoided; 0 unless that took TCP. */
	uint32_t tcp_microseconds;
	/* 0 unless it takes the fabric. */
	uint32_t kbit_per_s;
};

/* All nodes' measurements. The caller sets the first two members. */
struct paths {
	const char **node_names;
	uint32_t node_count;

	struct path *list;
	size_t count;
	/* Borrowed from what was decoded; NULL if no node has one. */
	const char *provider;
};

/* Those that a rank has its agent try: none, unless it leads its node. */
struct own_paths;

struct own_paths *paths_choose(const struct place *place);

/* As the agent has it. */
struct network_site paths_site(struct own_paths *own);

/* Wait, for a while, until each takes the best way that it should. */
void paths_settle(struct own_paths *own);

/* It holds for all that the agent sends. */
void paths_avoid_fabric(struct own_paths *own, bool avoid);
void paths_time(struct own_paths *own);

/* Writes them out, adds what the agent says of its fabric, and frees `own`. */
void paths_finish(struct own_paths *own, struct writer *out,
		  struct findings *findings);

/* Add what node `from` has measured. False if it is malformed. */
bool paths_decode(struct paths *paths, uint32_t from, struct reader *in);

bool paths_use_fabric(const struct paths *paths);

/* Give each node its best rates over the fabric. */
void paths_note_rates(const struct paths *paths, struct network *network);

void paths_judge(struct paths *paths, struct findings *findings);

/* The members "provider" and "paths" of an object. */
void paths_add_json(const struct paths *paths, struct json_object *to);

#endif
