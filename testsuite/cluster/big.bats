#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The largest jobs that the test cluster takes. proctrack/linuxproc would read
# all of /proc for each task.
# cluster: --nodes 32 --conf ProctrackType=proctrack/pgid

load helper

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=400

# A busy machine may take that long to start the ranks.
setup() {
	common_setup
	export SLURM_PMIX_FAB_NOTICE=0
}

@test "Open MPI on 32 nodes, over TCP" {
	SLURM_PMIX_FAB_TRANSPORT=tcp step -N32 -n32 mpi_sum
	expect_clean 32
}

@test "and over the fabric" {
	use_fabric "$(native_provider)"
	step -N32 -n32 mpi_sum
	expect_clean 32
}

# Over one transport, as it takes the whole machine and no rank can tell which.
@test "1,120 ranks" {
	local hosts=()

	use_fabric "$(native_provider)"
	for _ in {1..35}; do
		hosts+=(n{1..32})
	done
	step -N32 -n1120 -m cyclic pmix_layout "${hosts[@]}"
	expect_clean 1120
}
