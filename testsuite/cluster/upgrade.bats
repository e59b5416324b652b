#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Nodes with different builds, and the log of steps.
# cluster: --nodes 3 --mpi-conf PMIxFabLogSteps=yes

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm

# give_build NODE SED-SCRIPT: our programs and the plugin there, so edited.
give_build() {
	local file

	for file in "$CLUSTER_PREFIX"/{bin/pmix-fab,libexec/pmix_fab/pmix-fab-agent,lib/slurm/mpi_pmix_fab.so}; do
		LC_ALL=C sed -E "$2" "$file" | install /dev/stdin "$1.${file##*/}"
		on-node "$1" mount --bind "$1.${file##*/}" "$file"
		afterwards on-node "$1" umount --lazy "$file"
	done
}

other_commit() {
	local commit

	commit=$(pmix-fab --version | grep -oP 'commit \K[^,]+')
	echo "s/$commit/${commit//?/f}/g"
}

has_step_line() {
	output=$(cluster-logs n1 n2 n3 | grep -oP "\{ \"step\": \"$1\.0\".*")
}

# logged JOB FILTER: jq finds that true of the job's one line.
logged() {
	eventually has_step_line "$1"
	echo "$output"
	expect_line step
	jq -e "$2" <<<"$output"
}

@test "a step runs on through an upgrade of one node, and then the builds mix" {
	[[ ! -d $CLUSTER_PREFIX/libexec/pmix_fab/instrumented ]] || skip "these programs are wrappers"
	hold 3 -N3 pmix_stuck late
	give_build n2 "$(other_commit)"
	slurmd-restart n2
	release
	conclude
	expect_clean 3
	passes 6 -N3 mpi_sum
	bounded as-user pmix-fab check --builds -- -N3
	expect_status 0
	expect_match '^ok +build +n1,n3: pmix-fab [0-9.]+ '
	expect_match '^ok +build +n2: .*commit f+,'
}

@test "builds that do not understand each other are listed too" {
	[[ ! -d $CLUSTER_PREFIX/libexec/pmix_fab/instrumented ]] || skip "these programs are wrappers"
	give_build n2 's/wire[0-9]/wire0/g'
	hide n3 "$CLUSTER_PREFIX/bin/pmix-fab"
	bounded salloc --quiet -N3 -n6 pmix-fab check --builds
	expect_status 1
	expect_match '^FAIL +build +n2: .*wire0\), which does not work with'
	expect_match '^FAIL +build +n3: no pmix-fab runs here'
}

@test "root lists the builds of busy and drained nodes" {
	bounded pmix-fab check --builds
	expect_status 2
	expect_line "--builds needs an allocation"
	hold 2 -w n1,n2 --exclusive pmix_stuck late
	afterwards scontrol update NodeName=n3 State=RESUME
	scontrol update NodeName=n3 State=DRAIN Reason=upgrade
	bounded pmix-fab check --builds -- --no-allocate --nodelist='n[1-3]'
	expect_status 0
	expect_match '^ok +build +n1,n2,n3: pmix-fab '
	release
	conclude
}

@test "a node that hangs does not hide the builds of the others" {
	printf '#!/bin/sh\nexec sleep 600\n' | install /dev/stdin hanging
	on-node n3 mount --bind "$PWD/hanging" "$CLUSTER_PREFIX/bin/pmix-fab"
	afterwards on-node n3 umount --lazy "$CLUSTER_PREFIX/bin/pmix-fab"
	bounded as-user pmix-fab check --builds -- -N3
	expect_status 1
	expect_match '^ok +build +n1,n2: pmix-fab '
	expect_match '^FAIL +build +not all nodes have answered: .*srun has not finished after 20 s'
}

@test "each step leaves a line that says how it ended" {
	local job

	job=$(next_job)
	passes 4 -N2 pmix_fence 1 100
	logged "$job" '.end == "completed" and .ranks == 4 and .bytes.tcp > 0 and .start.launch.milliseconds > 0'
	step -N2 -n2 sh -c 'exit $SLURM_PROCID'
	logged $((job + 1)) '.end == "failed" and .failed_tasks == 1 and (.used | not)'
	SLURM_PMIX_TIMEOUT=1 step -N2 -n4 pmix_stuck late
	logged $((job + 2)) '.timeouts == 1 and (.cause | test("without calling PMIx_Finalize"))'
}

@test "so does a cancelled step, and one whose ranks fail before a node is known lost" {
	local job

	job=$(next_job)
	hold 2 -N2 pmix_stuck late
	scancel "$job.0"
	conclude
	logged "$job" '.end == "cancelled"'

	rm ready
	hold 3 -N3 mpi_act ready await=go 0:crash hang
	block n3 'iifname eth0 drop'
	release
	logged $((job + 1)) '.end == "ended by pmix_fab" and .lost_nodes == ["n3"]'
	on-node n3 nft flush ruleset
	conclude
}

@test "the manual's recipe finds the nodes that fall back to TCP" {
	local job

	job=$(next_job)
	SLURM_PMIX_FAB_PROVIDER=no_such_provider step -N2 -n2 sh -c 'pmix_barrier collect && sleep 4'
	logged "$job" '.fallbacks[0].cause | test("no_such_provider")'
	output=$(jq -r '.fallbacks[]? | .peer // .node' <<<"$output" | sort | uniq -c | sort -rn)
	expect_match '^ +1 n2$'
}
