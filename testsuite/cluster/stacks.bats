#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Why a job hangs or has failed: stacks, the time limit, and the first to fail.
# cluster: --nodes 2

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm
load status

# line_of PROGRAM TEXT: where that stands in its source.
line_of() {
	echo "$1.c:$(grep -nF -- "$2" "$BATS_TEST_DIRNAME/../programs/$1.c" | cut -d : -f 1)"
}

@test "two threads in a deadlock stand out from a pool, and C++ is demangled" {
	hold 3 -N2 pmix_threads 20 deadlock
	sees "rank 1: take_reversed \($(line_of pmix_threads '/* reversed')\) > .*mutex_lock" --stacks
	expect_match "rank 1: take_in_order \($(line_of pmix_threads '/* in order')\)"
	expect_match '^Stacks +rank 1: main .* > solver::grid<>::join '
	expect_match '6[0-9] threads that are idle or alike in all ranks are not shown'
	refute_match 'idle \(|^.{121}'
	look --stacks --json
	jq -e '[.threads[] | select(.count == 20)] | length == 3' <<<"$output"
	jq -e '.stacks[.ranks[1].stack] | index("main")' <<<"$output"
	finishes 3
}

@test "two calls of MPI_Recv are told apart by their lines" {
	hold 4 -N2 mpi_receives
	sees 'ranks 2-3: main \(mpi_receives.c:[0-9]+\) > MPI_Recv$' --stacks
	expect_match 'rank 1: main \(mpi_receives.c:[0-9]+\) > MPI_Recv$'
	finishes 4
}

@test "many ranks of many threads are all reported, or counted as left out" {
	hold 64 -N2 pmix_threads 50
	look --stacks --json
	jq -e '([.threads[] | select(.count == 50)] | length) +
		([.stacks[.ranks[].stack][0] | select(test("not taken in time"))] | length) == 64' <<<"$output"
	finishes 64
}

@test "a launcher's workers go by their RANK, and py-spy is missed in one line" {
	write_worker
	launch_step -N2 -n2 sh -c 'for i in 0 1; do
		RANK=$((2 * SLURM_PROCID + i)) python3 worker.py & done; wait'
	await_ready 4
	sees '^Stacks +RANKs 0-3: .*PyEval|^Stacks +RANKs 0-3: .*sleep' --stacks
	expect_line "with py-spy on the job's PATH"
	release
	conclude
	expect_status 0
}

@test "with py-spy, a rank of plain Python is shown with its line" {
	sees_python_lines
}

@test "a stand-in for py-spy runs as the user, and what it prints stays text" {
	write_worker
	install /dev/stdin py-spy <<-'EOF'
		#!/bin/sh
		printf '[{"os_thread_id": %s, "frames": [{"name": "%s\\u001b[2J\\t", "filename": "/x/t.py", "line": 7}]}]' \
			"$5" "$(/usr/bin/id -un)"
	EOF
	PATH=$PWD:$PATH launch_step -N2 -n2 sh -c 'python3 worker.py; true'
	await_ready 2
	sees '^Stacks +ranks 0-1: alice\\x1b\[2J\\t \(t.py:7\)$' --stacks
	release
	conclude
}

@test "a py-spy that hangs leaves the interpreter's own stack, a note and no process" {
	write_worker
	printf '#!/bin/sh\n/usr/bin/setsid /bin/sleep 600\n' | install /dev/stdin py-spy
	PATH=$PWD:$PATH launch_step -N2 -n2 python3 worker.py
	await_ready 2
	sees '^Note +py-spy could not read some processes: it took too long' --stacks
	expect_match '^Stacks +ranks 0-1: '
	release
	conclude
}

@test "a py-spy on a container's path is not run outside it" {
	as-user unshare --user true || skip "this kernel gives users no namespaces"
	[[ -x /sbin/pivot_root ]] || skip "this system has no pivot_root"
	write_worker
	printf '#!/bin/sh\n: >%q/has-run\n' "$PWD" | install /dev/stdin py-spy
	as-user mkdir root
	PATH=$PWD:$PATH launch_step -N1 -n1 unshare --map-root-user --mount sh -ec '
		mount -t tmpfs image root
		for name in bin etc lib lib64 proc run usr; do
			[ -e /$name ] && mkdir root/$name && mount --rbind /$name root/$name
		done
		mkdir root/old
		/sbin/pivot_root root root/old
		exec env --chdir="$PWD" python3 worker.py'
	await_ready 1
	sees '^Note .*py-spy' --stacks
	release
	conclude
	[[ ! -e has-run ]]
}

@test "a setting asks for the report after a time" {
	SLURM_PMIX_FAB_REPORT_AFTER=2 hold 4 -N2 mpi_receives
	eventually has_printed "pmix_fab: Stacks"
	release
	conclude
	expect_ranks 4
	expect_line "pmix_fab: the step has run for 2 s"
}

@test "the first of several tasks to fail is named last" {
	step -N2 -n4 sh -c '[ $SLURM_PROCID != 2 ] || kill -KILL $$; sleep 1; exit 1'
	expect_said 1
	expect_match '^pmix_fab: 4 tasks failed; the first was rank 2 on n2 \(signal 9, Killed\), [0-9.]+ s before rank'
}

@test "failures at one moment are too close to tell" {
	mkfifo gate
	launch_step -N2 -n2 sh -c 'exec 3<gate; echo >>ready; read line <&3; exit 1'
	exec 7>gate
	await_ready 2
	exec 7>&-
	conclude
	expect_match '^pmix_fab: 2 tasks failed; it is too close to tell whether the first was rank . on'
}

@test "one failure, or a cancelled step, gets no line" {
	step -N2 -n4 sh -c 'exit $((SLURM_PROCID == 1))'
	expect_said 0
	step -N2 -n4 --kill-on-bad-exit sh -c '[ $SLURM_PROCID = 1 ] || exec sleep 60; sleep 0.5; exit 1'
	expect_said 0
	launch_step -N2 -n4 --distribution=cyclic sh -c '[ $SLURM_PROCID -gt 1 ] || exit 1
		echo >>ready; exec sleep 600'
	await_ready 2
	eventually has_printed "task 0: Exited with exit code 1"
	eventually has_printed "task 1: Exited with exit code 1"
	scancel "$(the_job)"
	conclude
	expect_said 0
}
