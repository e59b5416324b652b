#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# verbs;ofi_rxm on Soft-RoCE, through the real rdma-core and kernel. It loads
# modules, so it runs only in scripts/guest, and there with --debian forky.
# cluster: --nodes 3 --cgroups

load ../helper

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=300

setup_file() {
	local i

	grep -qw pmix_fab_guest /proc/cmdline || skip "this is not the qemu guest"
	[[ $(uname -r) != [1-6].* ]] ||
		skip "this kernel's rdma_rxe does not work in a network namespace"
	modprobe --all rdma_rxe rdma_ucm ib_uverbs
	for i in $(seq "$CLUSTER_NODES"); do
		on-node "n$i" rdma link add "rxe$i" type rxe netdev eth0
	done
}

setup() {
	common_setup
	export SLURM_PMIX_FAB_TRANSPORT=fabric
}

# RoCE travels in UDP, which nothing else here uses.
roce_packets() {
	kernel_counter UdpInDatagrams
}

@test "each node chooses the device that has its address" {
	bounded on-node n2 pmix-fab info
	expect_status 0
	expect_match '^auto uses: +verbs;ofi_rxm on rxe2'
}

@test "fences, and the kernel counts the packets" {
	local before least=$((6 * 3 * 200000))

	before=$(roce_packets)
	SLURM_PMIX_FAB_STATS=1 step -N3 -n3 pmix_fence 3 200000
	expect_ranks 3
	expect_line "pmix_fab: provider: verbs;ofi_rxm"
	expect_number "fabric bytes" "$(bytes_by fabric)" -ge "$least"
	expect_number packets $(($(roce_packets) - before)) -ge $((least / 1500))
}

@test "overlapping subsets" {
	step -N3 -n6 pmix_fence 5 3000 0,2,5 1,2,4
	expect_clean 6
}

@test "barriers" {
	step -N3 -n3 pmix_barrier empty
	expect_clean 3
}

@test "direct modex" {
	step -N3 -n3 pmix_modex 100000
	expect_clean 3
}
