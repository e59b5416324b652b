#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Spawned steps.
# cluster: --nodes 3 --cpus 2

load helper
load dynamic

# family RANKS CHILDREN PROGRAM...: in an allocation that has room for more.
family() {
	allocated '-N3 -n6' -N2 "-n$1" "${@:3}"
	expect_family "$1" "$2"
}

# start_family SRUN-OPTION...: a parent, its child and two grandchildren.
start_family() {
	srun --quiet --mpi=pmix_fab -N2 -n2 "$@" pmix_spawn family \
		</dev/null &>log 3>&- &
	first=$!
	poll 60 running_are 5
	expect_number steps "$(squeue --noheader --steps | wc -l)" -eq 3
}

has_no_step() {
	[[ ! $(squeue --noheader --steps) ]]
}

running_are() {
	[[ -e running && $(stat -c %s running) == "$1" ]]
}

@test "parent and child connect, fence, share events and form a group" {
	over_both family 2 3 pmix_spawn thorough
}

@test "a parent's node without a child knows the child's size" {
	allocated '-N3 -n6' -N3 -n3 pmix_spawn basic
	expect_family 3 2
}

@test "arguments, variables, host and directory pass as data" {
	TEST_INHERITED=yes family 2 3 pmix_spawn applications
	[[ ! $(find . -name hacked) ]]
}

@test "children spawn, while the parent holds every CPU" {
	step -N3 -n6 --exact pmix_spawn nested
	expect_family 6 3
}

@test "srun waits for a child that outlives its parent" {
	step -n1 pmix_spawn spawn-and-leave
	expect_family 1 1
}

@test "a spawn that cannot start returns an error, and says why" {
	step -N1 -n1 pmix_spawn refusals basic
	expect_ranks 1
	expect_line "cannot run /no/such/program: No such file"
	expect_line "cannot change to the directory /no/such/directory"
	expect_line "the host elsewhere is not in the allocation"
	expect_line "10000000 ranks are too many"
}

@test "a child's abort ends its parent, with its code" {
	step -N2 -n2 pmix_spawn spawn-aborting
	expect_status 42
	expect_line "the child gives up"
}

@test "no descendant outlives a cancelled step" {
	local job

	job=$(allocate -N3 -n6)
	start_family --jobid "$job"
	scancel "$job.0"
	poll 30 has_no_step
	wait "$first" && complain "srun succeeded"
	scancel "$job"
}

@test "no descendant outlives a killed srun" {
	local job

	job=$(allocate -N3 -n6)
	start_family --jobid "$job"
	kill -KILL "$first"
	poll 30 has_no_step
	scancel "$job"
}

@test "MPI_Comm_spawn" {
	over_both family 2 2 mpi_dynamic spawn
}

@test "MPI_Comm_spawn_multiple, and a child that spawns" {
	family 2 5 mpi_dynamic multiple nested
}

@test "MPI_Comm_spawn returns an error for a program that is missing, or no MPI's" {
	step -n1 mpi_dynamic refusal
	expect_ranks 1
	expect_line "cannot run /no/such/program"
	expect_line "ended with exit code 1 before it called MPI_Init"
	expect_line "ended with exit code 0 before it called MPI_Init"
}

@test "mpi4py's pool spawns a worker for each free slot" {
	allocated '-N2 -n3' -N1 -n1 /usr/bin/python3 -c '
from mpi4py.futures import MPIPoolExecutor
with MPIPoolExecutor() as pool:
    print("sum", sum(pool.map(pow, range(10), [2] * 10)))
    print("size", pool.submit(eval, "__import__(\"os\").environ[\"SLURM_NTASKS\"]").result())'
	expect_status 0
	expect_line "sum 285"
	expect_line "size 2"
}
