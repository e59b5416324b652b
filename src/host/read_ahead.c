/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/read_ahead.h"

#include "host/description.h"
#include "host/openpmix/pairs.h"
#include "host/put_once.h"
#include "host/values.h"

/* Each answer of a scan is for this many times as many ranks as the last. */
#define GROWTH 16
#define RANKS_MAX 4096
#define BYTES_MAX ((size_t) 256 << 10)

struct scan {
	/* The rank after the last that it was told of, and how many that were.
	 */
	uint32_t next, count;
};

struct read_ahead {
	struct server *server;
	/* By local rank. */
	struct scan *scans;
};

struct read_ahead *read_ahead_create(struct server *server)
{
	struct read_ahead *ahead = mem_new(struct read_ahead);

	ahead->server = server;
	ahead->scans =
		mem_alloc(server->node->rank_count, sizeof(*ahead->scans));
	return ahead;
}

static bool are_put_once(const struct node *node, const struct blob *pairs)
{
	struct pair pair;

	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		if (pair.qualified || !key_is_put_once(node, pair.key))
			return false;
	return true;
}

void read_ahead_add(struct read_ahead *ahead, struct response *response,
		    uint32_t asker, uint32_t rank)
{
	struct server *server = ahead->server;
	const struct node *node = server->node;
	const struct job *job = node->job;
	struct scan *scan = &ahead->scans[job->local_rank[asker]];
	/* It passes over itself, and may know the others of its node already.
	 */
	uint32_t gap = (rank + job->rank_count - scan->next) % job->rank_count;
	uint32_t wanted = scan->count && gap <= node->rank_count ?
				  MIN(scan->count * GROWTH,
				      MIN(RANKS_MAX, job->rank_count)) :
				  1;
	uint32_t described = job->rank_node[rank];
	size_t bytes = 0;

	for (scan->count = 1; scan->count < wanted; scan->count++) {
		uint32_t next = (rank + scan->count) % job->rank_count;
		const struct blob *pairs = values_of(server->values, next);

		if (next == asker)
			continue;
		if (!pairs || (bytes += pairs->len) > BYTES_MAX ||
		    !are_put_once(node, pairs))
			break;
		if (!description_is_full(server) && !node_rank(node, next)) {
			response_take(response, next,
				      description_of_place(job, next));
			if (described != job->rank_node[next])
				response_take(
					response, PMIX_RANK_WILDCARD,
					description_of_node(
						job, job->rank_node[next]));
			described = job->rank_node[next];
		}
		response_add(response, next, pairs);
	}
	scan->next = (rank + scan->count) % job->rank_count;
}
