#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Groups, queries, logging and events.
# cluster: --nodes 3

load helper
load dynamic

@test "groups have unique context ids, and bring their members' data" {
	over_both passes 5 -N3 pmix_group contexts data
}

@test "members tell their group a value each" {
	over_both passes 5 -N3 pmix_group info
}

@test "a group construct times out on every node, and can be tried again" {
	step -N2 -n4 pmix_group timeout
	expect_ranks 4
	expect_line "group construct timed out after 1 s: waiting for rank 3 on n2"
}

@test "queries, and events of each range" {
	over_both passes 5 -N3 pmix_services namespaces peers processes event ranges
}

@test "an application's event does not end the step" {
	passes 4 -N2 pmix_services alarms
}

@test "what is not served is refused" {
	passes 3 -N2 pmix_services unserved
}

@test "PMIx_Log reaches srun's output, as text" {
	bounded bash -c 'srun --quiet --mpi=pmix_fab -N2 pmix_services log 2>errors'
	expect_ranks 2
	expect_line "logged out"
	output=$(<errors)
	expect_match '^logged .+\[2Jerr$'
	refute_match $'\e'
}

@test "MPI Sessions, and communicators from groups" {
	needs_open_mpi_5 "MPI Sessions"
	over_both passes 4 -N2 mpi_sessions
	OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi \
		OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm' passes 4 -N2 mpi_sessions
}
