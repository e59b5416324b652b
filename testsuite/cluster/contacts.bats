#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Past 32 nodes, agents learn each other's addresses beside the first fence.
# cluster: --nodes 48 --conf ProctrackType=proctrack/pgid

load helper

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=400

@test "fences on 48 nodes, and then each reads from every other" {
	SLURM_PMIX_FAB_NOTICE=0 SLURM_PMIX_FAB_STATS=1 step -N48 -n48 \
		sh -c 'pmix_fence 2 100 >/dev/null && pmix_modex 100'
	expect_ranks 48
	expect_number "TCP bytes" "$(bytes_by tcp)" -ge $((48 * 47 * 100))
}
