#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Job, node and rank data. pmix_layout gets the host that each rank should have.
# cluster: --nodes 4
# transports: tcp fabric

load helper

@test "one rank" {
	step -N1 -n1 pmix_layout n1
	expect_clean 1
}

@test "one node" {
	step -N1 -n3 pmix_layout n1 n1 n1
	expect_clean 3
}

@test "block" {
	step -N4 -n8 -m block pmix_layout n{1,1,2,2,3,3,4,4}
	expect_clean 8
}

@test "uneven" {
	step -N3 -n7 -m block pmix_layout n{1,1,1,2,2,3,3}
	expect_clean 7
}

@test "cyclic" {
	step -N3 -n7 -m cyclic pmix_layout n{1,2,3,1,2,3,1}
	expect_clean 7
}

@test "plane" {
	step -N3 -n10 -m plane=2 pmix_layout n{1,1,2,2,3,3,1,1,2,2}
	expect_clean 10
}

@test "arbitrary" {
	local hosts=(n3 n1 n3 n4 n1 n3)

	printf '%s\n' "${hosts[@]}" >hosts
	SLURM_HOSTFILE=hosts step -n6 -m arbitrary pmix_layout "${hosts[@]}"
	expect_clean 6
}

@test "part of an allocation" {
	bounded salloc --quiet -N4 srun --mpi=pmix_fab -N2 -n4 -w n2,n4 \
		pmix_layout n{2,2,4,4}
	expect_clean 4
}

@test "two steps at once on the same nodes" {
	bounded salloc --quiet -N2 bash -ec '
		srun --mpi=pmix_fab --overlap -n3 pmix_layout n1 n1 n2 >first &
		srun --mpi=pmix_fab --overlap -n4 -m cyclic pmix_layout n1 n2 n1 n2
		wait $!'
	expect_clean 4
	output=$(<first)
	expect_clean 3
}
