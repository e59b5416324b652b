#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Fences. pmix_fence takes rounds, bytes for each rank, and lists of ranks.
# cluster: --nodes 5
# transports: tcp fabric

load helper

@test "with data" {
	step -N5 -n10 pmix_fence 1 1000
	expect_clean 10
}

@test "without data" {
	step -N5 -n10 pmix_fence 1 0
	expect_clean 10
}

@test "back to back, with data" {
	step -N5 -n7 pmix_fence 50 64
	expect_clean 7
}

@test "back to back, without data" {
	step -N5 -n7 pmix_fence 500 0
	expect_clean 7
}

@test "nobody leaves a fence with data early" {
	step -N5 -n7 pmix_barrier collect
	expect_clean 7
}

@test "nobody leaves a fence without data early" {
	step -N5 -n7 pmix_barrier empty
	expect_clean 7
}

@test "a subset, while the other ranks leave" {
	step -N5 -n10 pmix_fence 3 100 3,6,7,9
	expect_clean 10
}

@test "a subset on one node" {
	step -N2 -n6 pmix_fence 3 100 3,5
	expect_clean 6
}

@test "disjoint subsets on the same nodes" {
	step -N4 -n8 pmix_fence 10 100 0,2,4,6 1,3,5,7
	expect_clean 8
}

@test "overlapping subsets, with data" {
	step -N5 -n10 pmix_fence 10 100 0,1,2,5 2,5,7 1,2,7,9 0,1,2,3,4,5,6,7,8,9
	expect_clean 10
}

@test "overlapping subsets, without data" {
	step -N5 -n10 pmix_fence 50 0 0,1,2,5 2,5,7 1,2,7,9 0,1,2,3,4,5,6,7,8,9
	expect_clean 10
}

@test "64 MB in total" {
	step -N4 -n4 pmix_fence 1 $((16 << 20))
	expect_clean 4
}

@test "if one rank asks to collect data, all get it" {
	passes 9 -N3 pmix_collect 4
	passes 9 -N3 pmix_collect 0 1 2
	passes 3 -N1 pmix_collect 0
	SLURM_PMIX_FAB_RECOVERY=1 passes 9 -N3 pmix_collect 8
}
