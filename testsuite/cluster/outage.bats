# SPDX-License-Identifier: GPL-2.0-or-later
#
# A node is off the network, which matters only while something waits for it.
# cluster: --nodes 4

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from harm.bash

load helper
load harm

@test "for 40 s, while one job sleeps, one computes and one is in a fence" {
	launch salloc --quiet -N2 bash -c 'run="srun --quiet --overlap --mpi=pmix_fab"
		$run sh -c "echo >>ready; until [ -e go ]; do sleep 0.1; done" & a=$!
		$run mpi_act barrier ready await=go barrier & b=$!
		$run pmix_hold 0 && wait $a && wait $b'
	await_ready 6
	block n2 'iifname eth0 drop'
	sleep 40
	on-node n2 nft flush ruleset
	release
	conclude
	expect_ranks 2
	refute_match '^pmix_fab: .*(stopped answering|timed out|failed)'
}

@test "for as long as a fence's timeout" {
	SLURM_PMIX_TIMEOUT=5 hold 3 -N3 pmix_end 99 hold
	block n2 'iifname eth0 drop'
	block n1 'ip saddr 192.0.2.2 drop'
	release
	conclude
	expect_failure
	expect_line "pmix_fab: n2: the node has stopped answering"
	eventually has_no_agent n2
}

@test "and its agent has given up and gone by the time that it is back" {
	hold 2 -N2 mpi_act barrier ready hang
	block n2 "tcp sport $(on-node n2 ss -Htnp | awk '/pmix-fab-agent/ &&
		sub(/^192.0.2.254:/, "", $5) { print $5 }') reject with tcp reset"
	conclude
	expect_failure
	expect_line "pmix_fab: n2: the agent has gone while its ranks ran"
}

@test "and one of its ranks crashes" {
	hold 4 -N2 mpi_act barrier ready await=go 3:crash hang
	block n2 'iifname eth0 drop'
	release
	eventually has_no_agent n2
	on-node n2 nft flush ruleset
	conclude
	expect_failure
}
