#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Steps under cgroups and proctrack/cgroup; run by scripts/guest. Slurm kills,
# or waits for, all that it tracks in a step. It drains the node if that wait
# times out, which the check after each test would see.
# cluster: --nodes 3 --cgroups --conf UnkillableStepTimeout=60

load ../helper

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=300

teardown() {
	common_teardown
	output=$(cluster-logs)
	refute_match 'STEPD TERMINATED|[Uu]nkillable|Kill task failed|error.*cgroup'
}

cgroup_of() {
	sed 's/^0:://' "/proc/$1/cgroup"
}

has_no_job_cgroup() {
	[[ ! $(find /sys/fs/cgroup -name 'job_*' -o -name 'pmix_fab_*') ]]
}

@test "the agent is outside the step's cgroup, and the tasks are inside" {
	local job agent task

	[[ -e /sys/fs/cgroup/cgroup.procs ]] || skip "this is for cgroup v2"
	step -N2 -n2 sh -c 'pmix_fence 1 100 && echo $$ >>tasks &&
		until [ -e seen ]; do sleep 1; done' &
	job=$!
	poll "$STEP_SECONDS" test -s tasks
	agent=$(cgroup_of "$(node-pids n1 pmix-fab-agent)")
	task=$(cgroup_of "$(head -n 1 tasks)")
	touch seen
	wait "$job"

	echo "agent: $agent, task: $task"
	[[ $agent == *slurmstepd.scope/system ]]
	[[ $task == *slurmstepd.scope/*/step_0/user/* ]]
}

@test "under cgroup v1, the tasks alone are in the step's groups" {
	local job agent

	[[ ! -e /sys/fs/cgroup/cgroup.procs ]] || skip "this is for cgroup v1"
	step -N2 -n2 sh -c 'pmix_fence 1 100 && cat /proc/$$/cgroup >>tasks &&
		until [ -e seen ]; do sleep 1; done' &
	job=$!
	poll "$STEP_SECONDS" test -s tasks
	agent=$(cgroup_of "$(node-pids n1 pmix-fab-agent)")
	touch seen
	wait "$job"

	echo "agent: $agent"
	grep 'freezer:.*/step_0' tasks
	[[ $agent != *step_0* ]]
}

@test "steps end without Slurm waiting for the agent" {
	step -N3 -n3 pmix_fence 2 1000
	expect_clean 3
	step -N3 -n3 true
	expect_status 0
}

@test "an agent outlives its tasks to pass a large result on" {
	step -N3 -n3 pmix_fence 1 $((2 << 20))
	expect_clean 3
}

@test "over libfabric" {
	use_fabric "$(native_provider)"
	step -N3 -n3 pmix_fence 2 100000
	expect_clean 3
}

@test "abort" {
	step -N3 -n3 pmix_end 1 abort 7 text
	expect_status 7
	expect_line "pmix_fab: rank 1 on n2 aborted with code 7: text"
}

@test "scancel" {
	local job

	step -N2 -n2 sh -c 'pmix_fence 1 100 && touch fenced && sleep 1000' &
	job=$!
	poll "$STEP_SECONDS" test -e fenced
	scancel --user alice
	wait "$job"
}

@test "an agent that grows is charged to the job" {
	local job agent

	step -N1 -n2 sh -c 'pmix_flood 64 && echo $$ >>tasks &&
		until [ -e seen ]; do sleep 1; done' &
	job=$!
	poll "$STEP_SECONDS" test -s tasks
	agent=$(grep -E '^0::|:memory:' "/proc/$(node-pids n1 pmix-fab-agent)/cgroup")
	touch seen
	wait "$job"

	echo "agent: $agent"
	grep -E '^0::.*/pmix_fab_0$|:memory:.*/job_[0-9]+$' <<<"$agent"
	poll 60 has_no_job_cgroup
}

# Slurm signals the batch script alone, and then kills srun and the head.
@test "a batch job at its time limit says where its ranks were" {
	sbatch --wait -N2 -n2 --time 2 --output out --wrap \
		"srun --mpi=pmix_fab sh -c 'trap \"sleep 5; exit\" TERM; sleep 1000 & wait'; true" || true
	poll "$STEP_SECONDS" none_completing
	output=$(<out)
	echo "$output"
	expect_line "pmix_fab: the step has reached its time limit"
	# The next srun there removes the killed one's file for tools.
	bounded on-node n1 as-user srun --mpi=pmix_fab -n1 true
}
