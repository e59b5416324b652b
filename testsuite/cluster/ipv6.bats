#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# A cluster whose nodes have no IPv4 address.
# cluster: --nodes 3 --ipv6
# transports: tcp fabric

load helper

@test "a fence" {
	local before

	before=$(kernel_counter Ip6InOctets)
	SLURM_PMIX_FAB_STATS=1 step -N3 -n3 pmix_fence 1 100000
	expect_ranks 3
	expect_number bytes "$(bytes_by "$TEST_TRANSPORT")" -ge 600000
	expect_number octets $(($(kernel_counter Ip6InOctets) - before)) -ge 600000
}

@test "direct modex" {
	step -N3 -n6 pmix_modex 1000
	expect_clean 6
}

@test "abort" {
	step -N3 -n3 pmix_end 2 abort 7 text
	expect_status 7
	expect_line "pmix_fab: rank 2 on n3 aborted with code 7: text"
}
