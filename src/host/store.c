/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx 4.2 and 5.0 leak a copy of all that a fence collects, so a job that
 * keeps fencing would reach the agent's cap. There, we file each rank's part in
 * the store ourselves, and free it.
 */
#include "host/private_api.h"

#include "host/internals.h"
#include "host/server.h"

#if PMIX_VERSION_MAJOR < 6

static pmix_status_t store_rank(pmix_gds_base_ctx_t context, pmix_proc_t *proc,
				pmix_gds_modex_key_fmt_t format, char **keys,
				pmix_buffer_t *part)
{
	pmix_status_t status = PMIX_SUCCESS;

	while (status == PMIX_SUCCESS) {
		pmix_kval_t *pair = PMIX_NEW(pmix_kval_t);

		status = pmix_gds_base_modex_unpack_kval(format, part, keys,
							 pair);
		if (status == PMIX_SUCCESS)
			PMIX_GDS_STORE_KV(status, pmix_globals.mypeer, proc,
					  PMIX_REMOTE, pair);
		PMIX_RELEASE(pair);
	}
	free(part->base_ptr);
	part->base_ptr = NULL;
	return status == PMIX_ERR_UNPACK_READ_PAST_END_OF_BUFFER ?
		       PMIX_SUCCESS :
		       status;
}

static pmix_status_t store_collected(struct pmix_namespace_t *job,
				     pmix_buffer_t *data, void *tracker)
{
	return pmix_gds_base_store_modex(job, data, NULL, store_rank, tracker);
}

void store_attach(void)
{
	if (internals_match())
		pmix_globals.mypeer->nptr->compat.gds->store_modex =
			store_collected;
}

#else

void store_attach(void)
{
}

#endif
