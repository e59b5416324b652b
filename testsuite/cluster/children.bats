#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Where spawned ranks run, and what they inherit.
# cluster: --nodes 3 --cpus 2 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU

# shellcheck disable=SC2016,SC2154 # for the children's shells; from harm

load helper
load dynamic
load harm

# spawns COUNT DIRECTIVE... -- SCRIPT: from one rank on n1.
spawns() {
	allocated '-N3 -n6' -N1 -n1 "${srun_options[@]}" \
		"$(type -P pmix_launch)" "${@:1:$#-1}" /bin/sh -c "${!#}"
	expect_ranks 1
}

# expect_places 'HOST...': by rank.
expect_places() {
	local places

	places=$(grep '^place ' <<<"$output" | sort -k2n | cut -d' ' -f3 | xargs)
	[[ $places == "$1" ]] || complain "the children ran on '$places', not '$1'"
}

# placed 'HOST...' DIRECTIVE...
placed() {
	spawns "$(wc -w <<<"$1")" "${@:2}" -- 'echo place $PMIX_RANK $(hostname)'
	expect_places "$1"
}

# refused TEXT DIRECTIVE...
refused() {
	spawns 4 "${@:2}" -- 'echo has run'
	expect_match '^spawn: -'
	expect_line "$1"
	refute_match "has run"
}

@test "a spawn's own variables arrive, whatever their names" {
	spawns 1 + +PMIX_MY_ROLE=child +SLURM_MY_ROLE=too +PMI_MY_ROLE=three +OMPI_MY_ROLE=four -- \
		'echo $PMIX_MY_ROLE $SLURM_MY_ROLE $PMI_MY_ROLE $OMPI_MY_ROLE'
	expect_line "child too three four"
}

@test "a parent that passes on all its variables does not pass on its identity" {
	spawns 2 + pmix.host=n2:2 -- \
		'echo is $PMIX_RANK $SLURM_PROCID $SLURM_STEP_ID $SLURMD_NODENAME ${PMIX_NAMESPACE##*@}'
	expect_line "is 0 0 1 n2 1"
	expect_line "is 1 1 1 n2 1"
}

@test "a child gets no more of srun's variables than its parent" {
	export TEST_SECRET=secret TEST_SHOWN=shown
	srun_options=('--export=PATH,TEST_SHOWN,TEST_SET=a b')
	spawns 1 -- 'echo "[$TEST_SECRET] [$TEST_SHOWN] [$TEST_SET]"'
	expect_line "[] [shown] [a b]"

	srun_options=(--export=NONE)
	spawns 1 -- 'echo "[$TEST_SECRET] [$TEST_SHOWN]"'
	expect_line "[] []"

	srun_options=()
	SLURM_EXPORT_ENV=PATH,TEST_SHOWN spawns 1 -- 'echo "[$TEST_SECRET] [$TEST_SHOWN]"'
	expect_line "[] [shown]"
}

@test "nor does a grandchild" {
	TEST_SECRET=secret allocated '-N3 -n6' -N1 -n1 --export=PATH \
		pmix_launch 1 -- pmix_launch 1 -- sh -c 'echo "[$TEST_SECRET]"'
	expect_line "[]"
}

@test "hosts are filled in order, each with its slots" {
	placed 'n3 n2 n2' pmix.host=n3:1,n2:2
	placed 'n3 n3 n2' pmix.host=n3,n2,n3
}

@test "mapping and ranking" {
	placed 'n1 n2 n2 n3'
	placed 'n1 n2 n3 n2' pmix.mapby=node
	placed 'n1 n1 n2 n2' pmix.mapby=ppr:2:node
	placed 'n1 n2 n2 n3' pmix.mapby=node pmix.rankby=slot
}

@test "a host file, as people type it" {
	printf '# workers\r\n N3  slots=1\r\n\r\nn2 slots = 2 # two\r\n' >hosts
	placed 'n3 n2 n2' pmix.hostfile=hosts
}

@test "what cannot be honoured is refused by name" {
	refused "map_by=seq is not supported" pmix.mapby=seq
	refused "bind_to=board is not supported" pmix.bindto=board
	refused "PMIX_PRELOAD_BIN is not supported" pmix.preloadbin
	refused "the host file missing cannot be read" pmix.hostfile=missing
	refused "only 3 of its 4 ranks fit" pmix.mapby=ppr:1:node
	refused "without oversubscribing" pmix.host=n2 pmix.noover
}

@test "Open MPI's keys" {
	TEST_CHILDREN=3 TEST_INFO=host=n3:1,n2:2 allocated '-N3 -n6' -N1 -n1 mpi_dynamic directed
	expect_places 'n3 n2 n2'
	TEST_CHILDREN=3 TEST_INFO=map_by=node allocated '-N3 -n6' -N1 -n1 mpi_dynamic directed
	expect_places 'n1 n2 n3'
	echo n3 >hosts
	TEST_CHILDREN=2 TEST_INFO=hostfile=hosts allocated '-N3 -n6' -N1 -n1 mpi_dynamic directed
	expect_places 'n3 n3'
}

@test "MPICH's keys" {
	needs_conda
	build_with mpich dynamic mpi_dynamic
	export FI_PROVIDER=tcp MPIR_CVAR_CH4_NETMOD=ofi
	TEST_CHILDREN=3 TEST_INFO=hosts=n3:1,n2:2 allocated '-N3 -n6' -N1 -n1 ./dynamic directed
	expect_places 'n3 n2 n2'
	printf 'n3\nn2:2\n' >hosts
	TEST_CHILDREN=3 TEST_INFO=hostfile=hosts allocated '-N3 -n6' -N1 -n1 ./dynamic directed
	expect_places 'n3 n2 n2'
}

@test "children are bound as they ask, each to a CPU of its own" {
	(($(nproc) > 1)) || skip "binding needs two CPUs"
	spawns 2 pmix.host=n2:2 pmix.bindto=hwthread -- 'grep Cpus_allowed_list /proc/self/status'
	expect_number "single CPUs" "$(grep -E 'list:\s[0-9]+$' <<<"$output" | sort -u | wc -l)" -eq 2
	spawns 1 pmix.bindto=none -- 'echo $(nproc) CPUs'
	expect_line "$(nproc) CPUs"
}

@test "a child has its parent's CPUs for each task, and labels" {
	srun_options=(--cpus-per-task=2 --label)
	allocated '-N3 -n6' -N1 -n1 "${srun_options[@]}" \
		pmix_launch 1 -- sh -c 'echo $SLURM_CPUS_PER_TASK for each'
	expect_line "0: 2 for each"
}

@test "a child has its parent's GPUs for each task" {
	local unbound

	afterwards cluster-conf
	afterwards rm /etc/slurm/gres.conf
	echo "Name=gpu File=/dev/tty[1-2] Flags=nvidia_gpu_env" >/etc/slurm/gres.conf
	cluster-conf --conf GresTypes=gpu --conf "$(grep ^NodeName= /etc/slurm/slurm.conf) Gres=gpu:2"
	allocated '-N2 -n4 --gpus-per-task=1' -N1 -n1 --gpus-per-task=1 \
		pmix_launch 2 pmix.host=n2:2 -- sh -c 'echo "GPU $CUDA_VISIBLE_DEVICES."'
	expect_line "GPU 0."
	expect_line "GPU 1."
	# Unbound tasks get all, but in Slurm 22.05 none.
	allocated '-N2 -n4 --gpus-per-task=1' -N1 -n2 --gpus-per-task=1 --gpu-bind=none \
		sh -c 'echo "$CUDA_VISIBLE_DEVICES."'
	unbound=$(uniq <<<"$output")
	allocated '-N2 -n4 --gpus-per-task=1' -N1 -n1 --gpus-per-task=1 --gpu-bind=none \
		pmix_launch 2 pmix.host=n2:2 -- sh -c 'echo "$PMIX_RANK has $CUDA_VISIBLE_DEVICES."'
	expect_line "1 has $unbound"
}

@test "a child that Slurm will not start fails the spawn, with Slurm's reason" {
	afterwards cluster-conf
	cluster-conf --conf MaxStepCount=1
	spawns 1 -- true
	expect_match '^spawn: -'
	expect_line "Step limit reached"
}

@test "a prefix is run first, and one that fails fails the spawn" {
	SLURM_PMIX_FAB_SPAWN_PREFIX='env TEST_PREFIX=yes' spawns 1 -- 'echo prefix $TEST_PREFIX'
	expect_line "prefix yes"
	SLURM_PMIX_FAB_SPAWN_PREFIX=false spawns 1 -- true
	expect_match '^spawn: -'
	expect_line "ended with exit code 1 before its program could be run"
}

has_one_step() {
	(($(squeue --noheader --steps | wc -l) == 1))
}

# srun itself takes one that comes while it is still seeing its tasks off.
ends_on_sigterm() {
	kill -TERM "$launched"
	none_alive "$launched"
}

@test "SIGTERM ends an srun that waits only for a child" {
	local job

	job=$(allocate -N2 -n4)
	afterwards scancel "$job"
	hold 1 --jobid "$job" -N1 sh -c 'pmix_launch 1 -- sleep 600 && echo >>ready'
	eventually has_one_step
	eventually ends_on_sigterm
	conclude
	expect_status 143
}
