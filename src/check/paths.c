/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/paths.h"

#include <string.h>

#include "check/timing.h"

#define WAY_COUNT (LINK_WAY_FABRIC + 1)
/* What polling may add to a round trip. */
#define FABRIC_LAG_MAX MILLISECONDS(2)

static const struct {
	const char *word, *phrase;
	/* For a path that has come down to this way. */
	const char *remedy;
} ways[WAY_COUNT] = {
	[LINK_WAY_NONE] = { NULL, "nothing",
			    "look for a stopped or overloaded pmix-fab-agent there, and at slurmd's log" },
	[LINK_WAY_RELAY] = { "relay", "the relay through srun",
			     "let the nodes connect to each other over TCP, in SrunPortRange if that is set; with several networks, set PMIxFabInterface" },
	[LINK_WAY_TCP] = { "tcp", "TCP",
			   "run `pmix-fab info` on these nodes; with EFA, put them in one availability zone, and in a security group that allows all traffic to and from itself" },
	[LINK_WAY_FABRIC] = { "fabric", "the fabric", NULL },
};

bool paths_decode(struct paths *paths, uint32_t from, struct reader *in)
{
	const char *provider = get_text(in);
	uint32_t count = get_count(in, 6 * sizeof(uint32_t));

	if (*provider)
		paths->provider = provider;
	paths->list = mem_resize(paths->list, paths->count + count + 1,
				 sizeof(*paths->list));
	while (count--) {
		struct path *path = &paths->list[paths->count++];

		path->from = from;
		path->to = get_below(in, paths->node_count);
		path->expected = get_below(in, WAY_COUNT);
		path->way = get_below(in, WAY_COUNT);
		path->microseconds = get_u32(in);
		path->tcp_microseconds = get_u32(in);
		path->kbit_per_s = get_u32(in);
	}
	return !in->failed;
}

static int compare(uint32_t a, uint32_t b)
{
	return (a > b) - (a < b);
}

static int by_time(const void *a, const void *b)
{
	const struct path *one = a, *other = b;

	return compare(one->microseconds, other->microseconds);
}

static int by_ends(const void *a, const void *b)
{
	const struct path *one = a, *other = b;

	return one->to != other->to ? compare(one->to, other->to) :
				      compare(one->from, other->from);
}

/* The paths are sorted by time. */
static void summarise(const struct paths *paths, enum link_way way,
		      struct findings *findings)
{
	const struct path *median = NULL, *slowest = NULL;
	bool named = way == LINK_WAY_FABRIC && paths->provider;
	size_t count = 0, seen = 0;

	for (size_t i = 0; i < paths->count; i++)
		count += paths->list[i].way == way;
	for (size_t i = 0; i < paths->count; i++) {
		if (paths->list[i].way != way)
			continue;
		slowest = &paths->list[i];
		if (seen++ == (count - 1) / 2)
			median = slowest;
	}
	if (median)
		found_ok(
			findings,
			"%s%s%s carries %zu of %zu paths; round trip %u us in the median, at most %u us (%s to %s)",
			ways[way].phrase, named ? " on " : "",
			named ? paths->provider : "", count, paths->count,
			median->microseconds, slowest->microseconds,
			paths->node_names[slowest->from],
			paths->node_names[slowest->to]);
}

bool paths_use_fabric(const struct paths *paths)
{
	for (size_t i = 0; i < paths->count; i++)
		if (paths->list[i].way == LINK_WAY_FABRIC)
			return true;
	return false;
}

static void compare_with_tcp(const struct paths *paths,
			     struct findings *findings)
{
	uint32_t *fabric = mem_alloc(paths->count, 2 * sizeof(*fabric));
	uint32_t *tcp = fabric + paths->count, usual, usual_tcp;
	size_t count = 0;
	bool is_slow;

	for (const struct path *path = paths->list;
	     path < paths->list + paths->count; path++) {
		if (path->way == LINK_WAY_FABRIC && path->tcp_microseconds) {
			fabric[count] = path->microseconds;
			tcp[count++] = path->tcp_microseconds;
		}
	}
	usual = median_of(fabric, count);
	usual_tcp = median_of(tcp, count);
	is_slow = usual > usual_tcp + FABRIC_LAG_MAX;
	if (count)
		found(findings, is_slow ? GRADE_WARNING : GRADE_OK,
		      is_slow ? SLOWER_REMEDY : NULL,
		      "the median round trip takes %u us over the fabric, and %u us over TCP",
		      usual, usual_tcp);
	else if (paths_use_fabric(paths))
		found(findings, GRADE_WARNING, ways[LINK_WAY_RELAY].remedy,
		      "TCP reaches none of the nodes that the fabric does");
	free(fabric);
}

/* Its fastest path is not slowed by any other slow node. */
static void name_slow_nodes(const struct paths *paths,
			    struct findings *findings)
{
	uint32_t *fastest = mem_alloc(paths->node_count, 2 * sizeof(*fastest));
	uint32_t *known = fastest + paths->node_count, usual;
	size_t count = 0;

	for (const struct path *path = paths->list;
	     path < paths->list + paths->count; path++) {
		uint32_t time =
			path->way == LINK_WAY_FABRIC ? path->microseconds : 0;

		if (time && (!fastest[path->to] || time < fastest[path->to]))
			fastest[path->to] = time;
	}
	for (uint32_t node = 0; node < paths->node_count; node++)
		if (fastest[node])
			known[count++] = fastest[node];
	usual = median_of(known, count);

	for (uint32_t node = 0; node < paths->node_count; node++) {
		findings_set_node(findings, paths->node_names[node]);
		if (stands_out(fastest[node], usual))
			found(findings, GRADE_WARNING,
			      "look at its load, its device and its cable",
			      "slow over %s: its fastest round trip takes %u us, and the median node's %u us",
			      ways[LINK_WAY_FABRIC].phrase, fastest[node],
			      usual);
	}
	free(fastest);
}

/* By node: no path to it or from it takes the way that it should. */
static bool *find_cut_off(const struct paths *paths)
{
	bool *is_cut_off = mem_alloc(paths->node_count, sizeof(*is_cut_off));

	memset(is_cut_off, true, paths->node_count * sizeof(*is_cut_off));
	for (const struct path *path = paths->list;
	     path < paths->list + paths->count; path++)
		if (path->way >= path->expected)
			is_cut_off[path->from] = is_cut_off[path->to] = false;
	return is_cut_off;
}

/* Judges the paths from `first` to `end`, which all lead to one node. */
static void judge_node(const struct paths *paths, const struct path *first,
		       const struct path *end, const bool *is_cut_off,
		       struct findings *findings)
{
	findings_set_node(findings, paths->node_names[first->to]);
	for (enum link_way way = 0; way < LINK_WAY_FABRIC; way++) {
		struct names callers = { 0 };
		char *names;

		for (const struct path *path = first; path < end; path++)
			if (path->way == way && way < path->expected &&
			    (is_cut_off[path->to] || !is_cut_off[path->from]))
				names_add(&callers,
					  paths->node_names[path->from]);
		names = names_format(&callers);
		if (callers.count)
			found(findings, GRADE_FAILURE, ways[way].remedy,
			      "reached from %s by %s%s", names,
			      ways[way].phrase, way ? " only" : "");
		free(names);
		free(callers.list);
	}
}

void paths_note_rates(const struct paths *paths, struct network *network)
{
	for (const struct path *path = paths->list;
	     path < paths->list + paths->count; path++) {
		uint32_t *out =
			&network->nodes[path->from].out.fabric_kbit_per_s;
		uint32_t *in = &network->nodes[path->to].in.fabric_kbit_per_s;

		*out = MAX(*out, path->kbit_per_s);
		*in = MAX(*in, path->kbit_per_s);
	}
}

void paths_judge(struct paths *paths, struct findings *findings)
{
	const struct path *first = paths->list;
	bool *is_cut_off;

	findings_set_topic(findings, "links");
	findings_set_node(findings, NULL);
	if (paths->node_count == 1)
		found_ok(findings, "none, as the step has one node");
	if (!paths->count)
		return;

	qsort(paths->list, paths->count, sizeof(*paths->list), by_time);
	for (enum link_way way = LINK_WAY_FABRIC; way; way--)
		summarise(paths, way, findings);
	compare_with_tcp(paths, findings);
	name_slow_nodes(paths, findings);

	qsort(paths->list, paths->count, sizeof(*paths->list), by_ends);
	is_cut_off = find_cut_off(paths);
	for (size_t i = 1; i <= paths->count; i++) {
		if (i < paths->count && paths->list[i].to == first->to)
			continue;
		judge_node(paths, first, paths->list + i, is_cut_off, findings);
		first = paths->list + i;
	}
	free(is_cut_off);
}

void paths_add_json(const struct paths *paths, struct json_object *to)
{
	struct json_object *list;

	json_add_text(to, "provider", paths->provider);
	list = json_add_array(to, "paths");
	for (size_t i = 0; i < paths->count; i++) {
		const struct path *path = &paths->list[i];
		struct json_object *item = json_add_object(list, NULL);

		json_add_text(item, "from", paths->node_names[path->from]);
		json_add_text(item, "to", paths->node_names[path->to]);
		json_add_text(item, "expected", ways[path->expected].word);
		json_add_text(item, "transport", ways[path->way].word);
		json_add_known(item, "round_trip_us", path->microseconds);
		json_add_known(item, "tcp_round_trip_us",
			       path->tcp_microseconds);
		json_add_known(item, "fabric_kbit_per_s", path->kbit_per_s);
	}
}
