# SPDX-License-Identifier: GPL-2.0-or-later
#
# What is wrong with a node or the network before the step starts.
# cluster: --nodes 3 --conf SrunPortRange=61000-61099

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from the cluster

load helper
load harm

SPOOL=$CLUSTER_DIR/spool

expect_relay() {
	local i

	for i in 1 2 3; do
		block "n$i" "ip saddr 192.0.2.1-192.0.2.3 tcp dport != 6818 $1"
	done
	# It may be a passing loss, until the nodes have tried for some seconds.
	SLURM_PMIX_FAB_STATS=1 launch_step -N3 -n6 sh -c 'pmix_fence 3 10000 &&
		until [ -e go ]; do sleep 0.1; done'
	eventually has_printed "warning: "
	release
	conclude
	expect_ranks 6
	expect_line "pmix_fab: warning: "
	expect_match "warning: TCP does not reach .* firewall .* Relaying through srun"
	expect_number "relayed bytes" "$(bytes_by relayed)" -ge 180000
}

@test "a firewall rejects connections between nodes" {
	expect_relay "reject with tcp reset"
}

@test "a firewall drops them" {
	expect_relay drop
}

@test "new connections are lost for 4 s, and nobody is warned" {
	block n2 "ip saddr 192.0.2.1-192.0.2.3 tcp dport != 6818 drop"
	launch_step -N3 -n3 sh -c 'echo >>ready; pmix_fence 3 10000 && sleep 12'
	await_ready 3
	sleep 4
	on-node n2 nft flush ruleset
	conclude
	expect_clean 3
}

@test "our ports are in SrunPortRange" {
	local port ports

	hold 3 -N3 pmix_hold 0
	mapfile -t ports < <(
		listening_ports login "$(node-pids login pmix-fab-head)"
		listening_ports n2 "$(agent_on n2)"
	)
	release
	conclude
	expect_clean 3
	expect_number ports "${#ports[@]}" -eq 2
	for port in "${ports[@]}"; do
		[[ $port == 610?? ]]
	done
}

@test "a killed step's files are reclaimed, but not stock mpi/pmix's" {
	local stepd agent

	hold 1 sh -c 'mkdir -p /tmp/spmix_appdir_$(id -u)_$SLURM_JOB_ID.0/a/b &&
		chmod 0 /tmp/spmix*/a && echo $$ >ready && exec sleep 600'
	stepd=$(node-pids n1 slurmstepd) agent=$(agent_on n1)
	kill -STOP "$stepd"
	kill -KILL "$agent" "$stepd" "$(<ready)"
	kill -KILL "$launched"
	conclude
	forget_stepd n1
	on-node n1 sh -c 'ls -d /tmp/spmix_appdir_*'
	on-node n1 install -d -o bob "$SPOOL/pmix.0.0"

	step -N3 -n3 pmix_fence 1 100
	expect_clean 3
	on-node n1 rmdir "$SPOOL/pmix.0.0"
}

@test "a directory with the step's own name is in the way" {
	local dir

	dir=$SPOOL/pmix.$(next_job).0
	on-node n2 install -d -o alice "$dir" "$dir/old"
	step -N3 -n3 pmix_fence 1 100
	expect_clean 3
}

@test "the user need not reach the spool" {
	on-node n2 chmod 700 "$SPOOL"
	afterwards on-node n2 chmod 755 "$SPOOL"
	passes 6 -N3 mpi_sum
}

@test "an agent runs out of descriptors" {
	local agent

	launch_step -N2 -n2 sh -c 'echo >>ready
		until [ -e go ]; do sleep 0.1; done; exec pmix_fence 1 100'
	await_ready 2
	agent=$(agent_on n2)
	as-user prlimit --pid "$agent" --nofile=8
	release
	conclude
	expect_failure
	expect_match "^pmix_fab: n2: .*(descriptors|open files)"
	expect_said 1
}
