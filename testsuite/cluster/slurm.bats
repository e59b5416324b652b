#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# How the plugin looks from Slurm: loading, settings and accounting.
# cluster: --nodes 2 --accounting --mpi-conf PMIxFabTransport=fabric --mpi-conf PMIxFabProvider=udp;ofi_rxd

load helper

step_record() {
	sacct --allusers --name="$1" --noheader --parsable2 \
		--format=jobid,state,exitcode | sed -n 's/^[0-9]*\.0|//p'
}

step_has_ended() {
	[[ $(step_record "$1") =~ ^[A-Z] && $(step_record "$1") != RUNNING* ]]
}

# Set output to the state and exit code of the step of the job with that name.
await_record() {
	poll 60 step_has_ended "$1"
	output=$(step_record "$1")
	echo "sacct: $output"
}

@test "srun --mpi=list shows us" {
	bounded srun --mpi=list
	expect_status 0
	expect_match '\<pmix_fab\>'
}

@test "the daemons load us without complaint" {
	output=$(cluster-logs)
	expect_match "slurmd version"
	refute_match "(error|fatal).*(mpi|MPI|pmix)"
}

@test "stock mpi/pmix works beside us" {
	needs_stock
	bounded srun --mpi=pmix -N1 -n2 pmix_fence 1 100
	expect_ranks 2
}

@test "scontrol show config shows our settings" {
	bounded scontrol show config
	expect_match '^PMIxFabTransport += fabric$'
	expect_match '^PMIxFabProvider += udp;ofi_rxd$'
}

@test "mpi.conf chooses the transport and the provider" {
	SLURM_PMIX_FAB_STATS=1 step -N2 -n2 pmix_fence 1 10000
	expect_ranks 2
	expect_line "pmix_fab: provider: udp;ofi_rxd"
	expect_number "fabric bytes" "$(bytes_by fabric)" -ge 20000
}

@test "a step's variable overrides mpi.conf" {
	SLURM_PMIX_FAB_STATS=1 SLURM_PMIX_FAB_TRANSPORT=tcp \
		step -N2 -n2 pmix_fence 1 10000
	expect_ranks 2
	expect_line "pmix_fab: provider: none"
}

@test "a batch job runs a step" {
	bounded sbatch -N2 -n4 --output=out \
		--wrap 'srun --mpi=pmix_fab pmix_fence 1 100 && touch succeeded'
	poll "$STEP_SECONDS" test -e succeeded
	output=$(<out)
	expect_clean 4
}

spawned_step_is_recorded() {
	sacct --allusers --name=spawns --noheader --parsable2 \
		--format=jobid,jobname,state | grep -E '^[0-9]+\.1\|pmix_spawn\|COMPLETED$'
}

@test "sacct shows finished, aborted and spawned steps" {
	step --job-name=spawns -n1 pmix_spawn basic
	expect_ranks 1
	step --job-name=finishes -N2 -n4 pmix_fence 1 100
	expect_clean 4
	step --job-name=aborts -N2 -n4 pmix_end 3 abort 7 text
	expect_status 7

	await_record finishes
	expect_match '^COMPLETED\|0:0$'
	await_record aborts
	expect_match '^(CANCELLED|FAILED)'
	refute_match '\|0:0$'
	poll 60 spawned_step_is_recorded
}

@test "sacct shows the signal of the rank that crashed" {
	local rank

	for rank in 1 2; do
		step --job-name=crashes$rank -N2 -n4 mpi_act 3:save-on-term=1 barrier $rank:crash hang
		expect_status 139
		rm saved.3
		await_record crashes$rank
		expect_match '\|0:11$'
	done
}
