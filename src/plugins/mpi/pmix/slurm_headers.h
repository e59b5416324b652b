/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Slurm's private headers, which are not ours to warn about. */
#ifndef PMIX_FAB_PLUGIN_SLURM_HEADERS_H
#define PMIX_FAB_PLUGIN_SLURM_HEADERS_H

#pragma GCC system_header

#define USE_ALIAS 1

#include "slurm/slurm.h"
#include "slurm/slurm_errno.h"
#include "src/common/slurm_xlator.h"

#include "src/common/env.h"
#include "src/common/hostlist.h"
#include "src/common/parse_config.h"
#include "src/common/parse_time.h"
#include "src/common/read_config.h"
#include "src/common/run_in_daemon.h"
#include "src/common/slurm_protocol_api.h"
#include "src/common/xmalloc.h"
#include "src/common/xstring.h"

#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 2, 0)
#include "src/interfaces/mpi.h"
#else
#include "src/common/slurm_mpi.h"
#endif

#endif
