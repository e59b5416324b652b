#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# PMI-1 and PMI-2: MPICH, and Slurm's libpmi2.
# cluster: --nodes 3

load helper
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

@test "another MPICH, such as conda-forge's" {
	local prefix=${PMIX_FAB_MPICH-} name

	[[ $prefix ]] || skip "PMIX_FAB_MPICH names no prefix of one"
	for name in abort dynamic; do
		cc -D_GNU_SOURCE -I"$prefix/include" -o "other_$name" \
			"$BATS_TEST_DIRNAME/../programs/mpi_$name.c" \
			-L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi
	done
	aborts ./other_abort
	# MPICH 5 removes its own files only in MPI_Finalize.
	srun --quiet -w 'n[1-2]' find /dev/shm -name 'mpich_shm_*' -delete
	step -N2 -n2 ./other_dynamic spawn multiple nested
	expect_family 2 7
	# Over UCX it cannot open a port, under its own mpiexec either.
	export MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp
	over_both passes 4 -N3 ./other_dynamic world names connect
}

@test "a malformed or oversized line ends the step, and names the rank" {
	# shellcheck disable=SC2016 # for the task's shell
	local send='((PMI_RANK == 0)) || printf "$0\n" >&"$PMI_FD"; exec sleep 60'

	for line in nonsense 'cmd=%070000d'; do
		step -N2 -n2 bash -c "$send" "$line"
		expect_failure
		expect_line "rank 1 on n2 broke the PMI protocol"
	done
}

@test "MPICH is told to use PMI, unless the job chooses" {
	step -n1 printenv MPIR_CVAR_PMI_VERSION
	expect_line 1
	MPIR_CVAR_PMI_VERSION=x step -n1 printenv MPIR_CVAR_PMI_VERSION
	expect_line x
}

@test "PMIxFabPMI=no turns it off" {
	cluster-conf --mpi-conf PMIxFabPMI=no
	step -N2 -n2 env
	expect_match '^PMIX_RANK=1$'
	refute_match '^(PMI_|MPIR_CVAR_PMI)'
}
