# SPDX-License-Identifier: GPL-2.0-or-later
#
# When a step is ended, who is named, and what its ranks can still save.
# cluster: --nodes 2 --conf KillWait=6

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from harm.bash

load helper
load harm

expect_saved() {
	[[ $(echo saved.*) == "$*" ]] || complain "saved: $(echo saved.*), not $*"
}

@test "ranks get SIGTERM and time to save" {
	step -N2 -n4 mpi_act save-on-term=3 barrier 3:sleep=1 3:crash hang
	expect_status 139
	expect_saved saved.0 saved.1 saved.2
	expect_said 1
}

@test "and then SIGKILL" {
	step -N2 -n4 mpi_act ignore-term barrier 3:abort=9 hang
	expect_status 9
	expect_said 1
}

@test "the rank that failed is named, not the peers that lost it" {
	for _ in 1 2 3; do
		step -N2 -n4 mpi_act barrier 3:exit=5 barrier barrier
		expect_status 5
		expect_line "pmix_fab: rank 3 on n2 exited without calling PMIx_Finalize (exit code 5)"
		expect_said 1
	done
}

@test "under srun -K, nobody is blamed for its SIGTERM" {
	step -K1 -N2 -n4 pmix_end 3 finalize 1
	expect_failure
	expect_said 0
}

@test "after a SIGTERM that ranks caught, a crash or an abort still ends the step" {
	local how

	for how in crash abort=4; do
		rm -f ready go
		hold 4 -N2 mpi_act ignore-term barrier ready await=go "3:$how" hang
		scancel --signal=TERM "$(the_job).0"
		sleep 1
		release
		conclude
		expect_failure
		expect_match "^pmix_fab: rank 3 on n2 (aborted with code 4|exited .*signal 11)"
	done
}

@test "a rank that alone gets SIGTERM ends the step" {
	hold 2 -N2 sh -c 'echo $$ >pid.$SLURM_PROCID; exec pmix_hold'
	kill -TERM "$(<pid.1)"
	conclude
	expect_status 143
	expect_line "pmix_fab: rank 1 on n2 exited without calling PMIx_Finalize (signal 15"
}

@test "a crash under a wrapper that goes on ends a step that would hang" {
	step -N2 -n4 sh -c 'mpi_act barrier 3:crash hang; exec sleep 600'
	expect_failure
	expect_line "pmix_fab: rank 3 on n2 exited without calling PMIx_Finalize"
}

@test "a rank that exits 0 gets a notice, and a fence that needs it fails" {
	local tasks

	for tasks in 2 4; do
		step -N2 -n$tasks pmix_end 1 exit 0 fence
		expect_status 0
		expect_match "^pmix_fab: fence failed: waiting for rank 1 on n. \(has exited\)"
	done
	launch_step -N2 -n2 mpi_act barrier 1:sleep=1 1:exit=0 await=go save exit=0
	eventually has_printed "pmix_fab: warning: rank 1 on n2 exited without calling"
	release
	conclude
	expect_status 0
	expect_saved saved.0
}

@test "Open MPI goes on without a late rank, and the step is ended" {
	SLURM_PMIX_TIMEOUT=4 launch_step -N2 -n2 sh -c '
		while [ $SLURM_PROCID = 1 ] && [ ! -e go ]; do sleep 0.1; done
		exec mpi_act barrier'
	eventually has_printed "timed out after 4 s: waiting for rank 1"
	release
	conclude
	refute_match "waiting for rank 0"
	((status == 0)) || expect_match "^pmix_fab: .*rank (1 on n2 started too late|. on n. (aborted|exited))"
}

@test "a batch job is cancelled or requeued, and we say nothing" {
	local how

	for how in scancel "scontrol requeuehold"; do
		rm -f ready
		bounded sbatch -N2 --output=out --wrap 'srun --mpi=pmix_fab -n4 pmix_hold 0'
		await_ready 4
		$how "$(the_job)"
		eventually has_no_agent n1
		eventually none_completing
		scancel --partition all
		output=$(<out)
		expect_said 0
	done
}

has_logged() {
	cluster-logs "$1" | grep -F -- "$2"
}

@test "a verdict and a timeout each leave a line in their node's log" {
	step -N2 -n4 pmix_end 3 abort 7 "traced abort"
	SLURM_PMIX_TIMEOUT=2 launch_step -N2 -n2 sh -c 'pmix_timeout 1 init 2 default
		until [ -e go ]; do sleep 0.1; done'
	eventually has_logged n2 "fence timed out after 2 s"
	release
	conclude
	output=$(cluster-logs n2)
	expect_line "rank 3 on n2 aborted with code 7: traced abort"
	expect_line "fence timed out after 2 s: waiting for rank 1 on n2"
}

@test "MPI_Abort with code 0 gives 0" {
	step -N2 -n4 mpi_act barrier 1:abort=0 hang
	expect_status 0
	expect_line "pmix_fab: rank 1 on n1 aborted with code 0"
}

@test "an mpi4py rank that raises is named, and ends the step" {
	SLURM_PMIX_FAB_NOTICE=1 SLURM_PMIX_TIMEOUT=4 step -N2 -n4 /usr/bin/python3 -c '
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank == 2:
    raise ValueError
MPI.COMM_WORLD.Barrier()'
	expect_status 1
	expect_match "^pmix_fab: rank 2 on n2 is finalising, while the others are not.* still open"
	expect_match "^pmix_fab: rank 2 on n2 has finalised while the others have not.*ending the step"
}

@test "a rank that only finishes early does not" {
	SLURM_PMIX_TIMEOUT=2 step -N2 -n2 mpi_act barrier 0:sleep=5 0:save
	expect_status 0
	expect_saved saved.0
}

@test "several Open MPI programs at once in each task end the step" {
	step -N2 -n2 sh -c 'for i in 1 2 3; do mpi_act barrier sleep=1 barrier & done; wait'
	expect_failure
	expect_match "^pmix_fab: the task of rank [01] on n[12] runs several MPI programs at once"
}
