#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The report at the time limit. Slurm's least limit is a minute, so the cases
# run side by side.
# cluster: --nodes 2 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm

# expect_report FILE
expect_report() {
	output=$(<"$1")
	echo "$output"
	expect_line "pmix_fab: the step has reached its time limit"
	expect_match '^pmix_fab: .*rank 1: .*take_reversed'
	expect_number lines "$(grep -c '^pmix_fab: ' <<<"$output")" -le 20
}

@test "only a step that Slurm ends for its limit says where its ranks were" {
	local run=(srun --mpi=pmix_fab -N2 -n2)

	timeout 200 "${run[@]}" --time 1 pmix_threads 2 deadlock &>job.out 3>&- &
	timeout 200 salloc -N2 -n2 "${run[@]}" --time 1 pmix_threads 2 deadlock &>step.out 3>&- &
	timeout 200 "${run[@]}" --time 1 sleep 55 &>in-time.out 3>&- &
	timeout 200 sbatch --wait -N2 -n2 --time 1 --output batch.out \
		--wrap "${run[*]} pmix_threads 2 deadlock; true" 3>&- || true
	wait
	expect_report job.out
	expect_report step.out
	eventually grep -q 'has reached its time limit' batch.out
	expect_report batch.out
	output=$(<in-time.out)
	expect_said 0
}
