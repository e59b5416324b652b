#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# What ranks learn of their family and allocation, job control, heartbeats, and
# the memory of a long job.
# cluster: --nodes 3 --cpus 2

load helper
load dynamic
load harm

# in_room RANKS CHECK...: on n1 and n2, with room to spawn.
in_room() {
	allocated '-N3 -n6 --time=10' -N2 "-n$1" pmix_family "${@:2}"
}

kibibytes_of() {
	awk '/^RssAnon/ { print $2 }' "/proc/$1/status"
}

# stays_small ROUNDS CHECK KIBIBYTES: nine tenths of the rounds add no more.
stays_small() {
	export SLURM_PMIX_FAB_NOTICE=0
	local pid pids before=()

	TEST_ROUNDS=$1 launch_step -N2 -n2 pmix_family "$2"
	await_ready 2
	pids=("$(agent_on n1)" "$(agent_on n2)" "$(pgrep --parent "$launched" pmix-fab-head)")
	for pid in "${pids[@]}"; do
		before[pid]=$(kibibytes_of "$pid")
	done
	echo >go
	STEP_SECONDS=$((STEP_SECONDS + $1 / 2)) await_ready 4
	for pid in "${pids[@]}"; do
		echo "$(<"/proc/$pid/comm"): from ${before[pid]} to $(kibibytes_of "$pid") KiB"
		expect_number growth $(($(kibibytes_of "$pid") - before[pid])) -le "$3"
	done
	echo >>go
	conclude
	expect_clean 2
}

@test "a parent hears of its child's end" {
	in_room 2 completion
	expect_clean 2
}

@test "a parent finds its children among a node's peers" {
	in_room 2 peers
	expect_clean 2
}

@test "a rank signals another" {
	in_room 4 signal
	expect_clean 4
}

@test "a parent terminates and kills its children, and goes on" {
	in_room 2 end-children
	expect_ranks 2
	refute_match "^pmix_fab: "
}

@test "a parent kills one of its children, and the other goes on" {
	in_room 2 end-one-child
	expect_ranks 2
}

@test "a rank cannot signal a job of another family" {
	in_session 1 'pmix_family be-stranger' 'pmix_family stranger'
}

@test "a rank whose heartbeats stop raises the event, and srun names it" {
	in_room 4 heartbeat
	expect_ranks 4
	expect_line "pmix_fab: warning: rank 3 on n2 has sent no heartbeat for 2 s"
}

@test "a paused rank owes no heartbeats" {
	in_room 2 paused
	expect_clean 2
}

@test "the time that is left, and the allocation" {
	in_room 2 allocation
	expect_clean 2
}

# PMIX_FAB_TEST_SPAWNS=1000 takes some minutes.
@test "an ended child leaves at most 8 KiB behind" {
	local spawns=${PMIX_FAB_TEST_SPAWNS:-100}

	needs_cap
	stays_small "$spawns" many-spawns $((spawns < 700 ? spawns * 9 * 8 / 10 : 5120))
}

@test "groups that are gone do not add up" {
	needs_cap
	stays_small 3000 many-groups 1024
}

@test "reads that have timed out do not add up" {
	needs_cap
	stays_small 1000 many-timeouts 512
}
