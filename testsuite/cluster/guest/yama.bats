#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Stacks where Yama restricts ptrace, as on Ubuntu; run by scripts/platforms.
# cluster: --nodes 2

load ../helper
load ../harm
load ../status

# shellcheck disable=SC2034 # for the helper
STEP_SECONDS=300

# It holds for the whole machine.
set_scope() {
	grep -qw pmix_fab_guest /proc/cmdline || skip "this changes the kernel, so it is for scripts/guest"
	sysctl -q kernel.yama.ptrace_scope="$1"
}

@test "under scope 1, stacks are shown that the user could not take" {
	set_scope 1
	hold 2 -N2 pmix_threads 2 deadlock
	bounded as-user head -c 0 "/proc/$(node-pids n1 pmix_threads)/mem"
	expect_line "Permission denied"
	sees 'rank 1: take_reversed .* > .*mutex_lock' --stacks
	finishes 2
}

@test "under scope 1, py-spy shows Python's lines" {
	set_scope 1
	sees_python_lines
}

@test "under scope 2, the report names the setting" {
	set_scope 2
	hold 2 -N2 pmix_threads 2
	sees 'no stack: kernel.yama.ptrace_scope=2 forbids ptrace' --stacks
	finishes 2
}
