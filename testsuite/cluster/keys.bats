# SPDX-License-Identifier: GPL-2.0-or-later
#
# What a rank can read about its job. keys-RELEASE.txt is what pmix_keys found
# when OpenPMIx itself held and served a record of every rank.
# cluster: --nodes 3

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm

# reads_all COMMAND: as two applications of three ranks.
reads_all() {
	local table

	table=$BATS_TEST_DIRNAME/keys-$(pkg-config --modversion pmix | cut -d . -f 1).txt
	[[ -e $table ]] || skip "there is no table for this OpenPMIx"
	printf '%s\n' "0-2 $1" "3-5 $1" >apps
	step -N3 -n6 --multi-prog apps >/dev/null
	expect_ranks 6
	refute_match ERROR
	# The command is not what this is about.
	output=$(grep -vxFf <(echo "${output//STRING $1/STRING pmix_keys}") "$table" || true)
	refute_match .
}

@test "every key, in every way" {
	reads_all pmix_keys
}

@test "with no shared store" {
	PMIX_MCA_gds="hash" reads_all pmix_keys
}

@test "in a container that sees no file of the node's" {
	as-user unshare --user true || skip "this kernel gives users no namespaces"
	install /dev/stdin contained <<-EOF
		#!/bin/sh
		for dir in /tmp /dev/shm $CLUSTER_DIR/spool; do
			mount -t tmpfs private \$dir || exit
		done
		exec pmix_keys
	EOF
	reads_all "unshare --map-current-user --mount --keep-caps ./contained"
}

@test "in a job that is too large to describe, once it has read from a rank" {
	export SLURM_PMIX_FAB_DESCRIBE_MAX=5
	reads_all "pmix_keys meet"
	PMIX_MCA_gds="hash" reads_all "pmix_keys meet"
}

@test "such a job runs Open MPI" {
	SLURM_PMIX_FAB_DESCRIBE_MAX=1 passes 6 -N3 -m cyclic mpi_sum
}

# use_library FILE: for the agents alone.
use_library() {
	afterwards cluster-conf
	cluster-conf --mpi-conf "PMIxEnv=LD_PRELOAD=$1"
}

@test "an OpenPMIx that does not pass the guard lets nobody in" {
	LC_ALL=C sed 's/\x00listen\x00/\x00Listen\x00/' "$(libpmix_path)" >libpmix.so.2
	cc -shared -fPIC -o bypass.so -x c - <<<'#include <sys/syscall.h>
		long syscall(long, ...);
		int Listen(int fd, int backlog) { return syscall(SYS_listen, fd, backlog); }'
	use_library "$PWD/bypass.so:$PWD/libpmix.so.2"
	step -n1 env -u LD_PRELOAD pmix_fence 1 100
	expect_failure
	expect_match "n1: OpenPMIx could not start .* takes connections past the check of their user"
	refute_match "rank 0 ok"
}

@test "a fence sends only what has changed" {
	SLURM_PMIX_FAB_STATS=1 SLURM_PMIX_FAB_TRANSPORT=tcp step -N2 -n4 pmix_scan BOOTSTRAP-ALLGATHER- 20
	expect_ranks 4
	# All 20 values of 1000 bytes go to the root, and back.
	expect_number bytes "$(bytes_by tcp)" -lt $((2 * 4 * 20 * 1200))
}

# reads_by_scan ARGUMENT...: sets `segments` to what the ranks' reads cost.
reads_by_scan() {
	segments=$(kernel_counter TcpInSegs)
	PMIX_MCA_gds="hash" passes 48 -N2 pmix_scan "$@"
	segments=$(($(kernel_counter TcpInSegs) - segments))
}

@test "a scan is answered with many ranks at once, if the keys are put once" {
	local segments one_by_one

	reads_by_scan own 2
	one_by_one=$segments
	reads_by_scan btl.own 2
	expect_number segments "$segments" -lt $((one_by_one / 2))
	SLURM_PMIX_FAB_PUT_ONCE=' other, ow' reads_by_scan own 2
	expect_number segments "$segments" -lt $((one_by_one / 2))
}

@test "Open MPI's own keys are sent ahead" {
	local segments

	segments=$(kernel_counter TcpInSegs)
	PMIX_MCA_gds="hash" OMPI_MCA_btl=^tcp passes 48 -N1 mpi_sum
	segments=$(($(kernel_counter TcpInSegs) - segments))
	# That is a request and an answer for each pair of ranks.
	expect_number segments "$segments" -lt $((48 * 47 * 2))
}

@test "and a key that changes is never sent ahead" {
	PMIX_MCA_gds="hash" passes 16 -N2 pmix_scan btl.own 5 changing
	passes 16 -N2 pmix_scan btl.own 5 changing
}
