# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash
#
# What the test cluster and the commands inside it share.

CLUSTER_DIR=/run/cluster
SYSTEM_PATH=/usr/sbin:/usr/bin:/sbin:/bin

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

fail_with_logs() {
	tail -n 8 "$CLUSTER_DIR"/log/* >&2 || true
	die "$@"
}

# poll SECONDS COMMAND...: retry quietly until the command succeeds.
poll() {
	local deadline=$((SECONDS + $1))

	shift
	until "$@" &>/dev/null; do
		((SECONDS <= deadline)) || return 1
		sleep 0.05
	done
}

# await WHAT COMMAND...
await() {
	poll 60 "${@:2}" || fail_with_logs "gave up waiting for $1"
}

# The process that holds the namespaces of host $1.
host_pid() {
	[[ -s $CLUSTER_DIR/pid/$1 ]] || die "no node '$1' in this cluster"
	echo "$(<"$CLUSTER_DIR/pid/$1")"
}

# Copy a configuration file, with the given KEY=VALUE lines in place of any
# that it has for those keys.
override() {
	local line keys=" ${*%%=*} "

	while IFS= read -r line; do
		[[ $keys == *" ${line%%=*} "* ]] || echo "$line"
	done
	(($# == 0)) || printf '%s\n' "$@"
}

# start_daemon NAME COMMAND...
start_daemon() {
	setsid --fork env -i -C / PATH="$SYSTEM_PATH" "${@:2}" \
		</dev/null &>>"$CLUSTER_DIR/log/$1.out" 3>&-
}

is_listening() {
	[[ $(ss -Hltn "sport = $1") ]]
}

all_nodes_idle() {
	[[ $(sinfo --noheader --format=%T) == idle ]]
}

start_slurm() {
	local i service=/sys/fs/cgroup/system.slice/slurmd.service join=()

	if [[ -d $service ]]; then
		join=(sh -c "echo 0 >$service/cgroup.procs && exec \"\$@\"" -)
	fi
	start_daemon slurmctld slurmctld -D -c
	await slurmctld is_listening 6817
	for i in $(seq "$CLUSTER_NODES"); do
		start_daemon "n$i" nsenter --target "$(host_pid "n$i")" \
			--net --uts --ipc --mount "${join[@]}" slurmd -D -c
	done
	await "the nodes to register" all_nodes_idle
}

none_alive() {
	! kill -0 "$@"
}

has_no_stepd() {
	! pgrep --exact --runstates D,R,S,T slurmstepd
}

# Kills rather than asks: the daemons have no state worth the wait.
stop_slurm() {
	local pids

	# One whose last report to slurmctld is cut off sleeps for a minute.
	poll 20 has_no_stepd || true
	mapfile -t pids < <(cat "$CLUSTER_DIR"/pid/{slurmctld,slurmd.*})
	kill -KILL "${pids[@]}" 2>/dev/null || true
	await "Slurm to stop" none_alive "${pids[@]}"
}

# Every file in the hosts' scratch and spool directories, but slurmd's own.
list_scratch_files() {
	local host root

	for host in login $(seq -f n%g "$CLUSTER_NODES"); do
		root=/proc/$(<"$CLUSTER_DIR/pid/$host")/root
		(cd "$root" && find tmp dev/shm "${CLUSTER_DIR#/}/spool" \
			-xdev -mindepth 1 -ignore_readdir_race \
			! -name 'cred_state*' ! -name hwloc_topo_whole.xml \
			-printf "$host: file /%p\n")
	done
}

# libfabric's own RDM provider over TCP, which was called net up to 1.17.
native_provider() {
	if [[ $(fi_info --version) == *'libfabric: 1.17'* ]]; then
		echo net
	else
		echo tcp
	fi
}
