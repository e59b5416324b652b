#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# A fence that times out names the late rank, and the next fence works.
# cluster: --nodes 4 --mpi-conf PMIxTimeout=3
# transports: tcp fabric

load helper

@test "the caller's timeout comes first" {
	SLURM_PMIX_TIMEOUT=200 step -N4 -n4 pmix_timeout 2 init 2 caller
	expect_ranks 4
	expect_line "pmix_fab: fence timed out after 2 s: waiting for rank 2 on n3 (has not called PMIx_Init)"
}

@test "then SLURM_PMIX_TIMEOUT" {
	SLURM_PMIX_TIMEOUT=2 step -N4 -n4 pmix_timeout 0 init 2 default
	expect_ranks 4
	expect_line "pmix_fab: fence timed out after 2 s: waiting for rank 0 on n1 (has not called PMIx_Init)"
}

@test "then PMIxTimeout" {
	# Every member on a node must hear of it, whether the node was complete or not.
	step -N4 -n12 pmix_timeout 11 fence 3 default
	expect_ranks 12
	expect_line "pmix_fab: fence timed out after 3 s: waiting for rank 11 on n4"
	refute_match "has not called PMIx_Init"
}
