/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Calls for what this device lacks, which rdma-core must not be given our
 * objects for. They are defined by symbol, as not every release declares them.
 */
#include "emulator.h"

#define REFUSE(type, name, result)               \
	type refuse_##name(void) __asm__(#name); \
	type refuse_##name(void)                 \
	{                                        \
		errno = EOPNOTSUPP;              \
		return result;                   \
	}

typedef void *object;

/* Other users of verbs, as they look for a device of their own kind. */
REFUSE(object, ibv_create_qp, NULL)
REFUSE(object, ibv_create_srq, NULL)
REFUSE(int, ibv_query_pkey, -1)

REFUSE(object, ibv_reg_dmabuf_mr, NULL)
REFUSE(int, ibv_query_qp_data_in_order, 0)
REFUSE(int, efadv_query_mr, EOPNOTSUPP)

/* These keep newer releases of efa from writing to the hardware's rings. */
REFUSE(int, efadv_query_cq, EOPNOTSUPP)
REFUSE(int, efadv_query_qp_wqs, EOPNOTSUPP)
