#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# pmix-fab status, from the login node.
# cluster: --nodes 3 --cpus 4 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU --conf SchedulerParameters=bf_interval=1

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm
load status

@test "a rank is late for a fence" {
	hold 4 -N2 pmix_stuck late
	sees '^Waiting +fence for [0-9]+ s: waits for rank 1 on n1$'
	expect_match '^Step +[0-9]+\.0, running for 0:0.:..: 4 ranks on 2 nodes$'
	expect_match '^Transport +(tcp|fabric)'
	expect_match '^Start +launch +[0-9]+ ms on n[12]$'
	expect_match '^ +wire-up +[0-9]+ ms on n[12]$'
	expect_match '^Ranks +ranks 0,2-3 on n1,n2: in a fence'
	expect_match '^ +rank 1 on n1, pid [0-9]+: initialised'
	look --ranks
	expect_number lines "$(grep -c 'rank . on n., pid' <<<"$output")" -eq 4
	finishes 4
}

@test "the same as JSON, whose pids are those of the programs under a wrapper" {
	local pid

	hold 4 -N2 --ntasks-per-node=2 sh -c 'pmix_stuck late; true'
	sees '"waits_for"' --json
	jq -e '.waits[0].waits_for == [1]' <<<"$output"
	jq -e '[.ranks[] | [.rank, .node, .state]] == [[0, "n1", "in a fence"],
		[1, "n1", "initialised"], [2, "n2", "in a fence"], [3, "n2", "in a fence"]]' <<<"$output"
	for pid in $(jq '.ranks[].pid' <<<"$output"); do
		[[ $(<"/proc/$pid/comm") == pmix_stuck ]]
	done
	finishes 4
}

@test "a fence of some ranks waits for a node that knows nothing of it" {
	hold 3 -N3 pmix_stuck some
	sees 'fence for [0-9]+ s: waits for rank 2 on n3$'
	finishes 3
}

@test "a lookup waits, and its name is shown as text" {
	hold 3 -N2 pmix_stuck lookup
	sees "lookup by ranks 1-2 for [0-9]+ s: nobody has published 'the.x1b.2Jname'"
	finishes 3
}

@test "a rank that spins stands out" {
	hold 3 -N2 pmix_stuck spin
	sees 'rank 0 on n1, pid [0-9]+: initialised, [0-9]{2,}% CPU'
	finishes 3
}

@test "an Open MPI job hangs outside any fence, and goes on unharmed" {
	hold 4 -N2 mpi_stuck
	sees '^ +ranks 0,2-3: main \(mpi_stuck.c:[0-9]+\) > MPI_Barrier$' --stacks
	expect_match '^Stacks +rank 1: main .*sleep'
	refute_match Waiting
	finishes 4
}

@test "an MPICH job hangs, and before that waits for a task" {
	launch_step -N2 -n3 sh -c '[ $SLURM_PROCID != 2 ] ||
		until [ -e begin ]; do sleep 0.1; done; exec mpich_stuck'
	eventually has_job
	eventually shows 'PMI.* waits for rank 2 on n2$'
	expect_match 'rank 2 on n2, pid [0-9]+: not initialised'
	touch begin
	await_ready 3
	sees '^ +ranks 0,2: main .* > MPI_Barrier$' --stacks
	finishes 3
}

@test "a stopped rank is named, and stays stopped when its stack is taken" {
	local pid

	hold 4 -N2 pmix_stuck late
	look --json
	pid=$(jq '.ranks[1].pid' <<<"$output")
	kill -STOP "$pid"
	sees "rank 1 on n1, pid $pid: stopped$" --stacks
	expect_match 'rank 1: .*dawdle'
	sees "rank 1 on n1, pid $pid: stopped$"
	kill -CONT "$pid"
	finishes 4
}

@test "where ptrace is forbidden, it says why and what /proc has" {
	hold 2 -N2 pmix_stuck hide
	eventually has_bytes hidden 2
	sees 'ranks 0-1: \(no stack: .* forbids ptrace\)' --stacks
	expect_match 'sleeping|running'
	finishes 2
}

@test "ranks that have exited, also with all of their node" {
	launch_step -N3 -n4 sh -c 'echo >>ready; case $SLURM_PROCID in
		0) exit 3 ;; 1) ;; 2) kill -KILL $$ ;; 3) until [ -e go ]; do sleep 0.1; done ;; esac'
	await_ready 4
	eventually has_no_agent n1
	sees 'rank 2 on n2, pid [0-9]+: exited by signal 9$'
	expect_match 'rank 0 on n1, pid [0-9]+: exited with 3$'
	expect_match 'rank 1 on n1, pid [0-9]+: exited with 0$'
	release
	conclude
}

@test "a silent node is named, though it is the first" {
	hold 3 -N3 pmix_stuck late
	block n1 'iifname != lo drop'
	look --stacks
	expect_match 'rank 0 on n1, pid [0-9]+: silent: the node does not answer$'
	expect_match 'rank 1: .*dawdle'
	on-node n1 nft flush ruleset
	finishes 3
}

@test "root lists all users' steps, each with what it waits for" {
	hold 4 -N2 pmix_stuck late
	sees '^Waiting'
	bounded pmix-fab status
	expect_line "--all lists those of all users"
	bounded pmix-fab status --all
	expect_match '^[0-9]+\.0 +alice .* fence for [0-9]+ s: waits for rank 1 on n1$'
	bounded as-user pmix-fab status --all --json
	jq -e '.steps | length == 1 and (.[0].state | startswith("fence"))' <<<"$output"
	finishes 4
}

@test "a step's name adds no row to that list, and leaves its JSON valid" {
	hold 2 -N2 --job-name=$'a\n9|9.0|0|n1|1:00|\xf4\x90\x80\x80' pmix_stuck late
	bounded pmix-fab status --all --json
	python3 -m json.tool <<<"$output"
	jq -e '.steps | length == 1' <<<"$output"
	finishes 2
}

@test "a heterogeneous step" {
	launch_step -w n1 -n1 pmix_stuck late : -w 'n[2-3]' -n2 pmix_stuck late
	await_ready 3
	sees 'fence for [0-9]+ s: waits for rank 1 on n2$'
	expect_match '3 ranks on 3 nodes'
	finishes 3
}

@test "a step of a batch job, from one of its nodes, with its child" {
	sbatch --quiet -N2 -n4 --output=out --wrap \
		'srun --mpi=pmix_fab -n2 pmix_family stay-with-child'
	poll 60 shows '^Spawned +[0-9]+\.1: 2 of .*pmix_family$'
	bounded on-node n2 as-user pmix-fab status "$(the_job).1"
	expect_match '2 ranks on 2 nodes'
	echo >told
	poll 60 has_no_job
}

@test "steps are listed by job and by user, and complete the command" {
	hold 2 -N2 pmix_stuck late
	bounded as-user pmix-fab status "$(the_job)"
	expect_match "^$(the_job)\.0 +0:.. +pmix_stuck +n\[1-2\]$"
	SQUEUE_USERS=root bounded as-user pmix-fab status --json
	jq -e '.steps[0].name == "pmix_stuck"' <<<"$output"
	bounded as-user bash -c '. "$0"; COMP_WORDS=(pmix-fab status "") COMP_CWORD=2
		_pmix_fab pmix-fab; echo "${COMPREPLY[@]}"' \
		"$CLUSTER_PREFIX/share/bash-completion/completions/pmix-fab"
	expect_match "^$(the_job)\.0$"
	finishes 2
}

@test "--watch refreshes until the step ends" {
	local watcher

	hold 2 -N2 pmix_stuck late
	timeout "$STEP_SECONDS" as-user pmix-fab status --watch "$(the_job).0" &>watched 3>&- &
	watcher=$!
	eventually bash -c '(($(grep -c ^Step watched) > 1))'
	finishes 2
	wait "$watcher"
	grep "has ended" watched
}

@test "root may look, and a stranger learns nothing even past the command's own check" {
	hold 2 -N2 pmix_stuck late
	bounded pmix-fab status "$(the_job).0"
	expect_match '^Step '
	bounded as-user -u bob pmix-fab status "$(the_job).0"
	expect_status 1
	expect_line "it is another user's"

	# Any request that is well formed: the agent's socket must be out of reach.
	head -c 161 /dev/zero >request
	bounded as-user sh -c '"$0" n1 "$1" <request' "$CLUSTER_PREFIX/libexec/pmix_fab/pmix-fab-forward" \
		"/run/pmix_fab/status.n1.$(the_job).0"
	expect_status 0
	bounded sh -c 'as-user -u bob "$0" n1 "$1" <request' "$CLUSTER_PREFIX/libexec/pmix_fab/pmix-fab-forward" \
		"/run/pmix_fab/status.n1.$(the_job).0"
	expect_status 1
	finishes 2
}

@test "what is no step of ours is refused with the reason" {
	launch srun --quiet --mpi=none -N2 sh -c 'echo >>ready; until [ -e go ]; do sleep 0.1; done'
	await_ready 2
	bounded as-user pmix-fab status "$(the_job).0"
	expect_status 1
	expect_line "it has another --mpi type"
	bounded as-user pmix-fab status "$(the_job).7"
	expect_line "no step $(the_job).7 is running"
	bounded as-user pmix-fab status '1;2'
	expect_status 2
	release
	conclude
}

@test "the notice of a slow fence names the command" {
	SLURM_PMIX_FAB_NOTICE=1 hold 2 -N2 pmix_stuck late
	eventually has_printed "pmix-fab status $(the_job).0 --stacks"
	release
	conclude
	expect_ranks 2
}

@test "the start's times are in the summary and, if the site wants, in slurmd's log" {
	local job

	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxFabLogStart=yes
	job=$(next_job)
	SLURM_PMIX_FAB_STATS=1 step -N3 -n3 pmix_fence 1 10
	expect_match '^pmix_fab: start, wire-up: [0-9.]+ ms on n[1-3]$'
	poll 20 has_no_job
	cluster-logs n1 n2 n3 | grep -o "{ *\"step\": \"$job.0\".*" |
		jq -es 'length == 1 and .[0].ranks == 3 and .[0].init.milliseconds > 0'
}

@test "another user cannot answer for a step" {
	local dir

	launch srun --mpi=none -n1 sh -c 'echo >>ready; until [ -e go ]; do sleep 0.1; done'
	await_ready 1
	dir=/tmp/spmix_appdir_$(id -u alice)_$(the_job).0
	afterwards on-node n1 rm -r "$dir"
	on-node n1 setpriv --reuid bob --regid bob --clear-groups python3 -c '
import os, socket, sys
os.umask(0)
os.mkdir(sys.argv[1])
listener = socket.socket(socket.AF_UNIX)
listener.bind(sys.argv[1] + "/status")
listener.listen()
listener.settimeout(3)
print("listening", flush=True)
try:
    listener.accept()
    print("asked")
except socket.timeout:
    pass' "$dir" >forger &
	poll 30 grep -q listening forger
	bounded as-user pmix-fab status "$(the_job).0"
	expect_failure
	wait $!
	[[ $(<forger) == listening ]]
	release
	conclude
}
