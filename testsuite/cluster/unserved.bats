#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Each part of our start fails in turn. A job without MPI runs as under
# --mpi=none, and one with MPI fails and is told why.
# cluster: --nodes 3 --conf SrunPortRange=61000-61059

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from the cluster

load helper
load dynamic
load harm

SPOOL=$CLUSTER_DIR/spool
AGENT=$CLUSTER_PREFIX/libexec/pmix_fab/pmix-fab-agent
HEAD=${AGENT%agent}head
PLAIN='echo "task $SLURM_PROCID ran"; exit $((SLURM_PROCID == 3 ? 7 : 0))'

resume() {
	eventually has_no_job
	scontrol update NodeName="$1" State=RESUME 2>/dev/null || true
}

expect_plain_job_ran() {
	expect_status 7
	expect_number tasks "$(grep -c '^task [0-5] ran$' <<<"$output")" -eq 6
}

expect_mpi_failed() {
	expect_failure
	refute_match '^[0-9]+ of [0-9]+$'
	expect_number "the cause" "$(grep -cE "^pmix_fab: .*$1" <<<"$output")" -eq 1
}

# harms_only_mpi REGEX [SRUN-OPTION]...: our one line about it matches that.
harms_only_mpi() {
	local program

	step -N3 -n6 "${@:2}" sh -c "$PLAIN"
	expect_plain_job_ran
	expect_match "^pmix_fab: warning: .*$1.*can use PMIx or PMI\$"
	expect_said 1
	for program in mpi_act mpich_act; do
		step -N3 -n6 "${@:2}" $program size
		expect_mpi_failed "$1"
		expect_said 1
	done
}

harms_nobody() {
	step -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	expect_said 0
	passes 6 -N3 mpi_sum
	step -N3 -n6 mpich_act size
	expect_line "5 of 6"
}

# replace HOST FILE: by the script on stdin, for the rest of the test.
replace() {
	install /dev/stdin "replacement.$1"
	on-node "$1" mount --bind "$PWD/replacement.$1" "$2"
	afterwards on-node "$1" umount --lazy "$2"
}

@test "a node's /tmp is read-only" {
	on-node n2 mount -t tmpfs -o ro,mode=1777 full /tmp
	afterwards on-node n2 umount /tmp
	harms_only_mpi "n2: cannot create /tmp/spmix_appdir_.*Read-only"
}

@test "a node's /tmp has no inodes left" {
	on-node n2 mount -t tmpfs -o nr_inodes=1,mode=1777 full /tmp
	afterwards on-node n2 umount /tmp
	harms_only_mpi "n2: cannot create /tmp/spmix_appdir_.*No space left"
}

@test "the temporary directory is missing on every node" {
	SLURM_PMIX_TMPDIR=/no/such harms_only_mpi "cannot create /no/such/spmix_appdir_.*No such file"
}

@test "nor do other MPIs fall back to jobs of one rank" {
	local mpi

	needs_conda
	use_intel_mpi
	for mpi in openmpi4 pmix4.2 pmix5.0 mpich mvapich impi; do
		build_with $mpi act mpi_act
		SLURM_PMIX_TMPDIR=/no/such step -N2 -n2 ./act size
		expect_mpi_failed "cannot create /no/such"
	done
	SLURM_PMIX_TMPDIR=/no/such step -N2 -n2 pmi2_client
	expect_mpi_failed "cannot create /no/such"
}

@test "the spool is full" {
	local used

	# One more, for slurmstepd's socket.
	used=$(on-node n2 df --output=iused "$SPOOL" | tail -n 1)
	on-node n2 mount -o remount,nr_inodes=$((used + 1)) "$SPOOL"
	afterwards on-node n2 mount -o remount,nr_inodes=100000 "$SPOOL"
	# slurmd may drain the node over a file of its own.
	afterwards resume n2
	step -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	expect_match "^pmix_fab: warning: n2: cannot create $SPOOL/pmix.*No space left"
}

@test "a plugin of hwloc crashes, and the discovery does without" {
	mkdir plugins
	cc -shared -fPIC -o plugins/hwloc_gpu.so -x c - <<-EOF
		#include <signal.h>
		#include <unistd.h>
		__attribute__((constructor)) static void crash(void) { raise(getuid() ? 0 : SIGSEGV); }
	EOF
	afterwards cluster-conf
	cluster-conf --mpi-conf "PMIxEnv=HWLOC_PLUGINS_PATH=$PWD/plugins"
	harms_nobody
	output=$(cluster-logs)
	expect_match "hwloc crashes or hangs with its plugins"
}

@test "a plugin of hwloc hangs, and does not die of its alarm" {
	mkdir plugins
	cc -shared -fPIC -o plugins/hwloc_gpu.so -x c - <<-EOF
		#include <unistd.h>
		__attribute__((constructor)) static void hang(void) { if (!getuid()) alarm(0), sleep(300); }
	EOF
	afterwards cluster-conf
	cluster-conf --mpi-conf "PMIxEnv=HWLOC_PLUGINS_PATH=$PWD/plugins"
	passes 2 -N1 mpi_sum
}

@test "the user's library path has unusable copies of our libraries" {
	mkdir libraries
	echo text | tee libraries/libsodium.so.{23,26} >/dev/null
	LD_LIBRARY_PATH=$PWD/libraries harms_nobody
	LD_LIBRARY_PATH=$PWD/libraries step -n1 pmix_spawn basic
	expect_ranks 1
}

@test "few open files are allowed where srun runs" {
	bounded prlimit --nofile=32 srun --quiet --mpi=pmix_fab --propagate=NONE -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	bounded prlimit --nofile=32 srun --quiet --mpi=pmix_fab -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	bounded prlimit --nofile=32 srun --quiet --mpi=pmix_fab -N3 -n6 pmix_fence 1 100
	expect_clean 6
}

steps_that_fit() {
	rm -f ready go
	launch salloc --quiet -N1 -n1 bash -c 'for i in $(seq 20); do
			srun --quiet --overlap --mpi='"$1"' sh -c "echo >>ready
				until [ -e go ]; do sleep 0.5; done" &
			until [ "$(stat -c %s ready 2>/dev/null)" = $i ]; do
				kill -0 $! 2>/dev/null || break 2
				sleep 0.05
			done
		done
		touch go
		wait' >&2
	conclude >&2
	fitted=$(stat -c %s ready)
}

@test "SrunPortRange has room for as many steps as under stock" {
	local fitted stock

	steps_that_fit pmix
	stock=$fitted
	steps_that_fit pmix_fab
	expect_number "steps" "$fitted" -ge "$stock"
	expect_number "steps" "$fitted" -lt 20
}

@test "SrunPortRange has ports for srun alone" {
	local last

	afterwards cluster-conf
	cluster-conf --conf SrunPortRange=61000-61009
	launch on-node login python3 -c '
import os, socket, sys, time
held = []
while not os.path.exists("go"):
    while len(held) < (os.path.getsize("wanted") if os.path.exists("wanted") else 0):
        held.append(socket.create_server(("", 61000 + len(held))))
        open("ready", "a").write("\n")
    time.sleep(0.02)'
	for last in $(seq 8); do
		echo >>wanted
		await_ready "$last"
		srun --quiet --mpi=none -N3 true || break
		step -N3 -n6 sh -c "$PLAIN"
		expect_plain_job_ran
		cp "$BATS_TEST_TMPDIR/output" last
	done
	release
	conclude
	grep "^pmix_fab: warning: cannot listen on a TCP port where srun runs.*widen SrunPortRange" last
}

@test "the head leaves ports for each component of a heterogeneous srun" {
	local job

	job=$(allocate -N2)
	afterwards scancel "$job"
	# Both need two, and the head would fit beside one.
	sed 's/^SrunPortRange=.*/SrunPortRange=61100-61105/' /etc/slurm/slurm.conf >slurm.conf
	launch on-node login python3 -c '
import os, socket, time
held = [socket.create_server(("", port)) for port in (61100, 61101)]
open("ready", "a").write("\n")
while not os.path.exists("go"): time.sleep(0.1)'
	await_ready 1
	SLURM_CONF=$PWD/slurm.conf step --jobid "$job" -N1 -n1 true : -N1 -n1 true
	release
	expect_line "cannot listen on a TCP port where srun runs"
	conclude
}

@test "one node has a build with another wire format" {
	local plugin

	plugin=$(find "$CLUSTER_PREFIX" -name mpi_pmix_fab.so)
	replace n2 "$plugin" < <(LC_ALL=C sed 's/wire\([0-9]\)/WIRE\1/g' "$plugin")
	harms_only_mpi "n2: it has pmix_fab .*, which does not work with the .* of srun's host"
}

@test "the agent is missing" {
	hide n2 "$AGENT"
	harms_only_mpi "n2: cannot run $AGENT: Permission denied"
}

@test "libpmix is missing" {
	hide n2 "$(libpmix_path)"
	harms_only_mpi "n2: .*libpmix.so"
}

@test "OpenPMIx refuses to start, which only a job that uses PMIx notices" {
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxEnv=PMIX_MCA_psec=nosuch
	step -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	expect_said 0
	step -N3 -n6 mpich_act size
	expect_line "5 of 6"
	step -N3 -n6 env PMIX_MCA_psec=native mpi_act size
	expect_mpi_failed "OpenPMIx could not start its server"
	expect_said 1
}

@test "OpenPMIx crashes as it starts" {
	cc -shared -fPIC -o crash.so -x c - <<<'int PMIx_server_init(void) { __builtin_trap(); }'
	afterwards cluster-conf
	cluster-conf --mpi-conf "PMIxEnv=LD_PRELOAD=$PWD/crash.so"
	step -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	expect_said 0
	step -N3 -n6 env -u LD_PRELOAD mpi_act size
	expect_failure
	refute_match '^[0-9]+ of [0-9]+$'
	expect_match '^pmix_fab: .*agent'
}

@test "an agent's last words are quoted, and not the frame round them" {
	replace n2 "$AGENT" <<-'EOF'
		#!/bin/sh
		printf '%s\n' ----- 'no luck' ----- '' >&2
	EOF
	harms_only_mpi "n2: the agent cannot start: no luck"
}

@test "an agent hangs as it starts" {
	replace n2 "$AGENT" <<-'EOF'
		#!/bin/sh
		cat <&3 >/dev/null
		exec cat <&4 >/dev/null
	EOF
	step -N3 -n6 sh -c "$PLAIN"
	expect_plain_job_ran
	expect_line "pmix_fab: warning: n2: the agent did not start within 60 s"
}

@test "the head is missing" {
	hide login "$HEAD"
	harms_only_mpi "cannot run $HEAD"
}

@test "the head crashes as it starts" {
	replace login "$HEAD" <<-'EOF'
		#!/bin/sh
		kill -KILL $$
	EOF
	harms_only_mpi "$HEAD died as it started"
}

@test "a bad setting in the environment" {
	SLURM_PMIX_FAB_TRANSPORT=pigeon harms_only_mpi "SLURM_PMIX_FAB_TRANSPORT=pigeon.*auto.*fabric.*tcp"
	SLURM_PMIX_FAB_SESSION=/no/such/file harms_only_mpi "/no/such/file"
}

@test "a bad setting that only the tasks' environment has" {
	harms_only_mpi "SLURM_PMIX_FAB_NOTICE.*soon" --export=ALL,SLURM_PMIX_FAB_NOTICE=soon
}

@test "a bad setting in mpi.conf" {
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxFabMemoryLimit=lots
	harms_only_mpi "PMIxFabMemoryLimit.*lots.* 64 "
	cluster-conf --mpi-conf PMIxFabInterface=nosuch0
	harms_only_mpi "PMIxFabInterface=nosuch0 matches no address"
}

@test "a step that comes to need a failed node late hears the cause once" {
	hide n2 "$AGENT"
	launch_step -N2 -n2 sh -c 'until [ -e go ]; do sleep 0.1; done; exec mpi_act size'
	eventually has_printed "pmix_fab: warning: n2: cannot run"
	release
	conclude
	expect_mpi_failed "cannot run"
	expect_line "pmix_fab: ending the step, as it needs PMIx or PMI after all"
}

@test "an agent dies before its tasks start their programs" {
	local program

	for program in mpi_act mpich_act; do
		rm -f ready go
		hold 2 -N1 sh -c 'echo >>ready; until [ -e go ]; do sleep 0.1; done; '"exec $program size"
		kill -KILL "$(agent_on n1)"
		eventually has_no_agent n1
		release
		conclude
		expect_mpi_failed "n1: the agent died"
	done
}

@test "after an agent's death, another user's probe of its port ends nothing" {
	hold 1 sh -c 'echo "${PMIX_SERVER_URI4##*:}" >port; echo >>ready; until [ -e go ]; do sleep 0.1; done'
	kill -KILL "$(agent_on n1)"
	eventually has_printed "the agent died"
	bounded on-node n1 as-user -u bob bash -c 'cat </dev/tcp/127.0.0.1/$0' "$(<port)"
	release
	conclude
	expect_status 0
	expect_said 1
}

@test "a command that only looks like a shell does not run as jobs of one rank" {
	bounded script --quiet --return /dev/null \
		--command "srun --quiet --mpi=pmix_fab -n2 --pty sh -c 'mpich_act size >size.\$SLURM_PROCID' bash"
	output=$(<size.1)
	refute_match '^0 of 1'
}

@test "the head is stuck after all ranks have succeeded" {
	hold 2 -N2 sh -c 'pmix_fence 1 100; echo >>ready; until [ -e go ]; do sleep 0.1; done'
	kill -STOP "$(node-pids login pmix-fab-head)"
	release
	conclude
	expect_ranks 2
	expect_match "^pmix_fab: warning: the step's head.* stopped answering after the tasks had ended"
}
