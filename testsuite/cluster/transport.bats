#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Which way the data goes, by our summary and by the kernel's own counters.
# cluster: --nodes 4

load helper

# Each of the 4 nodes must receive the other 3 nodes' bytes.
RANK_BYTES=$((256 << 10))
LEAST_BYTES=$((12 * RANK_BYTES))
# No packet is larger, so this many must arrive.
LEAST_PACKETS=$((LEAST_BYTES / 1500))

exchange() {
	SLURM_PMIX_FAB_STATS=1 step -N4 -n4 pmix_fence 1 "$RANK_BYTES"
	expect_ranks 4
}

expect_fabric() {
	expect_line "pmix_fab: provider: $1"
	expect_number "fabric bytes" "$(bytes_by fabric)" -ge "$LEAST_BYTES"
	expect_number "TCP bytes" "$(bytes_by tcp)" -lt "$RANK_BYTES"
	expect_number "fallbacks" "$(summary fallbacks)" -eq 0
}

expect_tcp() {
	expect_line "pmix_fab: provider: none"
	expect_number "fabric bytes" "$(bytes_by fabric)" -eq 0
	expect_number "TCP bytes" "$(bytes_by tcp)" -ge "$LEAST_BYTES"
	expect_number "relayed bytes" "$(bytes_by relayed)" -eq 0
}

# Set libraries to what n1's agent and its fabric worker have loaded after a fence.
read_agent_libraries() {
	local job pid

	step -N2 -n2 sh -c 'pmix_fence 1 100 && touch fenced &&
		until [ -e seen ]; do sleep 0.1; done' &
	job=$!
	poll "$STEP_SECONDS" test -e fenced
	libraries=$(for pid in $(node-pids n1 'pmix-fab-.*'); do cat "/proc/$pid/maps"; done)
	touch seen
	wait "$job"
	[[ $libraries == *libpmix* ]]
}

@test "the native provider" {
	use_fabric "$(native_provider)"
	exchange
	expect_fabric "$(native_provider)"
}

@test "tcp;ofi_rxm" {
	use_fabric 'tcp;ofi_rxm'
	exchange
	expect_fabric 'tcp;ofi_rxm'
}

@test "udp;ofi_rxd, and the kernel counts the datagrams" {
	local before

	before=$(kernel_counter UdpInDatagrams)
	use_fabric 'udp;ofi_rxd'
	exchange
	expect_fabric 'udp;ofi_rxd'
	expect_number datagrams $(($(kernel_counter UdpInDatagrams) - before)) \
		-ge "$LEAST_PACKETS"
}

@test "tcp sends no datagram, though udp;ofi_rxd is named" {
	local before

	before=$(kernel_counter UdpInDatagrams)
	SLURM_PMIX_FAB_TRANSPORT=tcp SLURM_PMIX_FAB_PROVIDER='udp;ofi_rxd' exchange
	expect_tcp
	expect_number datagrams "$(kernel_counter UdpInDatagrams)" -eq "$before"
}

@test "auto uses TCP on a node without an RDMA device" {
	if compgen -G '/sys/class/infiniband_verbs/uverbs*'; then
		skip "this machine has an RDMA device"
	fi
	exchange
	expect_tcp
}

@test "fabric-first moves to a named provider" {
	# pmix_barrier's ranks sleep in turn, which gives the fabric time to open.
	SLURM_PMIX_FAB_TRANSPORT=fabric-first SLURM_PMIX_FAB_STATS=1 \
		SLURM_PMIX_FAB_PROVIDER=$(native_provider) step -N2 -n64 pmix_barrier collect
	expect_ranks 64
	expect_line "pmix_fab: provider: $(native_provider)"
	expect_number "fabric bytes" "$(bytes_by fabric)" -gt 0
}

@test "auto falls back to TCP when the provider is missing" {
	SLURM_PMIX_FAB_PROVIDER=no_such_provider exchange
	expect_tcp
}

@test "fabric fails when the provider is missing" {
	use_fabric no_such_provider
	step -N4 -n4 pmix_fence 1 100
	expect_failure
	expect_match "^pmix_fab: .*no_such_provider"
	refute_match "^rank . ok"
}

@test "tcp never loads libfabric" {
	SLURM_PMIX_FAB_TRANSPORT=tcp SLURM_PMIX_FAB_PROVIDER=$(native_provider) \
		read_agent_libraries
	[[ $libraries != *libfabric* ]]
}

@test "fabric loads libfabric" {
	use_fabric "$(native_provider)"
	read_agent_libraries
	[[ $libraries == *libfabric* ]]
}

@test "the summary counts what a node passes on after its ranks have ended" {
	local bytes=$((1 << 20))

	echo >go
	# The first node is the root, and a relay takes little from it at a time.
	SLURM_PMIX_FAB_STATS=1 SLURM_PMIX_DIRECT_CONN=false \
		step -N4 -n4 pmix_early 0 "$bytes"
	expect_ranks 4
	# Each of the three others sends its share, and gets all four.
	expect_number "relayed bytes" "$(bytes_by relayed)" -ge $((15 * bytes))
	refute_match "figures lack"
}

@test "the summary counts fences and names the slowest node" {
	SLURM_PMIX_FAB_STATS=1 step -N4 -n8 pmix_fence 17 10
	expect_ranks 8
	expect_number fences "$(summary fences)" -eq 17
	expect_match '^pmix_fab: slowest node: n[1-4] \(.*\)$'
}

@test "a step that fails has a summary too" {
	SLURM_PMIX_FAB_STATS=1 step -N4 -n4 pmix_end 1 abort 3 why
	expect_status 3
	expect_number "TCP bytes" "$(bytes_by tcp)" -gt 0
	refute_match "figures lack"
}

# ways_taken: a run of fences, in which auto may take libfabric over UDP.
ways_taken() {
	SLURM_PMIX_FAB_STATS=1 SLURM_PMIX_FAB_PROVIDER='udp;ofi_rxd' step -N2 -n2 pmix_bench fence 20000 "$1"
	expect_ranks 2
}

# slow_down PROTOCOL-NUMBER: what both nodes send by it, to 20 Mbit/s.
slow_down() {
	local node

	for node in n1 n2; do
		on-node "$node" tc -batch - <<-EOF
			qdisc replace dev eth0 root handle 1: htb
			class add dev eth0 parent 1: classid 1:1 htb rate 20mbit
			filter add dev eth0 parent 1: protocol ip u32 match ip protocol $1 0xff flowid 1:1
		EOF
	done
}

speed_up() {
	on-node n1 tc qdisc del dev eth0 root
	on-node n2 tc qdisc del dev eth0 root
}

@test "auto takes whichever way is faster" {
	has_libfabric || skip "this system's libfabric is older than 1.17"
	slow_down 6
	ways_taken 1500
	speed_up
	expect_number "fabric bytes" "$(bytes_by fabric)" -gt $((2 * $(bytes_by tcp)))
	slow_down 17
	ways_taken 3000
	speed_up
	expect_line "pmix_fab: provider: udp;ofi_rxd"
	expect_number "TCP bytes" "$(bytes_by tcp)" -gt $((10 * $(bytes_by fabric)))
}
