/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A rank's side of PING_QUERY. */
#include <pmix.h>
#include <unistd.h>

#include "cli/paths.h"
#include "proto/messages.h"

/* Up to here each node calls all others; beyond, those 2^k places after it. */
#define ALL_PAIRS_NODES_MAX 33
/* Longer than libfabric takes to load and the links to judge a probe. */
#define SETTLE_WAIT SECONDS(8)
#define SETTLE_INTERVAL MILLISECONDS(50)
#define TIMED_CALLS 7

static uint32_t choose_peers(uint32_t node, uint32_t node_count,
			     struct path paths[PING_NODES_MAX])
{
	bool all = node_count <= ALL_PAIRS_NODES_MAX;
	uint32_t count = 0;

	for (uint32_t gap = 1; gap < node_count; gap = all ? gap + 1 : 2 * gap)
		paths[count++] =
			(struct path){ .to = (node + gap) % node_count };
	return count;
}

static pmix_status_t read_answer(const pmix_value_t *answer, struct path *paths,
				 uint32_t count, char **provider)
{
	struct ping_answer got;
	bool sound;

	if (answer->type != PMIX_BYTE_OBJECT)
		return PMIX_ERR_TYPE_MISMATCH;
	sound = record_decode(
			reader_of(answer->data.bo.bytes, answer->data.bo.size),
			TYPE_OF(ping_answer), &got, NO_BOUNDS) &&
		got.count == count;
	free(*provider);
	*provider = mem_strdup(sound ? got.provider : "");
	for (uint32_t i = 0; sound && i < count; i++) {
		paths[i].expected = got.results[i].expected;
		paths[i].way = got.results[i].way;
		paths[i].microseconds = got.results[i].microseconds;
	}
	free(got.results);
	return sound ? PMIX_SUCCESS : PMIX_ERR_UNPACK_FAILURE;
}

/* Calls all of `paths` at once. */
static pmix_status_t ping(struct path *paths, uint32_t count, char **provider)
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
	pmix_status_t status;

	for (uint32_t i = 0; i < count; i++)
		to[i] = paths[i].to;
	put_record(&nodes, TYPE_OF(ping_nodes),
		   &(struct ping_nodes){ to, count });
	qualifiers[1].value.data.bo =
		(pmix_byte_object_t){ (char *) nodes.data, nodes.len };

	status = PMIx_Query_info(&query, 1, &results, &result_count);
	if (status == PMIX_SUCCESS)
		status = result_count ? read_answer(&results->value, paths,
						    count, provider) :
					PMIX_ERR_NOT_FOUND;
	if (results)
		PMIX_INFO_FREE(results, result_count);
	free(nodes.data);
	return status;
}

/* A link starts on whichever way is open first, and then moves up. */
static pmix_status_t settle(struct path *paths, uint32_t count, char **provider)
{
	usec_t deadline = clock_now() + SETTLE_WAIT;

	for (;;) {
		pmix_status_t status = ping(paths, count, provider);
		bool settled = true;

		for (uint32_t i = 0; i < count; i++)
			settled &= paths[i].way >= paths[i].expected;
		if (status != PMIX_SUCCESS || settled || clock_now() > deadline)
			return status;
		usleep(SETTLE_INTERVAL);
	}
}

/* The fastest call has waited least for other work. */
static pmix_status_t time_path(struct path *path, char **provider)
{
	pmix_status_t status = PMIX_SUCCESS;
	uint32_t fastest = UINT32_MAX;

	for (int i = 0; i < TIMED_CALLS && path->way && !status; i++) {
		status = ping(path, 1, provider);
		fastest = MIN(fastest, path->microseconds);
	}
	path->microseconds = path->way ? fastest : 0;
	return status;
}

void paths_measure(uint32_t node, uint32_t node_count, struct writer *out,
		   struct findings *findings)
{
	struct path paths[PING_NODES_MAX];
	uint32_t count = choose_peers(node, node_count, paths);
	char *provider = NULL;
	pmix_status_t status =
		count ? settle(paths, count, &provider) : PMIX_SUCCESS;

	for (uint32_t i = 0; i < count && status == PMIX_SUCCESS; i++)
		status = time_path(&paths[i], &provider);
	if (status != PMIX_SUCCESS) {
		findings_set_topic(findings, "links");
		found(findings, GRADE_FAILURE,
		      "install the same pmix_fab everywhere",
		      "the agent does not measure its links: %s",
		      PMIx_Error_string(status));
		count = 0;
	}

	put_text(out, provider);
	put_u32(out, count);
	for (uint32_t i = 0; i < count; i++) {
		put_u32(out, paths[i].to);
		put_u32(out, paths[i].expected);
		put_u32(out, paths[i].way);
		put_u32(out, paths[i].microseconds);
	}
	free(provider);
}
