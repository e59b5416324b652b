#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Going on after a node's loss.
# cluster: --nodes 4 --cpus 4 --accounting

load helper
load dynamic
load harm

setup() {
	common_setup
	export SLURM_PMIX_FAB_RECOVERY=1 SLURM_PMIX_FAB_SILENCE=3 TEST_NODE_GOES=1
	export OMPI_MCA_mpi_ft_enable=1
}

cut_off() {
	afterwards on-node "$1" ip link set eth0 up
	on-node "$1" ip link set eth0 down
}

# switch_off NODE...: nothing of a step is left there, and nobody is told.
switch_off() {
	local node

	for node; do
		cut_off "$node"
		afterwards forget_step_on "$node"
	done
	for node; do
		# shellcheck disable=SC2046 # a list of pids
		kill -KILL $(node-pids "$node" 'slurmstepd|pmix.*|mpi_.*')
	done
	afterwards cluster-restart
}

forget_step_on() {
	forget_stepd "$1"
	on-node "$1" sh -c "rm -rf $CLUSTER_DIR/spool/pmix.* /tmp/spmix_* /dev/shm/*"
}

# expect_survivors 'RANKS' LINE
expect_survivors() {
	conclude
	expect_status 0
	[[ $(grep -oP '^rank \K\d+(?= ok$)' <<<"$output" | sort | xargs) == "$1" ]] ||
		complain "the survivors are not $1"
	expect_line "pmix_fab: $2; the others go on"
	expect_said 1
}

@test "fences go on without the first node" {
	hold 8 -N4 --no-kill pmix_survive fence 0 1
	switch_off n1
	expect_survivors "2 3 4 5 6 7" "n1 is lost, with 2 ranks"
}

@test "and without another, over the fabric; as do groups" {
	use_fabric "$(native_provider)"
	hold 8 -N4 --no-kill pmix_survive group 4 5
	switch_off n3
	expect_survivors "0 1 2 3 6 7" "n3 is lost, with 2 ranks"
}

@test "two agents die at once, and their ranks are killed" {
	local agents

	hold 4 -N4 --no-kill pmix_survive connect 0 2
	agents=("$(agent_on n1)" "$(agent_on n3)")
	kill -KILL "${agents[@]}"
	expect_survivors "1 3" "n1 and n3 are lost, with 2 ranks"
}

@test "a node whose slurmstepd dies is lost" {
	hold 4 -N4 --no-kill pmix_survive list 3
	afterwards forget_step_on n4
	afterwards cluster-restart
	kill -KILL "$(node-pids n4 slurmstepd)"
	expect_survivors "0 1 2" "n4 is lost, with rank 3"
	eventually has_no_agent n4
}

@test "a node that is cut off ends its ranks before the others go on, and stays out" {
	local life

	TEST_HOLD=1 hold 4 -N4 --no-kill pmix_survive fence 1
	block n2 'iifname eth0 drop'
	eventually has_bytes heard 1
	life=$(stat -c %s alive)
	bounded as-user pmix-fab status "$(the_job).0"
	expect_match 'rank 1 on n2.*: lost'
	on-node n2 nft flush ruleset
	eventually has_no_agent n2
	expect_number "its signs of life" "$(stat -c %s alive)" -eq "$life"
	release
	expect_survivors "0 2 3" "n2 is lost, with rank 1"
}

@test "a step's only rank is killed too" {
	hold 1 -N1 --no-kill pmix_stuck hide
	block n1 'iifname eth0 drop'
	eventually has_printed "n1 is lost"
	[[ ! $(node-pids n1 pmix_stuck) ]]
	on-node n1 nft flush ruleset
	conclude
	expect_status 137
}

@test "a node is missed though nothing waits for it" {
	hold 2 -N2 --no-kill pmix_stuck hide
	switch_off n2
	eventually has_printed "n2 is lost"
	release
	expect_survivors 0 "n2 is lost, with rank 1"
}

@test "a step that loses all its nodes fails" {
	hold 2 -N2 --no-kill pmix_stuck hide
	switch_off n1 n2
	conclude
	expect_status 137
	expect_line "no rank is left"
}

@test "ULFM shrinks and adds up" {
	needs_open_mpi_5 ULFM
	hold 4 -N4 --no-kill mpi_ulfm 0
	switch_off n1
	expect_survivors "1 2 3" "n1 is lost, with rank 0"
}

@test "ULFM spawns a replacement on a node that is left" {
	needs_open_mpi_5 ULFM
	launch salloc --quiet -N4 -n8 --no-kill \
		srun --quiet --mpi=pmix_fab -N4 -n4 --no-kill mpi_ulfm 0 replace
	await_ready 4
	switch_off n1
	expect_survivors "1 2 3" "n1 is lost, with rank 0"
	expect_line "the replacement is on n2"
}

recorded() {
	sacct --allusers --name="$1" --noheader --parsable2 --duplicates \
		--format=jobid,state,exitcode | grep -Ex "[0-9]+$2"
}

set_down() {
	scontrol update NodeName="$1" State=DOWN Reason=test
}

@test "a batch script goes on at once, and sacct tells of the loss once Slurm knows" {
	local state='CANCELLED\|0:9'

	# As it does under any plugin.
	[[ $(sinfo --version) != *' 22.05.'* ]] || state='RESIZING\|0:0'
	bounded sbatch -N4 -n4 --no-kill --output=out --job-name=outlives --wrap '
		srun --mpi=pmix_fab --no-kill pmix_survive fence 3 && touch next &&
		until [ -e go ]; do sleep 0.1; done'
	poll "$STEP_SECONDS" has_bytes ready 4
	switch_off n4
	poll "$STEP_SECONDS" test -e next
	set_down n4
	poll "$STEP_SECONDS" recorded outlives "\\.0\\|$state"
	release
	poll "$STEP_SECONDS" recorded outlives '\|COMPLETED\|0:0'
}

@test "Slurm may be the first to give a dead node up" {
	hold 4 -N4 --no-kill pmix_survive fence 3
	switch_off n4
	set_down n4
	expect_survivors "0 1 2" "n4 is lost, with rank 3"
}

@test "a node that is set down while it runs is survived too" {
	hold 4 -N4 --no-kill pmix_survive fence 1
	afterwards cluster-restart
	set_down n2
	conclude
	expect_status 0
	expect_line "rank 3 ok"
}

@test "a step that is cancelled is no success, though a rank had finished" {
	local how

	for how in --quiet --signal=KILL; do
		rm -f ready
		# shellcheck disable=SC2016 # for the task's shell
		hold 2 -N2 --no-kill sh -c '[ $SLURM_PROCID = 0 ] || exec pmix_stuck hide
			mkdir -p own && cd own && ln -sf ../ready . && echo >go && exec pmix_stuck hide'
		eventually has_no_agent n1
		scancel $how "$(the_job)"
		conclude
		expect_failure
		poll 20 has_no_job
	done
}
