#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# How steps end. The other ranks of pmix_end wait for ever, so a step that ends
# at all was ended by the plugin.
# cluster: --nodes 4
# transports: tcp fabric

load helper

@test "abort gives the rank, node, text and code" {
	step -N4 -n8 pmix_end 3 abort 7 "the mesh is 100% broken"
	expect_status 7
	expect_line "pmix_fab: rank 3 on n2 aborted with code 7: the mesh is 100% broken"
	refute_match "PMIx_Finalize"
}

@test "abort with a code above that of SIGKILL" {
	step -N2 -n2 pmix_end 0 abort 200 text
	expect_status 200
	expect_line "pmix_fab: rank 0 on n1 aborted with code 200: text"
}

@test "abort on one node" {
	step -N1 -n2 pmix_end 1 abort 7 text
	expect_status 7
	expect_line "pmix_fab: rank 1 on n1 aborted with code 7: text"
}

@test "a rank exits 5 without finalising" {
	step -N4 -n8 pmix_end 3 exit 5
	expect_status 5
	expect_line "pmix_fab: rank 3 on n2 exited without calling PMIx_Finalize"
	expect_line "without calling PMIx_Finalize"
}

@test "a rank is killed" {
	step -N4 -n8 pmix_end 6 kill
	expect_failure
	expect_match "^pmix_fab: rank 6 on n4 .*PMIx_Finalize"
}

@test "a program without PMIx succeeds" {
	step -N4 -n8 printenv SLURM_PROCID
	expect_status 0
	[[ $(sort -n <<<"$output") == "$(seq 0 7)" ]]
}

@test "a program without PMIx keeps its exit code, and its other tasks go on" {
	# shellcheck disable=SC2016 # for the task's shell
	step -N2 -n2 sh -c '[ $SLURM_PROCID = 1 ] && exit 5; sleep 1; echo done'
	expect_status 5
	expect_line "done"
	refute_match "pmix_fab"
}

@test "a program that does not exist" {
	step -N2 -n2 /no/such/program
	expect_status 2
	expect_line "pmix_fab"
	expect_line "pmix_fab: 2 tasks failed; "
}
