#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# pmix-fab check, on a node and as a step.
# cluster: --nodes 3

load helper
load harm

check_node() {
	bounded on-node n2 pmix-fab check "$@"
}

# Under --sanitize, OpenPMIx 4.2's client leaks.
check_cluster() {
	ASAN_OPTIONS=detect_leaks=0 step -N3 -n6 pmix-fab check "$@"
}

# expect_json FILTER: jq finds it true.
expect_json() {
	jq --exit-status "$1" <<<"$output"
}

@test "a sound node passes, for root and for a user" {
	check_node
	expect_status 0
	expect_match '^ok +plugin +/.*/mpi_pmix_fab.so, version .* for Slurm'
	expect_line "Passed: 0 failures, 0 warnings"
	bounded on-node n2 as-user pmix-fab check --json
	expect_status 0
	expect_json '.passed and all(.findings[]; .grade == "ok")'
}

@test "help, version and a wrong option" {
	check_node --help
	expect_status 0
	expect_line "Usage: pmix-fab check"
	check_node --version
	expect_match '^pmix-fab [0-9.]+ for Slurm [0-9.]+ \(commit [0-9a-z-]+, wire[0-9]+\)$'
	check_node --jason
	expect_status 2
	expect_line "does not take '--jason'"
}

@test "mistakes in mpi.conf and in variables" {
	printf '%s\r\n' PMIxFabTranspot=tcp PMIxDirectConn=off >typed.conf
	SLURM_PMIX_FAB_STAT=1 check_node --conf typed.conf
	expect_status 1
	expect_match "^FAIL .*line 1: .*did you mean PMIxFabTransport\?"
	expect_match "^FAIL .*line 2: PMIxDirectConn=off stops slurmd"
	expect_match "^WARN .*did you mean SLURM_PMIX_FAB_STATS\?"
}

@test "the settings are listed without secrets" {
	printf '%s\n' PMIxFabLibraryPath=/no/such.so \
		'PMIxEnv=PASSWORD=sesame;FI_X_TOKEN=sesame;FI_LOG_LEVEL=;LD_LIBRARY_PATH=/x' >typed.conf
	SLURM_PMIX_FAB_SPAWN_PREFIX='env A=sesame' check_node --conf typed.conf
	expect_status 0
	refute_match sesame
	expect_line 'PMIxEnv=PASSWORD=(hidden);FI_X_TOKEN=(hidden);FI_LOG_LEVEL=;LD_LIBRARY_PATH=/x '
	expect_match '^WARN .*PMIxEnv replaces the LD_LIBRARY_PATH of every task'
	expect_match '^WARN .*/no/such.so, which is no directory'
}

@test "a plugin for another Slurm release" {
	local plugin

	plugin=$(find "$CLUSTER_PREFIX" -name mpi_pmix_fab.so)
	sed -E 's/( for Slurm )[0-9]{2}\.[0-9]{2}/\121.08/' "$plugin" >other.so
	on-node n2 mount --bind other.so "$plugin"
	afterwards on-node n2 umount "$plugin"
	check_node
	expect_status 1
	expect_match "^FAIL .* was built for Slurm 21.08.*, but this is Slurm"
	expect_line "To fix: build pmix_fab again"
}

@test "a missing library, a closed spool and a missing provider" {
	hide n2 "$(libpmix_path)"
	on-node n2 chmod 700 "$CLUSTER_DIR/spool"
	afterwards on-node n2 chmod 755 "$CLUSTER_DIR/spool"
	SLURM_PMIX_FAB_PROVIDER=no_such_provider check_node
	expect_status 1
	expect_match "^FAIL .*the agent does not start: .*libpmix"
	expect_match "^FAIL .*SlurmdSpoolDir .* has mode 700"
	expect_match "^FAIL .*no endpoint opens: .*no_such_provider"
}

@test "a slurmd without the plugin fails the check, but one that only has the name does not" {
	# shellcheck disable=SC2016 # for that shell
	local script='exec -a slurmd sleep 60 & until [ "$(head -c 6 /proc/$!/cmdline)" = slurmd ]; do sleep 0.1; done
		pmix-fab check --quiet; status=$?; kill $!; exit $status'

	bounded on-node n2 bash -c "$script"
	expect_status 0
	bounded on-node n2 unshare --pid --fork --mount-proc bash -c "$script"
	expect_line "the running slurmd has not loaded the plugin"
}

@test "a step verifies a fence, and times each path" {
	check_cluster
	expect_status 0
	expect_line "from each of 6 ranks arrived intact"
	expect_match "TCP carries 6 of 6 paths; round trip [0-9]+ us"
	SLURM_PMIX_FAB_PROVIDER=$(native_provider) check_cluster --json
	expect_status 0
	expect_json '.paths | length == 6 and
		all(.transport == "fabric" and .round_trip_us > 0 and .tcp_round_trip_us > 0)'
	expect_json '.fences | .fabric.full_us > 0 and .tcp.empty_us > 0'
}

@test "a step names the node that the fabric does not reach" {
	block n3 "meta l4proto udp drop"
	SLURM_PMIX_FAB_PROVIDER='udp;ofi_rxd' check_cluster
	expect_status 1
	expect_match "^FAIL +links +n3: reached from n1,n2 by TCP only"
	expect_match "To fix: .*security group"
}

@test "a step without the plugin says so" {
	bounded srun --mpi=none -n1 pmix-fab check
	expect_status 1
	expect_line "To fix: give srun the option --mpi=pmix_fab"
}

# read_agent OPTION: with readelf; not the wrapper of an instrumented one.