/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A rank's side of PING_QUERY. */
#include <pmix.h>
#include <unistd.h>

#include "check/paths.h"
#include "proto/messages.h"

/* Longer than libfabric takes to load and the links to judge a probe. */
#define SETTLE_WAIT SECONDS(8)
#define SETTLE_INTERVAL MILLISECONDS(50)
#define TIMED_CALLS 7
#define LOAD_BYTES (512 << 10)
#define LOADED_CALLS 3
#define LOAD_SPAN MILLISECONDS(500)

struct own_paths {
	struct path list[PARTNERS_MAX];
	uint32_t count;
	bool avoids_fabric;
	uint32_t load;
	struct network_site site;
	/* Of the first query that failed, after which none is made. */
	pmix_status_t status;
	/* From the last answer. */
	char *provider, *fabric;
};

struct own_paths *paths_choose(const struct place *place)
{
	struct own_paths *own = mem_new(struct own_paths);

	while (place->leads && own->count < ranks_partner_count(place)) {
		own->list[own->count].to = ranks_partner(place, own->count);
		own->count++;
	}
	return own;
}

static pmix_status_t read_answer(struct own_paths *own,
				 const pmix_value_t *answer, struct path *paths,
				 uint32_t count)
{
	struct ping_answer got;
	bool sound;

	if (answer->type != PMIX_BYTE_OBJECT)
		return PMIX_ERR_TYPE_MISMATCH;
	sound = record_decode(
			reader_of(answer->data.bo.bytes, answer->data.bo.size),
			TYPE_OF(ping_answer), &got, NO_BOUNDS) &&
		got.count == count;
	free(own->provider);
	free(own->fabric);
	own->provider = mem_strdup(sound ? got.provider : "");
	own->fabric = mem_strdup(sound ? got.fabric : "");
	for (uint32_t i = 0; sound && i < count; i++) {
		paths[i].expected = got.results[i].expected;
		paths[i].way = got.results[i].way;
		paths[i].microseconds = got.results[i].microseconds;
	}
	if (sound)
		own->site = (struct network_site){ got.address, got.first_port,
						   got.last_port };
	free(got.results);
	return sound ? PMIX_SUCCESS : PMIX_ERR_UNPACK_FAILURE;
}

/* Calls all of `paths` at once. False on failure. */
static bool ping(struct own_paths *own, struct path *paths, uint32_t count)
{
	pmix_info_t qualifiers[] = {
		{ .key = PMIX_QUERY_REFRESH_CACHE,
		  .value = { .type = PMIX_BOOL, .data.flag = true } },
		{ .key = PING_NODES, .value.type = PMIX_BYTE_OBJECT },
	};
	pmix_query_t query = {
		.keys = (char *[]){ (char *) PING_QUERY, NULL },
		.qualifiers = qualifiers,
		.nqual = ARRAY_SIZE(qualifiers),
	};
	uint32_t to[PING_NODES_MAX];
	struct writer nodes = { 0 };
	pmix_info_t *results = NULL;
	size_t result_count = 0;

	if (own->status != PMIX_SUCCESS || !own->count)
		return false;
	for (uint32_t i = 0; i < count; i++)
		to[i] = paths[i].to;
	put_record(&nodes, TYPE_OF(ping_nodes),
		   &(struct ping_nodes){ own->avoids_fabric, to, count,
					 own->load });
	qualifiers[1].value.data.bo =
		(pmix_byte_object_t){ (char *) nodes.data, nodes.len };

	own->status = PMIx_Query_info(&query, 1, &results, &result_count);
	if (own->status == PMIX_SUCCESS)
		own->status = result_count ? read_answer(own, &results->value,
							 paths, count) :
					     PMIX_ERR_NOT_FOUND;
	if (results)
		PMIX_INFO_FREE(results, result_count);
	free(nodes.data);
	return own->status == PMIX_SUCCESS;
}

struct network_site paths_site(struct own_paths *own)
{
	ping(own, NULL, 0);
	return own->site;
}

/* A link starts on whichever way is open first, and then moves up. */
void paths_settle(struct own_paths *own)
{
	usec_t deadline = clock_now() + SETTLE_WAIT;

	while (ping(own, own->list, own->count) && clock_now() < deadline) {
		bool settled = true;

		for (uint32_t i = 0; i < own->count; i++)
			settled &= own->list[i].way >= own->list[i].expected;
		/* With no endpoint, and a reason for that, none will come. */
		if (settled || (!*own->provider && *own->fabric))
			return;
		usleep(SETTLE_INTERVAL);
	}
}

void paths_avoid_fabric(struct own_paths *own, bool avoid)
{
	own->avoids_fabric = avoid;
	ping(own, NULL, 0);
}

/* The fastest call has waited least for other work. */
static void time_path(struct own_paths *own, struct path *path, usec_t deadline)
{
	struct path tried = *path;
	uint32_t fastest = UINT32_MAX, calls = 0;

	while (calls < TIMED_CALLS && tried.way && ping(own, &tried, 1)) {
		/* A link leaves the fabric while a busy peer is silent. */
		if (!own->avoids_fabric && tried.way < path->way &&
		    clock_now() < deadline) {
			usleep(SETTLE_INTERVAL);
			continue;
		}
		fastest = MIN(fastest, tried.microseconds);
		calls++;
	}
	tried.microseconds = tried.way ? fastest : 0;
	if (!own->avoids_fabric)
		*path = tried;
	else if (tried.way == LINK_WAY_TCP)
		path->tcp_microseconds = fastest;
}

/* A fabric that drops long messages loses the path here. */
static void measure_rate(struct own_paths *own, struct path *path)
{
	usec_t until = clock_now() + LOAD_SPAN;
	struct path loaded = *path;
	bool any_by_fabric = false;

	own->load = LOAD_BYTES;
	for (int i = 0;
	     i < LOADED_CALLS && clock_now() < until && ping(own, &loaded, 1);
	     i++) {
		if (loaded.way != LINK_WAY_FABRIC)
			continue;
		any_by_fabric = true;
		path->kbit_per_s = (uint32_t) MAX(
			path->kbit_per_s, (uint64_t) LOAD_BYTES * NBBY * 1000 /
						  MAX(loaded.microseconds, 1));
	}
	own->load = 0;
	if (!any_by_fabric)
		path->way = loaded.way;
}

void paths_time(struct own_paths *own)
{
	usec_t deadline = clock_now() + SETTLE_WAIT;

	for (uint32_t i = 0; i < own->count; i++)
		time_path(own, &own->list[i], deadline);
	for (uint32_t i = 0; i < own->count && !own->avoids_fabric; i++)
		if (own->list[i].way == LINK_WAY_FABRIC)
			measure_rate(own, &own->list[i]);
}

static void judge_agent(const struct own_paths *own, struct findings *findings)
{
	findings_set_topic(findings, "fabric");
	if (own->status != PMIX_SUCCESS)
		found(findings, GRADE_FAILURE,
		      "install the same pmix_fab everywhere",
		      "the agent does not measure its links: %s",
		      PMIx_Error_string(own->status));
	else if (own->count && *own->provider)
		found_ok(findings, "%s", own->fabric);
	else if (own->count && *own->fabric)
		found(findings, GRADE_FAILURE, NO_ENDPOINT_REMEDY,
		      "the agent has no endpoint: %s", own->fabric);
}

void paths_finish(struct own_paths *own, struct writer *out,
		  struct findings *findings)
{
	uint32_t count = own->status == PMIX_SUCCESS ? own->count : 0;

	judge_agent(own, findings);
	put_text(out, own->provider);
	put_u32(out, count);
	for (const struct path *path = own->list; count--; path++) {
		put_u32(out, path->to);
		put_u32(out, path->expected);
		put_u32(out, path->way);
		put_u32(out, path->microseconds);
		put_u32(out, path->tcp_microseconds);
		put_u32(out, path->kbit_per_s);
	}
	free(own->provider);
	free(own->fabric);
	free(own);
}
