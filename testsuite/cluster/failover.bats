#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Faults of the fabric. Under auto a step loses nothing and warns once; under
# fabric it ends with the same message. Every rank checks every byte.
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

teardown() {
	on-node n3 nft flush ruleset
	common_teardown
}

expect_both_ways() {
	expect_number "fabric bytes" "$(bytes_by fabric)" -ge "$1"
	expect_number "TCP bytes" "$(bytes_by tcp)" -ge "$1"
	expect_number fallbacks "$(summary fallbacks)" -gt 0
}

# expect_ended REGEX...: by one message, which matches them all.
expect_ended() {
	local regex

	expect_failure
	refute_match '^rank [0-9]+ ok|warning'
	expect_number messages "$(grep -c '^pmix_fab: .*fabric ' <<<"${output%%pmix_fab: provider:*}")" -eq 1
	for regex; do
		expect_match "^pmix_fab: .*$regex"
	done
}

# Cut n3 off in the fourth of 20 fences.
cut_efa_during_fences() {
	set_faults n3 after_bytes=300000 drop=all "$@"
	held_step -N4 -n4 -- pmix_fence 20 10000
	await_efa n2 n3 n4
}

# n3 takes that many bytes of UDP, so the cut falls within a message.
cut_udp_after() {
	on-node n3 nft -f - <<-EOF
		table inet cut {
			chain in {
				type filter hook input priority 0
				meta l4proto udp quota over $1 bytes drop
			}
		}
	EOF
}

datagrams_reached() {
	(($(kernel_counter UdpInDatagrams) >= $1))
}

@test "a wrong security group: the step runs over TCP and warns once" {
	set_faults all drop=all timeout_ms=300
	held_step -N4 -n8 -- pmix_fence 5 10000
	finish_after_warning
	expect_ranks 8
	expect_warning 'n\[?[1-4]' 'security group'
	expect_number "fabric bytes" "$(bytes_by fabric)" -eq 0
	expect_number "dropped packets" "$(efa_counter dropped)" -gt 0
}

@test "a device that reports no error is found out too" {
	set_faults n3 drop=all timeout_ms=600000
	set_faults n1 timeout_ms=600000
	held_step -N4 -n4 -- pmix_fence 5 10000
	await_efa n2 n4
	finish_after_warning
	expect_ranks 4
	expect_warning 'n\[?[0-9,-]*3' 'security group'
	expect_both_ways 50000
}

@test "a blocked fabric holds up neither the start nor the end of a step" {
	set_faults all drop=all timeout_ms=600000
	held_step -N4 -n4 -- pmix_fence 5 10000
	poll "$STEP_SECONDS" efa_reached 1 dropped
	finish_step
	expect_ranks 4
	expect_number "finished sends" \
		$(($(efa_counter sent_packets) + $(efa_counter failed_sends))) -eq 0
}

@test "efa goes quiet in the middle of a run of fences" {
	cut_efa_during_fences
	finish_after_warning
	expect_ranks 4
	expect_warning 'n\[?[0-9,-]*3' efa
	expect_both_ways 300000
}

@test "efa fails its sends in the middle of a run of fences" {
	set_faults n1 after_bytes=200000 timeout_ms=50
	cut_efa_during_fences timeout_ms=50
	finish_after_warning
	expect_ranks 4
	expect_warning 'n\[?[0-9,-]*3' 'stopped answering'
	expect_both_ways 300000
}

@test "efa fails some packets of the longest messages, again and again" {
	set_faults n1 after_bytes=200000 timeout_ms=1 reorder_us=1000
	set_faults n2 delay_us=1500
	held_step -N4 -n4 -- pmix_fence 12 50000
	await_efa n2 n3 n4
	finish_step
	expect_ranks 4
	expect_number "failed sends" "$(efa_counter failed_sends)" -gt 0
}

@test "a peer that has no receives for good is left for TCP" {
	set_faults n3 no_receives=100
	held_step -N4 -n4 -- pmix_fence 5 10000
	finish_after_warning
	expect_ranks 4
	expect_warning 'n\[?[0-9,-]*3'
}

@test "an endpoint that cannot be opened on two nodes" {
	set_faults n2 fail=create_qp
	set_faults n3 fail=create_qp
	held_step -N4 -n4 -- pmix_fence 5 10000
	await_efa n4
	finish_after_warning
	expect_ranks 4
	expect_warning 'n2 and n3' 'out of queue pairs'
}

# provider_bug MANNER TEXT: on n3, in the fourth of 20 fences.
provider_bug() {
	set_faults n3 after_bytes=300000 fail=poll_cq "fail_by=$1"
	held_step -N4 -n4 -- pmix_fence 20 10000
	await_efa n2 n3 n4
	release_step
	await_output "warning: no fabric on n3: $2"
	finish_step
	expect_ranks 4
	expect_match 'no fabric on n3: .*PMIxFabTransport=tcp.* Using TCP instead'
	expect_both_ways 300000
}

@test "a provider that crashes costs the step only that node's fabric" {
	provider_bug segv "libfabric's process died (Segmentation fault)"
}

@test "so does one that loops for ever" {
	provider_bug spin "libfabric went into an endless loop"
}

@test "under fabric, a provider that aborts as it opens ends the step" {
	use_fabric efa
	set_faults n2 fail=create_qp fail_by=abort
	step -N4 -n4 pmix_fence 1 100
	expect_ended n2 'died as it opened an endpoint \(Aborted\)'
}

@test "nodes with and without a device mix" {
	set_devices n2
	set_devices n3 efa0::DOWN
	held_step -N4 -n4 -- pmix_fence 5 10000
	await_efa n4
	finish_step
	expect_ranks 4
	expect_number "bytes to n4" "$(efa_counter received_bytes n4)" -ge 50000
	expect_number "TCP bytes" "$(bytes_by tcp)" -ge 100000
}

@test "udp;ofi_rxd is cut with nftables during a run of fences" {
	local before

	before=$(kernel_counter UdpInDatagrams)
	cut_udp_after 500000
	SLURM_PMIX_FAB_PROVIDER='udp;ofi_rxd' held_step -N4 -n4 -- pmix_fence 20 10000
	poll "$STEP_SECONDS" datagrams_reached $((before + 30))
	finish_after_warning
	expect_ranks 4
	expect_warning 'n\[?[0-9,-]*3' ofi_rxd
	expect_both_ways 300000
}

@test "under fabric, a wrong security group ends the step" {
	use_fabric efa
	set_faults all drop=all timeout_ms=300
	step -N4 -n4 pmix_fence 1 100
	expect_ended 'n\[?[1-4]' 'security group'
}

@test "under fabric, a cut ends the step" {
	use_fabric efa
	cut_efa_during_fences
	finish_step
	expect_ended 'n\[?[0-9,-]*3'
}

@test "under fabric, a cut of udp;ofi_rxd ends the step" {
	use_fabric 'udp;ofi_rxd'
	cut_udp_after 500000
	step -N4 -n4 pmix_fence 12 10000
	expect_ended 'n\[?[0-9,-]*3'
}

@test "under fabric, an endpoint that cannot be opened ends the step" {
	use_fabric efa
	set_faults n2 fail=reg_mr
	step -N4 -n4 pmix_fence 1 100
	expect_ended n2 'locked memory'
}

@test "under fabric, a node without a device ends the step" {
	set_devices n4
	SLURM_PMIX_FAB_TRANSPORT=fabric step -N4 -n4 pmix_fence 1 100
	expect_ended n4 'no RDMA device'
}
