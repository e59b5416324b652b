#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Debuggers and other PMIx tools.
# cluster: --nodes 2 --cpus 4

# shellcheck disable=SC2154 # harm.bash sets launched

load helper
load dynamic
load harm

readonly SESSION=(await-hold list daemons watch-end release await-end)

has_no_tool_server() {
	! pgrep --exact pmix-fab-tools
}

@test "a tool lists the ranks, and only then has a server" {
	local rank pid

	hold 3 -N2 pmix_stuck late
	has_no_tool_server
	bounded as-user pmix_tool "$launched" list
	expect_line "tool ok"
	expect_match '^process 2 n2 pmix_stuck [0-9]+$'
	while read -r _ rank _ _ pid; do
		grep -qz "^PMIX_RANK=$rank$" "/proc/$pid/environ"
	done < <(grep ^process <<<"$output")
	bounded as-user pmix_tool "$launched" list
	expect_line "tool ok"
	release
	conclude
	expect_clean 3
}

@test "a tool finds the ranks held, starts its daemons, releases them and hears of the end" {
	SLURM_PMIX_FAB_HOLD=80 launch_step -N2 -n3 sh -c 'pmix_fence 1 10 && exit 4'
	eventually has_printed "attach a tool to process $launched"
	bounded as-user pmix-fab status "$(the_job).0"
	expect_match 'ranks 0-2 on n1,n2: held'
	TEST_NODES=2 bounded as-user pmix_tool "$launched" "${SESSION[@]}"
	expect_line "ended with 4"
	[[ $(sort seen | xargs) == "n1 0 n1 1 n2 2" ]]
	conclude
	expect_status 4
	expect_said 2
	expect_line "pmix_fab: 3 tasks failed; "
}

@test "a tool's daemons release the ranks" {
	SLURM_PMIX_FAB_HOLD=300 launch_step -N2 -n3 -m cyclic mpi_act size
	eventually has_printed "attach a tool to process $launched"
	TEST_NODES=2 bounded as-user pmix_tool "$launched" list releasing-daemons
	expect_match '^process 1 n2 mpi_act [0-9]+$'
	[[ $(sort seen | xargs) == "n1 0 n1 2 n2 1" ]]
	conclude
	expect_status 0
	expect_line "2 of 3"
}

is_listed_by() {
	pmix_tool "$1" list | grep -c '^process .* [1-9][0-9]*$' | grep -qx 3
}

@test "the same tool does the same under mpirun" {
	needs_open_mpi_5 "stop-in-init"
	export -f is_listed_by
	# shellcheck disable=SC2016 # for the job's shell
	TEST_NODES=2 bounded salloc --quiet -N2 -n8 bash -c '
		mpirun.openmpi -n 3 --map-by node --bind-to none \
			--runtime-options stop-in-init mpi_act size &
		until is_listed_by $! 2>/dev/null; do sleep 0.5; done
		pmix_tool $! list releasing-daemons && wait $!'
	expect_status 0
	expect_match '^process 1 n2 mpi_act [0-9]+$'
	[[ $(sort seen | xargs) == "n1 0 n1 2 n2 1" ]]
	expect_line "2 of 3"
}

@test "ranks that no tool releases go on in the end" {
	SLURM_PMIX_FAB_HOLD=1 step -N2 -n2 pmix_fence 1 10
	expect_ranks 2
}

@test "another user's tool is turned away, even with the address" {
	hold 2 -N2 pmix_stuck late
	mkdir -m 755 /tmp/lent
	afterwards rm -r /tmp/lent
	install -m 644 /tmp/pmix_fab.tools.*/pmix.*."$launched" /tmp/lent
	bounded as-user -u bob pmix_tool "$launched" list
	expect_failure
	refute_match '^process'
	bounded as-user pmix_tool "$launched" list
	expect_line "tool ok"
	release
	conclude
	expect_clean 2
}

@test "a site can shut tools out" {
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxFabTools=no
	hold 2 -N2 pmix_stuck late
	bounded as-user pmix_tool "$launched" list
	expect_failure
	release
	conclude
	expect_clean 2
}
