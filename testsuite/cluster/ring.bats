#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# examples/ring.c: ranks exchange their own endpoints' names through PMIx.
# cluster: --nodes 4

load helper
load fabric

setup_file() {
	install_emulator
}

setup() {
	common_setup
	reset_emulator
}

@test "over the native provider" {
	step -N4 -n6 ring "$(native_provider)"
	expect_status 0
	expect_line "the token passed 6 ranks over $(native_provider): sum 15"
}

@test "over udp;ofi_rxd, with the agents on it too" {
	use_fabric 'udp;ofi_rxd'
	step -N4 -n4 ring 'udp;ofi_rxd'
	expect_status 0
	expect_line "the token passed 4 ranks over udp;ofi_rxd: sum 6"
}

@test "over efa, and the emulator sees the token on every node" {
	local node

	set_faults all reorder_us=1000
	step -N4 -n5 ring efa
	expect_status 0
	expect_line "the token passed 5 ranks over efa: sum 10"
	for node in n1 n2 n3 n4; do
		expect_number "packets" "$(efa_counter received_packets "$node" ring)" -gt 0
	done
}

@test "a ring of one" {
	step -N1 -n1 ring "$(native_provider)"
	expect_status 0
	expect_line "sum 0"
}

@test "a provider that does not exist ends the step with the cause" {
	step -N2 -n2 ring nosuch
	expect_status 1
	expect_match "^pmix_fab: rank .*fi_getinfo"
}
