#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Ranks that bring another OpenPMIx than the agent's. The environments are
# conda-forge's, as scripts/lib.sh names them.
# cluster: --nodes 3

# shellcheck disable=SC2016 # for the tasks' shells

load helper

# build_client ENVIRONMENT PROGRAM: as ENVIRONMENT_PROGRAM. Some have no headers.
build_client() {
	local lib=$PMIX_FAB_CONDA/$1/lib headers=$PMIX_FAB_CONDA/$1/include

	[[ -e $headers/pmix.h ]] || headers=$PMIX_FAB_CONDA/pmix5.0/include
	cc -pthread -D_GNU_SOURCE -I"$headers" -o "$1_$2" "$BATS_TEST_DIRNAME/../programs/$2.c" \
		"$lib/libpmix.so.2" -Wl,-rpath,"$lib"
}

# has_groups ENVIRONMENT
has_groups() {
	needs_conda
	build_client "$1" pmix_fence
	build_client "$1" pmix_group
	passes 6 -N3 "./$1_pmix_fence" 3 1000
	passes 5 -N3 "./$1_pmix_group" contexts data info name
	step -N2 -n4 "./$1_pmix_group" timeout
	expect_ranks 4
	expect_line "group construct timed out after 1 s: waiting for rank 3 on n2"
}

# has_sessions ENVIRONMENT [VARIABLE=VALUE]...
has_sessions() {
	needs_conda
	build_with "$1" sessions mpi_sessions
	passes 4 -N2 env "${@:2}" ./sessions
}

@test "the agent's own release has groups" {
	passes 5 -N3 pmix_group contexts data info name
}

@test "OpenPMIx 4.2.8 has groups" {
	has_groups pmix4.2
}

@test "OpenPMIx 5.0.3 has groups" {
	has_groups pmix5.0
}

@test "OpenPMIx 6.1 has groups" {
	has_groups pmix
}

@test "one group holds ranks of four releases" {
	local environment

	needs_conda
	for environment in pmix4.2 pmix5.0 pmix; do
		build_client $environment pmix_group
	done
	printf '%s contexts data info name\n' '0,4 pmix_group' '1,5 ./pmix4.2_pmix_group' \
		'2,6 ./pmix5.0_pmix_group' '3,7 ./pmix_pmix_group' >apps
	passes 8 -N3 --multi-prog apps
}

@test "Open MPI 5.0.2 has Sessions, with OpenPMIx 4.2.8" {
	has_sessions pmix4.2
}

@test "Open MPI 5.0.5 has Sessions, with OpenPMIx 5.0.3" {
	has_sessions pmix5.0
}

@test "and with OpenPMIx 6.1" {
	has_sessions pmix5.0 LD_PRELOAD="$PMIX_FAB_CONDA/pmix/lib/libpmix.so.2"
}

@test "Open MPI 4.1.6 forms a job, with OpenPMIx 3.2" {
	needs_conda
	build_with openmpi4 sum mpi_sum
	passes 6 -N3 ./sum
}

@test "MVAPICH forms a job" {
	needs_conda
	build_with mvapich sum mpi_sum
	UCX_TLS=tcp,self FI_PROVIDER=tcp passes 4 -N2 ./sum
}

@test "a release that we do not know is refused groups, by name" {
	local ours

	needs_conda
	step -n1 printenv PMIX_VERSION
	ours=$output
	build_client pmix pmix_group
	LC_ALL=C sed 's/6\.1\./9.1./g' "$PMIX_FAB_CONDA/pmix/lib/libpmix.so.2" >libpmix.so.2
	step -N2 -n4 env LD_LIBRARY_PATH="$PMIX_FAB_CONDA/pmix/lib" LD_PRELOAD="$PWD/libpmix.so.2" \
		./pmix_pmix_group refusal
	expect_ranks 4
	expect_line "pmix_fab: "
	expect_match "its OpenPMIx 9.1.0.* the agent's is $ours"
}
