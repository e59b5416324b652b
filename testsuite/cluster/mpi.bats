#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Open MPI.
# cluster: --nodes 4
# transports: tcp fabric

load helper

@test "one job on four nodes" {
	step -N4 -n7 -m cyclic mpi_sum
	expect_clean 7
}

@test "pml=cm and mtl=ofi" {
	OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi \
		OMPI_MCA_mtl_ofi_provider_include='tcp;ofi_rxm' step -N3 -n3 mpi_sum
	expect_clean 3
}

@test "addresses fetched on demand" {
	OMPI_MCA_pmix_base_async_modex=1 OMPI_MCA_pmix_base_collect_data=0 \
		OMPI_MCA_mpi_add_procs_cutoff=0 step -N4 -n4 mpi_sum
	expect_clean 4
}

@test "MPI_Abort's code reaches srun" {
	step -N2 -n4 mpi_abort 2 42
	expect_status 42
	expect_line "pmix_fab: rank 2 on n2 aborted with code 42"
}
