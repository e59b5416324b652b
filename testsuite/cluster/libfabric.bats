#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Which libfabric the agent loads, and what that is allowed to touch. The
# stand-in is testsuite/efa/stand_in.c.
# cluster: --nodes 2

load helper
load fabric

STAND_IN=$CLUSTER_DIR/stand-in

# In /opt/amazon on the nodes, and beside the accelerators' libraries in lib.
setup_file() {
	local name

	mkdir -p "$STAND_IN"/{lib,opt/amazon/efa/lib64}
	for name in lib opt/amazon/efa/lib64; do
		cp "$TEST_BUILD/.libs/stand_in.so" "$STAND_IN/$name/libfabric.so.1"
	done
	for name in libcudart.so libnrt.so.1 libhsa-runtime64.so; do
		cp "$TEST_BUILD/.libs/accelerator.so" "$STAND_IN/lib/$name"
	done
}

setup() {
	common_setup
	reset_emulator
	install -m 666 /dev/null "$STAND_IN/log"
	MORE_ENV="STAND_IN_LOG=$STAND_IN/log;STAND_IN_REAL=$(pkg-config --variable=libdir libfabric)/libfabric.so.1"
}

teardown() {
	[[ ! ${has_aws-} ]] || on-node n1 umount /opt
	common_teardown
}

install_aws() {
	[[ $TEST_BUILD != /opt/* ]] || skip "the build is in /opt, which this hides"
	on-node n1 mount --bind "$STAND_IN/opt" /opt
	has_aws=true
}

use_stand_in() {
	install_emulator --mpi-conf "PMIxFabLibraryPath=$STAND_IN/lib"
}

# fence_over PROVIDER: and set output to what the stand-in has logged.
fence_over() {
	use_fabric "$1"
	passes 2 -N2 pmix_fence 1 1000
	output=$(<"$STAND_IN/log")
	echo "$output"
}

add_slingshot() {
	set_devices "$1"
	mkdir -p "$EFA_NODES/$1"/class/cxi/cxi{0,1}
}

@test "AWS's libfabric is found with no setting" {
	install_aws
	install_emulator
	fence_over efa
	expect_line "loaded /opt/amazon/efa/lib64/libfabric.so.1"

	LD_LIBRARY_PATH=$STAND_IN/lib bounded on-node n1 pmix-fab info
	expect_match '^library: +/opt/amazon/efa/lib64/libfabric.so.1$'
}

@test "a setting names another, tasks keep their path, and no accelerator is loaded" {
	install_aws
	MORE_ENV+=';FI_HMEM=cuda' use_stand_in
	fence_over efa
	expect_number loads "$(grep -cx "loaded $STAND_IN/lib/libfabric.so.1" <<<"$output")" -eq 2
	refute_match accelerator

	LD_LIBRARY_PATH=/mine CUDA_VISIBLE_DEVICES=3 step -N2 printenv LD_LIBRARY_PATH FI_HMEM CUDA_VISIBLE_DEVICES
	[[ $(sort -u <<<"$output" | xargs) == '/mine 3 cuda' ]]
}

@test "one without FI_HMEM is shown no accelerator, and may be named in PMIxEnv" {
	install_aws
	MORE_ENV+=";STAND_IN_OLD=1;CUDA_VISIBLE_DEVICES=0;LD_LIBRARY_PATH=$STAND_IN/lib" install_emulator
	fence_over efa
	refute_match /opt/amazon
	expect_number loads "$(grep -c '^accelerator .* sees \[\] \[\]$' <<<"$output")" -eq 6
}

@test "auto leaves cxi alone, and a named cxi takes its own step's service" {
	local service=(SLINGSHOT_SVC_IDS=7 SLINGSHOT_DEVICES=cxi1 'SLINGSHOT_VNIS=1030,1031')

	add_slingshot n1
	add_slingshot n2
	use_stand_in
	SLURM_PMIX_FAB_TRANSPORT=fabric step -N2 pmix_fence 1 10
	expect_match '^pmix_fab: .*cxi has never been tested'
	SLURM_PMIX_FAB_STATS=1 step -N2 sh -c 'pmix_fence 1 10 && sleep 1'
	expect_ranks 2
	refute_match warning
	[[ ! -s $STAND_IN/log ]]

	use_fabric cxi
	step -N2 pmix_fence 1 10
	expect_match "^pmix_fab: .*cxi needs a Slingshot service of the step's own"
	[[ ! -s $STAND_IN/log ]]

	export "${service[@]}"
	fence_over cxi
	expect_match '^cxi has services 7 on cxi1 with VNIs 1030,1031$'
	bounded on-node n1 pmix-fab info
	expect_match '^device: +cxi0 has no Slingshot service for this step$'
}

# Slurm destroys the service once the node's tasks have ended.
@test "an agent that outstays its tasks gives the service up" {
	local agent

	use_stand_in
	export SLINGSHOT_SVC_IDS=7 SLINGSHOT_DEVICES=cxi0 SLINGSHOT_VNIS=1
	SLURM_PMIX_FAB_PROVIDER=cxi held_step -N2 -n2 -- true
	await_efa n2
	agent=$(node-pids n2 pmix-fab-agent)
	# An agent waits for the head to answer its goodbye.
	kill -STOP "$(node-pids login pmix-fab-head)"
	touch released finished
	poll "$STEP_SECONDS" none_alive "$agent"
	kill -CONT "$(node-pids login pmix-fab-head)"
	finish_step
	has_logged n2 "fabric: not in use"
}

@test "libfabric 2.6, with 32 devices and one of another kind" {
	needs_conda
	install_emulator --mpi-conf "PMIxFabLibraryPath=$PMIX_FAB_CONDA/libfabric/lib"
	set_devices n1 rdmap{0..31}s0:::efa3+rdma mlx5_0:::other
	set_devices n2 efa0:::efa2 efa1:::efa2
	set_faults all reorder_us=1000
	use_fabric efa
	SLURM_PMIX_FAB_STATS=1 step -N2 -n4 pmix_fence 3 200000
	expect_ranks 4
	expect_number "the emulator's bytes" "$(efa_counter received_bytes)" -ge $((3 * 4 * 200000))

	step -N2 pmix-fab check
	expect_status 0
	expect_match '^ok +fabric +n1: libfabric 2\.6 .* opens efa on rdmap0s0-rdm'
	expect_match 'n1: [0-9]+ of 32 EFAs get their data back intact'
}

@test "a provider needs no event queue" {
	MORE_ENV+=";STAND_IN_NO_EVENTS=1" use_stand_in
	fence_over 'tcp;ofi_rxm'
	expect_match "refused an event queue"
}

@test "under a libfabric that is too old, auto takes TCP without a word" {
	MORE_ENV+=";STAND_IN_1_11=1" use_stand_in
	passes 2 -N2 sh -c 'pmix_fence 1 1000 && sleep 4'
	grep -q loaded "$STAND_IN/log"
	bounded on-node n1 pmix-fab check
	expect_status 0
	expect_match "^ok +fabric +steps use TCP, as .*too old"
	use_fabric efa
	step -N2 -n2 pmix_fence 1 1000
	expect_failure
	expect_line "libfabric 1.11 is too old; install 1.17 or later"
}
