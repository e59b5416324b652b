#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Published names, and jobs that connect to each other.
# cluster: --nodes 4

load helper
load dynamic

@test "names: ranges, persistence and waiting" {
	over_both passes 4 -N2 pmix_names \
		basic owner bytes ranges first-read wait outliving
}

@test "a lookup's range narrows it, unless Open MPI may have left it unset" {
	passes 2 -N2 pmix_names seeker
}

@test "a lookup times out, and too large a name is refused" {
	passes 2 -N2 pmix_names timeout limit
}

@test "Open MPI publishes, connects and accepts" {
	over_both passes 3 -N2 mpi_dynamic names connect
}

@test "two sruns meet through a file, which then goes" {
	over_both in_session 3 '-w n[1-2] pmix_meet a b' '-w n[2-3] pmix_meet b a'
	poll 10 test ! -e session
}

@test "Open MPI connects two sruns" {
	in_session 2 '-w n[1-2] mpi_dynamic server' '-w n[3-4] mpi_dynamic client'
}

@test "a session's file is private, and is never another file" {
	export SLURM_PMIX_FAB_SESSION=$PWD/session
	step -n1 stat -c %a session
	expect_match '^600$'
	poll 10 test ! -e session

	as-user install -m 644 /dev/null session
	step -n1 pmix_fence 1 100
	expect_failure
	expect_line "it must have mode 0600"

	chmod 600 session
	echo precious >session
	step -n1 pmix_fence 1 100
	expect_failure
	expect_line "it holds something else"
	[[ $(<session) == precious ]]
}
