#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# The ways in which sites set up their nodes and Slurm.
# cluster: --nodes 2 --cpus 4 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU --conf SchedulerParameters=bf_interval=1,permit_job_expansion

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load dynamic
load harm

# cover HOST FILE-OR-DIRECTORY WITH: for the rest of the test.
cover() {
	on-node "$1" mount --bind "$3" "$2"
	afterwards on-node "$1" umount --lazy "$2"
}

# wrap_daemon NAME COMMAND: on the nodes, COMMAND runs the real one as its "$@".
wrap_daemon() {
	local node real

	real=$(realpath "$(command -v "$1")")
	mkdir -p "$CLUSTER_DIR/real"
	cp "$real" "$CLUSTER_DIR/real/$1"
	install /dev/stdin "$CLUSTER_DIR/real/$1.wrapper" <<-EOF
		#!/bin/sh
		set -- $CLUSTER_DIR/real/$1 "\$@"
		$2
	EOF
	for node in n1 n2; do
		cover $node "$real" "$CLUSTER_DIR/real/$1.wrapper"
	done
	afterwards cluster-conf
	afterwards rm -r "$CLUSTER_DIR/real"
	cluster-conf
}

all_kinds_run() {
	passes 4 -N2 mpi_sum
	passes 4 -N2 mpich_dynamic world
	passes 4 -N2 sh -c 'mpich_dynamic world; exit $?'
	step -N2 -n2 mpi_dynamic nested
	expect_family 2 3
	step -N2 -n4 sh -c 'pmix_end 3 kill; exit $?'
	expect_failure
	expect_match "^pmix_fab: rank 3 on n2 "
}

# on_system_openpmix FILE: it takes the place of the library, on every host.
on_system_openpmix() {
	local host libdir

	libdir=$(pkg-config --variable=libdir pmix)
	[[ $libdir != "$PMIX_FAB_CONDA"/* ]] || skip "the ranks need this OpenPMIx"
	mkdir empty
	for host in login n1 n2; do
		cover $host "$(realpath "$libdir/libpmix.so.2")" "$1"
		cover $host "$libdir/pmix" empty
	done
}

runs_without_system_openpmix() {
	build_with pmix5.0 sum mpi_sum
	passes 4 -N2 ./sum
	bounded on-node n1 pmix-fab check
	expect_status 0
	step -N2 pmix-fab check
	expect_status 0
}

@test "the system's OpenPMIx is removed" {
	needs_conda
	on_system_openpmix /dev/null
	step -n1 pmix_fence 1 1
	expect_failure
	runs_without_system_openpmix
}

@test "the system's OpenPMIx is replaced" {
	needs_conda
	on_system_openpmix "$PMIX_FAB_CONDA/pmix/lib/libpmix.so.2"
	runs_without_system_openpmix
}

@test "no library path brings another OpenPMIx into our programs" {
	as-user mkdir other
	echo nonsense >other/libpmix.so.2
	afterwards cluster-conf
	cluster-conf --mpi-conf "PMIxFabLibraryPath=$PWD/other"
	LD_LIBRARY_PATH=$PWD/other PMIX_MCA_mca_base_component_path=/nowhere step -N2 pmix-fab check
	expect_status 0
}

@test "slurmd's HWLOC_ variables reach the discovery, and a job's do not" {
	HWLOC_SYNTHETIC='pack:5 pu:1' step -n1 pmix_topology
	expect_status 0
	refute_match '^5 packages'
	wrap_daemon slurmd 'HWLOC_SYNTHETIC="pack:7 pu:1" exec "$@"'
	step -n1 pmix_topology
	expect_line "7 packages"
}

@test "hidepid=2" {
	local host

	for host in n1 n2; do
		on-node $host mount -t proc -o hidepid=2 proc /proc
		afterwards on-node $host umount /proc
	done
	step -n1 test -e /proc/1
	expect_failure
	all_kinds_run
	hold 2 -N2 mpi_act ready await=go
	bounded as-user pmix-fab status "$(the_job).0" --stacks
	expect_match '^Stacks .*main'
	release
	conclude
	expect_status 0
}

@test "auth/slurm" {
	local host

	compgen -G '/usr/lib/*/slurm-wlm/auth_slurm.so' >/dev/null ||
		skip "auth/slurm came with Slurm 23.11"
	install -m 600 -o slurm <(head -c 128 /dev/urandom) /etc/slurm/slurm.key
	for host in n1 n2 login; do
		on-node $host mount -t tmpfs -o X-mount.mkdir,mode=755,uid=slurm cluster /run/slurm
		on-node $host mount -t tmpfs -o X-mount.mkdir,mode=755,uid=slurm cluster /run/slurmctld
	done
	afterwards cluster-conf
	cluster-conf --conf AuthType=auth/slurm --conf CredType=cred/slurm
	all_kinds_run
	hold 2 -N2 mpi_act ready await=go
	bounded as-user pmix-fab status "$(the_job).0"
	expect_match '^Ranks .*initialised'
	release
	conclude
	expect_status 0
}

@test "slurmd may not bind port 291" {
	wrap_daemon slurmd 'exec setpriv --bounding-set -net_bind_service "$@"'
	step -n1 sh -c 'echo $PMI_PORT'
	refute_match ':291$'
	all_kinds_run
}

# As with namespace/linux and CLONE_NEWPID, where the agents of two jobs can have
# the same pid. There it lasts as long as the job. Here it lasts for slurmstepd,
# and for an agent that still serves another component.
isolate_steps() {
	wrap_daemon slurmstepd 'exec unshare --pid --fork --mount-proc sh -c '\''"$@"
		while pgrep --exact pmix-fab-agent >/dev/null; do sleep 0.1; done'\'' init "$@"'
}

@test "each step has a PID namespace" {
	isolate_steps
	all_kinds_run
}

@test "two such jobs on a node keep their ranks apart" {
	local job

	isolate_steps
	for job in 1 2 3; do
		timeout "$STEP_SECONDS" srun --quiet --mpi=pmix_fab -N1 -w n1 -n$((job + 1)) --oversubscribe \
			sh -c 'echo $PMI_PORT >port.$0; printf . >>ready
			until [ -e go ]; do sleep 0.1; done; mpich_act size' $job &>out.$job 3>&- &
	done
	poll "$STEP_SECONDS" has_bytes ready 9
	release
	wait
	expect_number addresses "$(sort -u port.* | wc -l)" -eq 3
	for job in 1 2 3; do
		diff <(seq -f "%g of $((job + 1))" 0 $job) <(sort out.$job)
	done
}

@test "components on one node have a PID namespace each" {
	local late task=(sh -c 'mpich_act size && { [ $SLURM_PROCID != $0 ] || sleep 1; }')

	isolate_steps
	export UCX_TLS=tcp,self MPIR_CVAR_NOLOCAL=1
	allocate_shared_node
	afterwards scancel "$SLURM_JOB_ID"
	# Either may have started the agent, which must outlive it.
	for late in 0 1 2; do
		step -n1 "${task[@]}" $late : -N2 -n2 "${task[@]}" $late
		expect_status 0
		expect_line "2 of 3"
		expect_said 0
	done
}
