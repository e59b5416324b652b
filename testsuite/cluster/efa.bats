#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# libfabric's efa provider on the emulated device, with default settings.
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

# finish_over_efa RANKS: let the held step run once its links with n1 are up.
finish_over_efa() {
	await_efa n2 n3 n4
	finish_step
	expect_ranks "$1"
	expect_line "pmix_fab: provider: efa"
	expect_no_fallback
}

# over_efa RANKS COMMAND...: run it on all nodes.
over_efa() {
	held_step -N4 -n"$1" -- "${@:2}"
	finish_over_efa "$1"
}

# Each of the 4 nodes must receive the bytes of the other 3.
expect_carried() {
	local least=$((3 * $1))

	expect_number "fabric bytes" "$(bytes_by fabric)" -ge "$least"
	expect_number "the emulator's bytes" "$(efa_counter received_bytes)" \
		-ge "$least"
}

@test "efa is chosen, and fences pass under reordering" {
	set_faults all reorder_us=2000
	over_efa 8 pmix_fence 8 10000
	expect_carried $((8 * 8 * 10000))
	expect_number "reordered packets" "$(efa_counter reordered)" -gt 0
}

@test "a large fence, overlapping subsets, barriers and direct modex, reordered" {
	set_faults all reorder_us=1000
	# A striped fence uses the links among the other three nodes too.
	WARM_UP='pmix_fence 1 0 0,1,2,3 1,2 1,3 2,3' \
		held_step -N4 -n4 -- pmix_fence 1 $((1 << 20))
	await_link n2 n3
	await_link n2 n4
	await_link n3 n4
	finish_over_efa 4
	# A link takes TCP while a busy peer is silent for a second.
	expect_number "fabric bytes" "$(bytes_by fabric)" -gt "$(bytes_by tcp)"

	use_fabric efa
	reset_emulator
	set_faults all reorder_us=1000
	SLURM_PMIX_FAB_STATS=1 step -N4 -n4 pmix_fence 1 $((1 << 20))
	expect_ranks 4
	expect_carried $((5 << 20))
	step -N4 -n8 pmix_fence 5 3000 0,2,7 1,2,5 3,4,6,7
	expect_clean 8
	step -N4 -n4 pmix_barrier empty
	expect_clean 4
	step -N4 -n4 pmix_modex 100000
	expect_clean 4
}

@test "a slow device is not taken for a dead one" {
	set_faults all delay_us=20000
	over_efa 4 pmix_fence 5 20000
	expect_carried $((4 * 5 * 20000))
}

@test "a device that keeps running out of receives loses nothing" {
	set_faults all no_receives=50
	over_efa 4 pmix_fence 5 50000
	expect_carried $((4 * 5 * 50000))
	expect_number refusals "$(efa_counter not_ready)" -gt 0
}

@test "Open MPI's first data fence goes over efa" {
	# PMIx_Init opens the links. On a busy machine they could lose the race
	# with the fence, so a client that does no more than that goes first.
	WARM_UP='pmix_fence 0 0' OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp \
		held_step -N4 -n8 -- mpi_sum
	await_efa n2 n3 n4
	finish_step
	expect_ranks 8
	# Each rank publishes some 70 bytes; the other fences carry no data.
	expect_carried $((8 * 50))
	expect_number "TCP bytes" "$(bytes_by tcp)" -eq 0
}

@test "the name is logged as GID, QPN and QKEY" {
	use_fabric efa
	SLURM_PMIX_FAB_DEBUG=1 step -N2 -n2 pmix_fence 1 10
	expect_ranks 2
	output=$(cluster-logs n2)
	expect_match 'fabric efa, domain efa0-rdm.* GID fe80::c000:202 QPN [0-9]+ QKEY 0x[0-9a-f]{8}'
}

@test "of several devices a near one is used, unless another is named" {
	set_devices n1 efa0:80000000,00000000,00000000,00000000,00000000 efa1::DOWN efa2
	set_devices n2 efa0
	use_fabric efa
	SLURM_PMIX_FAB_DEBUG=1 step -N2 -n2 pmix_fence 1 10
	expect_ranks 2
	[[ $(cluster-logs n1 | grep -o 'domain efa.' | tail -n 1) == *efa2 ]]

	SLURM_PMIX_FAB_DOMAIN=efa0 SLURM_PMIX_FAB_DEBUG=1 step -N2 -n2 pmix_fence 1 10
	expect_ranks 2
	[[ $(cluster-logs n1 | grep -o 'domain efa.' | tail -n 1) == *efa0 ]]
}

@test "a step on one node opens no endpoint" {
	step -N1 -n2 pmix_fence 1 10
	expect_clean 2
	expect_number "agents that used the device" \
		"$(find "$EFA_NODES" -name 'pmix-fab-*' | wc -l)" -eq 0
}

@test "the job's environment does not reach the agent's libfabric" {
	FI_PROVIDER=tcp FI_EFA_MTU_SIZE=1 EFA_EMULATOR_NODES=/nonexistent \
		over_efa 4 pmix_fence 1 10000
}

@test "an idle fabric worker polls some ten times a second" {
	local agent before

	wakeups() {
		awk '/^voluntary_ctxt/ { print $2 }' "/proc/$agent/task/$agent/status"
	}
	held_step -N2 -n2 -- true
	await_efa n2
	sleep 1
	agent=$(node-pids n2 pmix-fab-fabric)
	before=$(wakeups)
	sleep 1
	before=$(($(wakeups) - before))
	finish_step
	expect_number wake-ups "$before" -lt 40
}

@test "pmix-fab info shows what auto would choose, and why" {
	set_devices n1 efa0::DOWN efa1
	bounded on-node n1 pmix-fab info
	expect_status 0
	expect_match '^device: +efa0 has no active port$'
	expect_match '^provider: +efa on .*efa1-rdm'
	expect_match '^auto uses: +efa on efa1-rdm'
	expect_match '^because: .*only usable device'
	expect_match '^endpoint: +GID fe80::1:c000:201 QPN [0-9]+ QKEY'

	bounded on-node n1 pmix-fab info --json
	jq -e '.auto.uses == "fabric" and .auto.domain == "efa1-rdm" and
		.devices[1].problem == "has no active port"' <<<"$output"
}

@test "pmix-fab info fails only if a step would want the fabric" {
	set_devices n1
	bounded on-node n1 pmix-fab info
	expect_status 0
	expect_match '^auto uses: +TCP sockets$'
	expect_match '^because: .*no RDMA device'
	SLURM_PMIX_FAB_TRANSPORT=fabric bounded on-node n1 pmix-fab info
	expect_status 1

	set_faults n2 fail=create_qp
	bounded on-node n2 pmix-fab info
	expect_status 1
	expect_match '^because: +provider efa cannot .*out of queue pairs'

	SLURM_PMIX_FAB_DOMAIN=$'"\\\e[2J\xff' bounded on-node n3 pmix-fab info --json
	expect_status 1
	[[ $(jq -r .auto.because <<<"$output") == *'no domain "\\x1b[2J\xff '* ]]
}

@test "pmix-fab refuses what it does not know" {
	local words

	for words in '' nosuch 'info extra' 'info --nosuch' 'info --conf'; do
		# shellcheck disable=SC2086 # several words
		bounded pmix-fab $words
		expect_status 2
		expect_line "pmix-fab: "
	done
	bounded pmix-fab --version
	expect_match '^pmix-fab [0-9.]+ for Slurm'
	bounded pmix-fab --help
	expect_match '^  info '
}

@test "32 devices of a generation without RDMA read" {
	set_devices n1 rdmap{0..31}s0:::efa3
	set_devices n2 rdmap0s0:::efa4+rdma
	use_fabric efa
	step -N2 -n2 pmix_fence 1 100000
	expect_clean 2
}

@test "check compares the fabric with TCP, and tests each device" {
	set_devices n1 efa{0..2}
	set_devices n2 efa{0,1}:::efa2
	ASAN_OPTIONS=detect_leaks=0 step -N3 -n6 pmix-fab check
	expect_status 0
	expect_match '^pmix-fab: \[6/6\] timing'
	expect_match '^ok +devices +n2: 2 active, for provider efa, of model 1d0f:efa2'
	expect_match 'devices +n1: [1-3] of 3 EFAs get their data back intact'
	expect_match '^ok +fabric .*libfabric [0-9.]+ \(/.*libfabric.so.1\) opens efa on efa0-rdm'
	expect_match 'the fabric on efa carries 6 of 6 paths'
	expect_match 'round trip takes [0-9]+ us over the fabric, and [0-9]+ us over TCP'
	expect_match 'one of 96 KiB takes [0-9]+ us over the fabric, and [0-9]+ us over TCP'
}

@test "check names a slow node, and slow and deaf devices" {
	set_devices n1 efa{0..2}
	set_devices n2 efa{0..2}
	set_faults n1 device=efa1 drop=all
	set_faults n2 device=efa2 delay_us=300000
	set_faults n3 delay_us=60000
	SLURM_PMIX_FAB_STATS=1 step -N3 -n3 pmix-fab check
	expect_status 1
	expect_match '^FAIL +devices +n1: no answer comes to efa1$'
	expect_match '^WARN +devices +n2: efa2 is slow'
	expect_match '^WARN +links +n3: slow over the fabric'
	expect_line "Failed: 1 failure,"
	# The same 6 fences went each way: 2 values of 16 KiB up the tree, and 6 down.
	expect_number "fabric bytes" "$(bytes_by fabric)" -gt $((6 * 8 * 16384))
	expect_number "TCP bytes" "$(bytes_by tcp)" -gt $((6 * 8 * 16384))
}

@test "a verbs device that libfabric cannot use does not fail the health check" {
	set_devices n1 mlx5_0:::other
	bounded on-node n1 pmix-fab check
	expect_status 0
	expect_match "^WARN +fabric +no endpoint opens"
}

@test "check names the other verbs device that disables efa" {
	local why='disables efa on a node that has any other verbs device, and this one has mlx5_0'

	[[ $(fi_info --version) =~ libfabric:\ (1\.|2\.[01]\.) ]] ||
		skip "libfabric 2.2 and later skip such a device"
	set_devices n1 efa0 mlx5_0:::other
	bounded on-node n1 pmix-fab check
	expect_status 1
	expect_match "^FAIL +fabric .*$why"

	set_devices n2 efa0 mlx5_0:::other
	step -N2 -n2 pmix-fab check
	expect_status 1
	expect_match "^FAIL +fabric .*$why"
}
