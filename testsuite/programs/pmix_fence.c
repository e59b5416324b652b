/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_fence ROUNDS BYTES [GROUP]...: in each round, every rank puts BYTES,
 * fences, and checks what every other participant put. With 0 bytes, the fences
 * collect nothing.
 *
 * A GROUP is a list of ranks such as 0,3,4; the default is the whole job. A
 * rank starts the fences of all its groups before it waits for any. Odd ranks
 * take the groups, and the ranks within each, in reverse order.
 */
#include <semaphore.h>

#include "client.h"

struct group {
	pmix_proc_t *procs;
	uint32_t count;
	bool joined;
	pmix_status_t status;
};

static sem_t finished;

static uint32_t in_my_order(uint32_t index, uint32_t count)
{
	return me.rank % 2 ? count - 1 - index : index;
}

static struct group group_parse(char *list)
{
	struct group group = { .count = 1 };

	for (const char *c = list; *c; c++)
		group.count += *c == ',';
	group.procs = allocate(group.count, sizeof(*group.procs));
	for (uint32_t i = 0; list; i++) {
		pmix_rank_t rank = number(strsep(&list, ","));

		group.procs[in_my_order(i, group.count)] = proc_of(rank);
		group.joined |= rank == me.rank;
	}
	return group;
}

static void on_fence(pmix_status_t status, void *arg)
{
	struct group *group = arg;

	group->status = status;
	sem_post(&finished);
}

static void fence_groups(struct group *groups, uint32_t count, bool collect)
{
	pmix_info_t info = info_flag(PMIX_COLLECT_DATA, collect);
	uint32_t started = 0;

	for (uint32_t i = 0; i < count; i++) {
		struct group *group = &groups[in_my_order(i, count)];

		if (!group->joined)
			continue;
		group->status = PMIX_ERROR;
		CHECK(PMIx_Fence_nb(group->procs, group->count, &info, 1,
				    on_fence, group));
		started++;
	}
	for (; started; started--)
		REQUIRE(!sem_wait(&finished), "interrupted");
}

static void check_group(const struct group *group, uint32_t round, size_t bytes)
{
	uint32_t count = group->procs ? group->count : job_size;

	CHECK(group->status);
	for (uint32_t i = 0; bytes && i < count; i++)
		expect_payload(group->procs ? group->procs[i].rank : i, round,
			       bytes, true);
}

int main(int argc, char **argv)
{
	struct group *groups;
	uint32_t count, rounds;
	size_t bytes;

	REQUIRE(argc >= 3, "usage: pmix_fence ROUNDS BYTES [GROUP]...");
	rounds = number(argv[1]);
	bytes = number(argv[2]);
	sem_init(&finished, 0, 0);
	client_init();

	count = argc > 3 ? (uint32_t) argc - 3 : 1;
	groups = allocate(count, sizeof(*groups));
	groups[0].joined = true;
	for (int i = 3; i < argc; i++)
		groups[i - 3] = group_parse(argv[i]);

	for (uint32_t round = 0; round < rounds; round++) {
		if (bytes)
			put_payload(round, bytes);
		fence_groups(groups, count, bytes > 0);
		for (uint32_t i = 0; i < count; i++) {
			if (groups[i].joined)
				check_group(&groups[i], round, bytes);
		}
	}

	for (uint32_t i = 0; i < count; i++)
		free(groups[i].procs);
	free(groups);
	return client_finish();
}
