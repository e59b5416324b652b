/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "check/ranks.h"

#include <stdlib.h>
#include <string.h>

#include "check/trial.h"
#include "util/output.h"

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

uint32_t ranks_partner(const struct place *place, uint32_t turn)
{
	uint32_t count = place->node_count;
	uint32_t gap = count <= PARTNERS_MAX + 1 || turn < PARTNERS_MAX / 2 ?
			       turn + 1 :
			       count - PARTNERS_MAX + turn;

	return (place->node + gap) % count;
}

uint32_t ranks_partner_count(const struct place *place)
{
	return place->node_count > PARTNERS_MAX ? PARTNERS_MAX :
						  place->node_count - 1;
}

/* No other job may see or take the name. */
static pmix_info_t own_range(void)
{
	return (pmix_info_t){ .key = PMIX_RANGE,
			      .flags = PMIX_INFO_REQD,
			      .value = { .type = PMIX_DATA_RANGE,
					 .data.range = PMIX_RANGE_NAMESPACE } };
}

void ranks_publish(const char *key, const void *data, size_t len)
{
	pmix_info_t infos[] = {
		{ .value = { .type = PMIX_BYTE_OBJECT,
			     .data.bo = { (char *) data, len } } },
		own_range()
	};

	memcpy(infos->key, key, strnlen(key, PMIX_MAX_KEYLEN));
	/* It fails if another rank was first, which is as good. */
	PMIx_Publish(infos, sizeof(infos) / sizeof(*infos));
}

bool ranks_look_up(const char *key, void *data, size_t len)
{
	pmix_info_t range = own_range();
	pmix_pdata_t name = { .key = "" };
	bool found;

	memcpy(name.key, key, strnlen(key, PMIX_MAX_KEYLEN));
	found = PMIx_Lookup(&name, 1, &range, 1) == PMIX_SUCCESS &&
		name.value.type == PMIX_BYTE_OBJECT &&
		name.value.data.bo.size == len;
	if (found)
		memcpy(data, name.value.data.bo.bytes, len);
	PMIx_Value_destruct(&name.value);
	return found;
}
