# SPDX-License-Identifier: GPL-2.0-or-later
#
# Whoever is late, stopped or done early: the step goes on, with no false alarm.
# cluster: --nodes 4

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from harm.bash

load helper
load harm

# Long enough for a busy machine's ranks to enter a fence; and then longer.
SHORT_TIMEOUT=6
LONG_PAUSE=7

@test "a late rank gets one notice, and the job runs" {
	SLURM_PMIX_FAB_NOTICE=2 launch_step -N4 -n4 sh -c '
		while [ $SLURM_PROCID = 2 ] && [ ! -e go ]; do sleep 0.1; done
		exec pmix_fence 2 100'
	eventually has_printed "is still open"
	release
	conclude
	expect_ranks 4
	expect_match "^pmix_fab: fence is still open after 2 s: waiting for .*rank 2 on n3 \(has not called PMIx_Init\)"
	expect_said 1
}

@test "a late node gets one notice, and the job runs" {
	local prolog=$CLUSTER_DIR/prolog

	install /dev/stdin "$prolog" <<-EOF
		#!/bin/sh
		while [ \$SLURMD_NODENAME = n1 ] && [ ! -e $PWD/go ]; do /bin/sleep 0.1; done
	EOF
	cluster-conf --conf Prolog="$prolog" --conf MessageTimeout=90
	SLURM_PMIX_FAB_NOTICE=2 launch_step -N4 -n4 pmix_fence 2 100
	eventually has_printed "is still open"
	release
	conclude
	expect_ranks 4
	expect_match "^pmix_fab: fence is still open after 2 s: waiting for rank 0 on n1 \(its node has not started"
	expect_said 1
	cluster-leftovers "$STEP_SECONDS"
	cluster-conf
}

@test "a timeout that many ranks cause takes at most five lines" {
	SLURM_PMIX_TIMEOUT=2 SLURM_PMIX_FAB_NOTICE=1 step -N4 -n24 sh -c '
		[ $SLURM_LOCALID = 0 ] || exec sleep 600; exec pmix_fence 1 100'
	expect_failure
	expect_match "^pmix_fab: fence timed out after 2 s: waiting for .* and [0-9]+ more ranks$"
	expect_number "our lines" "$(grep -c '^pmix_fab: ' <<<"$output")" -le 5
}

@test "Ctrl-Z of srun holds nobody up" {
	SLURM_PMIX_FAB_SILENCE=2 hold 4 -N4 pmix_hold 0
	kill -TSTP -- "-$launched"
	kill -STOP "$launched"
	sleep 3
	release
	eventually has_no_agent n2
	kill -CONT -- "-$launched"
	conclude
	expect_clean 4
}

@test "a suspended batch job's deadlines stand still" {
	SLURM_PMIX_TIMEOUT=$SHORT_TIMEOUT SLURM_PMIX_FAB_SILENCE=2 \
		bounded sbatch -N4 --output=out \
		--wrap 'srun --mpi=pmix_fab pmix_hold 0; echo $? >status'
	await_ready 4
	scontrol suspend "$(the_job)"
	# Slurm may take two seconds to stop the tasks.
	sleep $((LONG_PAUSE + 2))
	release
	scontrol resume "$(the_job)"
	eventually test -s status
	status=$(<status) output=$(<out)
	echo "$output"
	expect_ranks 4
	expect_said 0
}

@test "an agent is stopped while its ranks are in a fence" {
	hold 2 -N1 pmix_hold 0
	as-user kill -STOP "$(agent_on n1)"
	release
	conclude
	expect_clean 2
}

keep_stopped() {
	! as-user kill -STOP "$1"
}

@test "an agent is stopped again and again, until it is gone" {
	local agent

	hold 2 -N1 sh -c 'echo >>ready; until [ -e go ]; do sleep 0.1; done'
	agent=$(agent_on n1)
	as-user kill -STOP "$agent"
	release
	eventually keep_stopped "$agent"
	conclude
	expect_status 0
}

@test "a node that finishes early has passed all on, and then refuses at once" {
	# The first node is the root, which has the most to pass on.
	launch_step -N4 -n4 pmix_early 0 1000000
	await_ready 3
	eventually has_no_agent n1
	release
	conclude
	expect_ranks 4
	expect_line "pmix_fab: fence failed: waiting for rank 0 on n1 (has exited)"
	expect_said 1
}

@test "a slow fence within a node is not blamed on a rank that exits after it" {
	passes 16 -N1 pmix_pairs
}

# To 500 KB a second, for the rest of the test.
throttle() {
	on-node "$1" tc qdisc add dev eth0 root tbf rate 4mbit burst 32kb latency 100ms
	afterwards on-node "$1" tc qdisc del dev eth0 root
}

@test "a node whose ranks have ended stays while a slow network takes its data" {
	# Not the first node, whose slurmstepd would wait for the others anyway.
	throttle n2
	passes 3 -N3 pmix_fence 1 2200000 1,2
}

@test "a node that gives up passing its data on fails the fence, and is named" {
	local stalled

	throttle n1
	launch_step -N2 -n2 pmix_fence 1 $((16 << 20))
	eventually has_printed "rank 0 ok"
	# slurmstepd would let its agent continue.
	stalled=("$(node-pids n2 slurmstepd)" "$(agent_on n2)")
	kill -STOP "${stalled[@]}"
	eventually has_no_agent n1
	kill -CONT "${stalled[@]}"
	conclude
	expect_failure
	expect_line "pmix_fab: fence failed: waiting for rank 0 on n1 (its node left before others had taken its data)"
}

@test "a time limit" {
	hold 4 -N4 sh -c 'echo >>ready; exec pmix_end 99 kill'
	scontrol update JobId="$(the_job)" EndTime=now+1
	conclude
	expect_failure
	# Nobody is blamed. The stacks come only if they could be taken in time.
	output=$(grep -vE '^pmix_fab: (the step has reached its time limit|Stacks |Others )' <<<"$output") || true
	expect_said 0
	# Slurm's own line may be lost on its way to srun.
	output=$(cluster-logs slurmctld)
	expect_line "Time limit exhausted"
}

@test "a stopped process for libfabric is continued" {
	use_fabric "$(native_provider)"
	hold 2 -N2 sh -c 'pmix_fence 1 100 >/dev/null; echo >>ready
		until [ -e go ]; do sleep 0.1; done; exec pmix_fence 3 10000'
	as-user kill -STOP "$(node-pids n2 pmix-fab-fabric)"
	release
	conclude
	expect_clean 2
}
