#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Jobs of several applications: --multi-prog, and heterogeneous jobs.
# cluster: --nodes 3 --cpus 4 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU --conf SchedulerParameters=bf_interval=1,permit_job_expansion

load helper
load dynamic

# components RANKS 'SRUN-OPTIONS'... -- PROGRAM...: each runs the program.
components() {
	local ranks=$1 options=() arguments=() words

	shift
	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	for words in "${options[@]}"; do
		read -ra words <<<"$words"
		arguments+=(: "${words[@]}" "${@:2}")
	done
	step "${arguments[@]:1}"
	expect_ranks "$ranks"
}

@test "--multi-prog, with applications whose ranks are interleaved" {
	local command="pmix_apps 8 0 1 0 2 1"

	printf '%s\n' "0,2 $command" "# comment" "1,4 $command" "* $command" >apps
	allocated '-N2 -n8' -N2 -n5 --multi-prog apps
	expect_clean 5
}

@test "components whose nodes come in descending order" {
	over_both components 5 '-w n3 -n2' '-w n[1-2] -n3' -- pmix_apps 5 0 0 1 1 1
}

sees_shared_node() {
	components 3 '-n1' '-N2 -n2' -- "$1" world attributes
	expect_line "0: application 0, universe 3, local rank 0"
	expect_line "1: application 1, universe 3, local rank 0"
	expect_line "2: application 1, universe 3, local rank 1"
}

@test "components that share a node" {
	allocate_shared_node
	over_both components 3 '-n1' '-N2 -n2' -- pmix_apps 3 0 1 1
	sees_shared_node mpi_dynamic
	scancel "$SLURM_JOB_ID"
}

@test "MPICH sees that components share a node" {
	[[ $(mpichversion --version) != *[[:space:]]5.* ]] ||
		skip "Debian's MPICH 5 puts each rank apart, under its own mpiexec too"
	allocate_shared_node
	sees_shared_node mpich_dynamic
	scancel "$SLURM_JOB_ID"
}

@test "components of a step in one allocation, which is the universe" {
	local command=(pmix_apps 12 0 0 1)

	allocated '-N3 -n12' -N2 -n2 "${command[@]}" : -N1 -n1 "${command[@]}"
	expect_clean 3
}

@test "a heterogeneous job spawns" {
	components 2 '-w n2 -n1' '-w n1 -n1' -- pmix_spawn nested
	expect_family 2 3
}

@test "a heterogeneous allocation is the universe, and spawns" {
	allocated '-N1 -n3 : -N1 -n4' -n1 pmix_apps 7 0 1 : -n1 pmix_apps 7 0 1
	expect_clean 2
	for group in 0 1; do
		allocated '-N1 -n3 : -N1 -n4' --het-group=$group -n1 pmix_spawn nested
		expect_family 1 3
	done
}

@test "a job of one application has no process set, unless its user names one" {
	allocated '-N2 -n4' -n4 pmix_apps 4 0 0 0 0
	expect_clean 4
	export TEST_NAMED=yes
	SLURM_PMIX_FAB_PSETS=set0 allocated '-N2 -n4' -n4 pmix_apps 4 0 0 0 0
	expect_clean 4
	SLURM_PMIX_FAB_PSETS=' set0, set1' components 3 '-n1' '-N2 -n2' -- pmix_apps 3 0 1 1
}
