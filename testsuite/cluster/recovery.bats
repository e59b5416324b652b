#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Going on after a rank's death.
# cluster: --nodes 3

# shellcheck disable=SC2030,SC2031 # each test has its own variables

load helper
load dynamic
load harm

# survives 'SURVIVORS' SRUN-ARGUMENT...
survives() {
	export SLURM_PMIX_FAB_RECOVERY=1
	step "${@:2}"
	expect_status 0
	[[ $(grep -oP '^rank \K\d+(?= ok$)' <<<"$output" | sort | xargs) == "$1" ]] ||
		complain "the survivors are not $1"
	expect_match "exited without calling PMIx_Finalize .*; the others go on"
	refute_match "FAILED|timed out"
}

@test "a fence ends without a rank, and without a whole node" {
	over_both survives "2 4 5" -N3 -n6 pmix_survive fence 0 1 3
}

@test "a fence of listed ranks ends when a node has no member left" {
	survives "1 2 4 5" -N3 -n6 pmix_survive list 0 3
}

@test "an open group construct ends, and the next goes without the dead" {
	survives "2 4 5" -N3 -n6 pmix_survive group 0 1 3
	survives "0 2" -N1 -n3 pmix_survive group 1
}

@test "a connect ends without the dead" {
	survives "0 1 2" -N2 -n4 pmix_survive connect 3
}

@test "a fence within one node ends too" {
	survives "0 2" -N1 -n3 pmix_survive fence 1
}

@test "a survivor's own failure is srun's, and with no survivor it fails" {
	export SLURM_PMIX_FAB_RECOVERY=1
	# shellcheck disable=SC2016 # for the task's shell
	step -N2 -n3 sh -c '[ $SLURM_PROCID = 2 ] || exec pmix_survive fence 1
		pmix_survive fence 1 && exit 3'
	expect_status 3
	step -N2 -n2 pmix_survive fence 0 1
	expect_status 137
}

@test "a rank that had finished long before has survived nothing" {
	# shellcheck disable=SC2016 # for the task's shell
	SLURM_PMIX_FAB_RECOVERY=1 hold 2 -N2 sh -c '[ $SLURM_PROCID = 0 ] || exec pmix_stuck hide
		mkdir own && cd own && ln -s ../ready . && echo >go && exec pmix_stuck hide'
	eventually has_no_agent n1
	sleep 3
	kill -SEGV "$(node-pids n2 pmix_stuck)"
	conclude
	expect_status 139
}

@test "nothing is said to wait for a dead rank" {
	SLURM_PMIX_FAB_RECOVERY=1 hold 3 -N3 pmix_stuck late
	kill -KILL "$(node-pids n3 pmix_stuck)"
	eventually has_printed "the others go on"
	bounded as-user pmix-fab status "$(the_job).0"
	expect_match '^Waiting .* for rank 1 on n2$'
	release
	conclude
	expect_status 0
}

@test "ULFM shrinks and goes on" {
	needs_open_mpi_5 ULFM
	export OMPI_MCA_mpi_ft_enable=1
	over_both survives "0 1 3" -N2 -n4 mpi_ulfm 2
}

@test "ULFM goes on without a node's only rank" {
	needs_open_mpi_5 ULFM
	OMPI_MCA_mpi_ft_enable=1 survives "1 2" -N3 -n3 mpi_ulfm 0
}

needs_ulfm_with_spawn() {
	needs_open_mpi_5 ULFM
	! pkg-config --exact-version 6.0.0rc2 ompi-c ||
		skip "Open MPI 6.0.0rc2 cannot spawn with ULFM, under mpirun either"
}

@test "ULFM hears of a spawned replacement's death too" {
	needs_ulfm_with_spawn
	export SLURM_PMIX_FAB_RECOVERY=1 OMPI_MCA_mpi_ft_enable=1
	TEST_REPLACEMENT_DIES=1 step -N3 -n3 mpi_ulfm 0 replace
	expect_status 0
	expect_line "rank 1 ok"
	expect_line "rank 2 ok"
}

@test "and of its abort, whose code is then srun's" {
	needs_ulfm_with_spawn
	export SLURM_PMIX_FAB_RECOVERY=1 OMPI_MCA_mpi_ft_enable=1
	TEST_REPLACEMENT_DIES=abort step -N3 -n3 mpi_ulfm 0 replace
	expect_status 255
	expect_line "rank 1 ok"
}
