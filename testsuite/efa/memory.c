/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Memory regions. Nothing is pinned, but every key and range is checked. */
#include "emulator.h"

#undef ibv_reg_mr

struct region {
	struct ibv_mr mr;
	LIST_ENTRY(region) link;
};

static LIST_HEAD(, region) regions;
static uint32_t last_key;

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length,
			  int access)
{
	struct region *region;

	if (faults_fail("reg_mr"))
		return NULL;

	region = emulator_alloc(sizeof(*region));
	emulator_lock();
	last_key++;
	region->mr = (struct ibv_mr){ .context = pd->context,
				      .pd = pd,
				      .addr = addr,
				      .length = length,
				      .lkey = last_key,
				      .rkey = last_key };
	LIST_INSERT_HEAD(&regions, region, link);
	counter_add(COUNT_REGISTERED_BYTES, (int64_t) length);
	emulator_unlock();
	return &region->mr;
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
				uint64_t iova, unsigned int access)
{
	return ibv_reg_mr(pd, addr, length, (int) access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	struct region *region = OUTER(mr, struct region, mr);

	emulator_lock();
	LIST_REMOVE(region, link);
	counter_add(COUNT_REGISTERED_BYTES, -(int64_t) mr->length);
	emulator_unlock();
	free(region);
	return 0;
}

void *memory_of(const struct ibv_sge *piece)
{
	const struct region *region;

	LIST_FOREACH (region, &regions, link) {
		uint64_t offset = piece->addr - (uintptr_t) region->mr.addr;

		if (region->mr.lkey == piece->lkey &&
		    offset <= region->mr.length &&
		    piece->length <= region->mr.length - offset)
			return (char *) region->mr.addr + offset;
	}
	emulator_die("key %u does not cover a buffer of %u bytes", piece->lkey,
		     piece->length);
}

int ibv_fork_init(void)
{
	return 0;
}

enum ibv_fork_status ibv_is_fork_initialized(void)
{
	return IBV_FORK_UNNEEDED;
}
