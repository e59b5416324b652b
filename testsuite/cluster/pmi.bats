#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# PMI-1 and PMI-2: MPICH, and Slurm's libpmi2.
# cluster: --nodes 3

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm
load dynamic

# aborts PROGRAM: its rank 2 aborts with code 42.
aborts() {
	step -N2 -n3 "$1" 2 42
	expect_status 42
	expect_line "pmix_fab: rank 2 on n2 aborted with code 42"
}

libpmi2() {
	step -N3 -n6 pmi2_client
	expect_ranks 6
	expect_line "mapping (vector,(0,3,2))"
}

@test "MPICH forms one job, and publishes names" {
	over_both passes 4 -N3 -m cyclic mpich_dynamic world names
}

@test "libpmi2: keys, attributes and names" {
	over_both libpmi2
}

@test "an abort's code reaches srun" {
	aborts mpich_abort
	aborts pmi2_client
}

@test "MPICH spawns" {
	bounded as-user mpiexec.mpich -launcher fork -n 1 mpich_dynamic spawn
	((status == 0)) || skip "this MPICH cannot spawn under its own mpiexec"
	step -N2 -n2 mpich_dynamic spawn multiple
	expect_family 2 4
}

@test "MPICH 5" {
	needs_conda
	build_with mpich other_abort mpi_abort
	build_with mpich other_dynamic mpi_dynamic
	aborts ./other_abort
	# MPICH 5 removes its own files only in MPI_Finalize.
	srun --quiet -w 'n[1-2]' find /dev/shm -name 'mpich_shm_*' -delete
	# UCX warns of requests that MPICH has left at its end.
	UCX_LOG_LEVEL=error step -N2 -n2 ./other_dynamic spawn multiple nested
	expect_family 2 7
	# Over UCX it cannot open a port, under its own mpiexec either.
	export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
	over_both passes 4 -N3 ./other_dynamic world names connect
}

intel_forms_job() {
	needs_conda
	build_with impi intel_act mpi_act
	use_intel_mpi
	step -N2 -n2 python3 -c \
		'import subprocess as s; s.run(["./intel_act", "size", "barrier"], check=True)'
	expect_status 0
	expect_line "1 of 2"
}

@test "Intel MPI forms one job over PMIx" {
	pkg-config --atleast-version 4.2 pmix || skip "it loads the system's OpenPMIx, and needs 4.2"
	SLURM_PMIX_FAB_PMI=no intel_forms_job
}

@test "Intel MPI forms one job over PMI" {
	intel_forms_job
	I_MPI_PMI_LIBRARY=libpmi2.so.0 step -N2 -n2 ./intel_act size barrier
	expect_status 0
	expect_line "1 of 2"
}

@test "a malformed or oversized line ends the step, and names the rank" {
	local send='exec 9<>"/dev/tcp/${PMI_PORT/://}"
		echo cmd=initack >&9 && read -r <&9
		((PMI_ID == 0)) || printf "$0\n" >&9; exec sleep 60'

	for line in nonsense 'cmd=%070000d'; do
		step -N2 -n2 bash -c "$send" "$line"
		expect_failure
		expect_line "rank 1 on n2 broke the PMI protocol"
	done
}

@test "the kernel knows a program's task, whatever its variables say" {
	# pyxis gives all of a node's tasks the first one's.
	step -N1 -n3 sh -c 'PMI_ID=0 mpich_act size | grep -x "$SLURM_PROCID of 3"'
	expect_status 0
	# Podman's containers are no descendants of the task.
	step -N1 -n2 sh -c 'setsid --fork mpich_act size | grep -x "$SLURM_PROCID of 2"'
	expect_status 0
}

@test "a program that has outlived its step runs by itself" {
	bounded srun --quiet --mpi=pmix_fab -w n1 printenv PMI_PORT
	PMI_PORT=$output PMI_ID=3 bounded srun --quiet --mpi=none -w n2 mpich_act size
	expect_status 0
	expect_line "0 of 1"
}

@test "a task that starts no program leaves the others theirs, unless it fails" {
	step -N2 -n4 sh -c '[ $SLURM_PROCID = 3 ] || exec mpich_act size'
	expect_status 0
	expect_number singletons "$(grep -cx '0 of 1' <<<"$output")" -eq 3
	expect_line "pmix_fab: the task of rank 3 on n2 has ended without starting a PMI program"

	step -N2 -n4 sh -c '[ $SLURM_PROCID = 3 ] && exit 2; exec mpich_act size'
	expect_failure
	expect_line "pmix_fab: rank 3 on n2 exited before calling PMI_Init"
	refute_match "of 1"
}

@test "one program whose fellow tasks do other work runs after the timeout" {
	SLURM_PMIX_TIMEOUT=2 step -N2 -n2 sh -c '
		[ $SLURM_PROCID = 1 ] || exec mpich_act size save
		until [ -e saved.0 ]; do sleep 0.1; done'
	expect_status 0
	expect_line "0 of 1"
	expect_line "pmix_fab: PMI_Init timed out after 2 s: waiting for rank 1 on n2 (has not called PMI_Init); the one"
}

@test "a crash ends the step" {
	step -N1 -n3 mpich_act barrier 1:crash hang
	expect_status 139
	expect_line "pmix_fab: rank 1 on n1 exited without calling PMI_Finalize (signal 11"
}

@test "another user is turned away" {
	hold 1 -w n1 sh -c 'echo $PMI_PORT >port; echo >ready
		until [ -e go ]; do sleep 0.1; done; exec mpich_act size'
	PMI_PORT=$(<port) PMI_ID=0 bounded on-node n1 as-user -u bob mpich_act size
	expect_failure
	release
	conclude
	expect_status 0
	expect_line "0 of 1"
	expect_line "the PMI server turned away a process of uid $(id -u bob)"
}

@test "MPICH is told to use PMI, unless the job chooses" {
	step -n1 printenv MPIR_CVAR_PMI_VERSION
	expect_line 1
	MPIR_CVAR_PMI_VERSION=x step -n1 printenv MPIR_CVAR_PMI_VERSION
	expect_line x
}

@test "PMIxFabPMI=no turns it off" {
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxFabPMI=no
	step -N2 -n2 env
	expect_match '^PMIX_RANK=1$'
	refute_match '^(PMI_|MPIR_CVAR_PMI)'
}

@test "PMI2_Job_GetRank is right, or fails and names --mpi=pmi2" {
	step -N2 -n4 pmi2_rank
	expect_status 0
	[[ $(sort <<<"$output" | xargs) == "0 of 4 1 of 4 2 of 4 3 of 4" ]]
	step -N2 -n4 sh -c 'pmi2_rank; exit'
	expect_failure
	refute_match '^0 of 4'
	expect_match '^pmix_fab: .*PMI2_Job_GetRank.*--mpi=pmi2'
	expect_said 1
}

@test "one program that waits is explained after 10 s" {
	launch_step -N2 -n2 sh -c '[ $SLURM_PROCID = 0 ] ||
		until [ -e go ]; do sleep 0.1; done; exec mpich_act size'
	eventually has_printed pmix_fab:
	release
	conclude
	expect_status 0
	expect_line "1 of 2"
	expect_match 'PMI_Init is still open after 1[0-9] s: waiting for rank 1 on n2 .*env -u PMI_PORT'
	expect_said 1
}

@test "and runs at once if another task is a PMIx rank" {
	step -N2 -n2 sh -c '[ $SLURM_PROCID = 1 ] && exec pmix_alone
		mpich_act size && echo >go'
	expect_status 0
	expect_line "0 of 1"
	expect_line "pmix_fab: one task's PMI program runs by itself"
}

@test "a farm that is ended for one task is told of --mpi=none" {
	local failure

	for failure in exit=3 abort=3; do
		step -N2 -n4 mpich_act barrier 2:$failure hang
		expect_status 3
		expect_match '^pmix_fab: rank 2 on n2 .*ending the step.*--mpi=none$'
	done
}
