#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Spawning while slurmctld does not answer, and in a job whose nodes have changed.
# cluster: --nodes 3 --cpus 2 --conf MessageTimeout=5

load helper
load dynamic
load harm

stop_controller() {
	controller=$(<"$CLUSTER_DIR/pid/slurmctld")
	afterwards kill -CONT "$controller"
	kill -STOP "$controller"
}

# in_job COMMAND...: with the variables that a batch script of that job has.
in_job() {
	job=$(allocate "$@")
	afterwards scancel "$job"
	export SLURM_JOB_ID=$job SLURM_JOB_NODELIST='n[1-3]' SLURM_TASKS_PER_NODE='2(x3)'
}

lose_node() {
	afterwards scontrol update NodeName="$1" State=RESUME
	scontrol update NodeName="$1" State=DOWN Reason=test
}

@test "a spawn outlasts 25 s without slurmctld, and starts one child" {
	in_job -N3 -n6
	hold 1 -N1 mpi_dynamic pause spawn
	stop_controller
	release
	sleep 25
	kill -CONT "$controller"
	conclude
	expect_family 1 2
}

@test "and says what srun said, if that lasts past the timeout" {
	in_job -N3 -n6
	SLURM_PMIX_TIMEOUT=12 hold 1 -N1 mpi_dynamic pause spawn
	stop_controller
	release
	eventually has_printed "cannot spawn"
	kill -CONT "$controller"
	conclude
	expect_failure
	expect_match "^pmix_fab: rank 0 on n1 cannot spawn .*srun: error: .*(timed out|contact)"
}

@test "a later step spawns past a node that its job has lost" {
	in_job -N3 -n6 --no-kill
	lose_node n2
	step -N1 -n2 -w n1 mpi_dynamic attributes spawn
	expect_ranks 2
	expect_line "0: application 0, universe 4"
	expect_line "child 1 ok"
}

@test "and so does a step that was running" {
	in_job -N3 -n6 --no-kill
	hold 2 -N1 -w n1 mpi_dynamic pause spawn
	lose_node n2
	release
	conclude
	expect_family 2 2
}

@test "a job that was made smaller has a smaller universe" {
	in_job -N3 -n6
	scontrol update JobId="$job" NumNodes=1
	step -N1 -n1 mpi_dynamic attributes spawn
	expect_ranks 1
	expect_line "0: application 0, universe 2"
	expect_line "child 1 ok"
}
