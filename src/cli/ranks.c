/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/ranks.h"

#include <stdlib.h>

#include "cli/output.h"

static pmix_proc_t self;

void ranks_require(pmix_status_t status, const char *what)
{
	if (status != PMIX_SUCCESS)
		exit(complain(
			EXIT_FAILURE,
			"rank %u cannot %s: %s; run `pmix-fab check` on its node without srun",
			self.rank, what, PMIx_Error_string(status)));
}

pmix_value_t *ranks_get(pmix_rank_t rank, const char *key,
			pmix_data_type_t type)
{
	const pmix_info_t here = {
		.key = PMIX_IMMEDIATE,
		.value = { .type = PMIX_BOOL, .data.flag = true },
	};
	pmix_value_t *value = NULL;
	pmix_proc_t proc = self;

	proc.rank = rank;
	if (PMIx_Get(&proc, key, &here, 1, &value) != PMIX_SUCCESS)
		return NULL;
	if (value->type == type)
		return value;
	PMIX_VALUE_RELEASE(value);
	return NULL;
}

uint32_t ranks_get_number(pmix_rank_t rank, const char *key,
			  pmix_data_type_t type)
{
	pmix_value_t *value = ranks_get(rank, key, type);
	uint32_t number;

	ranks_require(value ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND,
		      "read its job's data");
	number = type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
	PMIX_VALUE_RELEASE(value);
	return number;
}

void ranks_exchange(const char *key, void *data, size_t len)
{
	const pmix_info_t collect = {
		.key = PMIX_COLLECT_DATA,
		.value = { .type = PMIX_BOOL, .data.flag = true },
	};
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { data, len } };

	if (len)
		ranks_require(PMIx_Put(PMIX_GLOBAL, key, &value),
			      "put a value");
	ranks_require(PMIx_Commit(), "commit");
	ranks_require(PMIx_Fence(NULL, 0, &collect, 1), "complete a fence");
}

void ranks_barrier(void)
{
	ranks_require(PMIx_Fence(NULL, 0, NULL, 0), "complete a fence");
}

void ranks_join(struct place *place)
{
	ranks_require(PMIx_Init(&self, NULL, 0), "reach its agent");
	*place = (struct place){
		.rank = self.rank,
		.rank_count = ranks_get_number(PMIX_RANK_WILDCARD,
					       PMIX_JOB_SIZE, PMIX_UINT32),
		.node = ranks_get_number(self.rank, PMIX_NODEID, PMIX_UINT32),
		.node_count = ranks_get_number(PMIX_RANK_WILDCARD,
					       PMIX_NUM_NODES, PMIX_UINT32),
		.leads = !ranks_get_number(self.rank, PMIX_LOCAL_RANK,
					   PMIX_UINT16),
	};
}

pmix_value_t *ranks_get_next(uint32_t *rank, uint32_t rank_count,
			     const char *key)
{
	pmix_value_t *value = NULL;

	for (; !value && *rank < rank_count; ++*rank)
		if (!ranks_get_number(*rank, PMIX_LOCAL_RANK, PMIX_UINT16))
			value = ranks_get(*rank, key, PMIX_BYTE_OBJECT);
	return value;
}
