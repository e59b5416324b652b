/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/read_ahead.h"

#include <string.h>

#include "host/description.h"
#include "host/openpmix/pairs.h"
#include "host/values.h"
#include "util/text.h"

/* Each answer of a scan is for this many times as many ranks as the last. */
#define GROWTH 16
#define RANKS_MAX 4096
#define BYTES_MAX ((size_t) 256 << 10)

/* How the keys begin that a library puts once in a process's life. */
static const char *const put_once[] = {
	/* Open MPI and its OpenSHMEM name a key for its component. */
	"btl.",
	"mtl.",
	"pml.",
	"smsc.",
	"osc.",
	"coll.",
	"spml.",
	"opal.",
	"ompi.",
	"OMPI_",
	"pmix.",
	/* Sandia OpenSHMEM. */
	"shmem-",
	/* MPICH counts its exchanges. */
	"-allgather-",
	"-bcast-",
	/* So does NVSHMEM. */
	"BOOTSTRAP-ALLGATHER-",
	"BOOTSTRAP-ALLTOALL-",
};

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

static bool is_listed(const char *list, const char *key)
{
	while (list && *(list += strspn(list, ", \t"))) {
		size_t len = strcspn(list, ", \t");

		if (!strncmp(list, key, len))
			return true;
		list += len;
	}
	return false;
}

static bool is_put_once(const struct node *node, const char *key)
{
	for (size_t i = 0; i < ARRAY_SIZE(put_once); i++)
		if (text_starts_with(key, put_once[i]))
			return true;
	return is_listed(node->step->settings.text[SETTING_PUT_ONCE], key);
}

static bool are_put_once(const struct node *node, const struct blob *pairs)
{
	struct pair pair;

	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		if (pair.qualified || !is_put_once(node, pair.key))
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
