#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Jobs in namespaces of their own, with Slurm 25.11 or later; run by
# scripts/platforms.
# cluster: --nodes 2 --cgroups

# shellcheck disable=SC2016 # for the tasks' shells

load ../helper
load ../harm

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=300

setup_file() {
	cat >/etc/slurm/namespace.yaml <<-EOF
		defaults:
		  auto_base_path: true
		  base_path: $CLUSTER_DIR/private-%n
		  clone_ns_flags: CLONE_NEWPID
	EOF
	cluster-conf --conf NamespaceType=namespace/linux --conf PrologFlags=Contain
}

@test "Open MPI and MPICH form a job" {
	step -n1 readlink /proc/self/ns/pid
	expect_status 0
	[[ $output != "$(readlink /proc/self/ns/pid)" ]]
	passes 4 -N2 mpi_sum
	passes 4 -N2 mpich_dynamic world
}

@test "a rank's death ends the step" {
	step -N2 -n4 pmix_end 3 kill
	expect_failure
	expect_match "^pmix_fab: rank 3 on n2 "
}

@test "two jobs on a node keep their ranks apart" {
	local job

	for job in 1 2; do
		timeout "$STEP_SECONDS" srun --quiet --mpi=pmix_fab -N1 -w n1 -n$((job + 1)) \
			--overcommit --oversubscribe sh -c 'echo $PMI_PORT >port.$0; printf . >>ready
			until [ -e go ]; do sleep 0.5; done; mpich_act size' $job &>out.$job 3>&- &
	done
	poll "$STEP_SECONDS" has_bytes ready 5
	release
	wait
	expect_number addresses "$(sort -u port.* | wc -l)" -eq 2
	for job in 1 2; do
		diff <(seq -f "%g of $((job + 1))" 0 $job) <(sort out.$job)
	done
}
