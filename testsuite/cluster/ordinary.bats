# SPDX-License-Identifier: GPL-2.0-or-later
#
# The jobs of ordinary_jobs.bash under none, stock mpi/pmix and us as MpiDefault.
# A job's outcome is its exit code, its output and the files that it saved.
# cluster: --nodes 2 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU

load helper

JOBS=$BATS_TEST_DIRNAME/ordinary_jobs.bash
AT_ONCE=5

# run_job NAME PLUGIN
run_job() {
	local status=0

	cd "$(as-user mktemp -d "$PWD/$1.XXX")" || return
	timeout --kill-after 5 "$STEP_SECONDS" salloc --quiet -N2 --ntasks-per-node=4 \
		env -u SLURM_NTASKS_PER_NODE bash -c ". $JOBS; job_$1" \
		</dev/null >stdout 2>"$BATS_FILE_TMPDIR/$1.$2.stderr" 3>&- || status=$?
	{
		echo "exit $status"
		sort stdout
		find . -name 'saved.*' -printf '%f\n' | sort
	} | paste -sd , >"$BATS_FILE_TMPDIR/$1.$2"
}

setup_file() {
	local plugin name

	common_setup
	for plugin in none pmix pmix_fab; do
		cluster-conf --conf MpiDefault=$plugin
		while read -r name; do
			(($(jobs -pr | wc -l) < AT_ONCE)) || wait -n || true
			run_job "$name" $plugin &
		done < <(grep -oP '^job_\K\w+' "$JOBS")
		wait
		[[ $plugin == pmix_fab ]] || cluster-leftovers --clean 3 >/dev/null || true
	done
}

outcome() {
	cat "$BATS_FILE_TMPDIR/$1.$2"
}

expect_outcome() {
	local plugin

	for plugin in none pmix pmix_fab; do
		echo "$1 under $plugin: $(outcome "$1" $plugin)"
	done
	cat "$BATS_FILE_TMPDIR/$1.pmix_fab.stderr"
	[[ $(outcome "$1" pmix_fab) == "$2" ]] || complain "$1 should give: $2"
}

# as_before JOB OUTCOME: ours, and that of none or of stock.
as_before() {
	expect_outcome "$@"
	[[ $(outcome "$1" none) == "$2" || $(outcome "$1" pmix) == "$2" ]] ||
		complain "neither none nor stock gives that"
}

# better JOB OUTCOME: ours, for a difference that the manual lists.
better() {
	expect_outcome "$@"
	grep -qF "\`$1\`" "$BATS_TEST_DIRNAME/../../doc/admin/from-stock.md" ||
		complain "doc/admin/from-stock.md does not list $1"
}

@test "every job is compared" {
	diff <(grep -oP '^job_\K\w+' "$JOBS" | sort) \
		<(grep -oP '^\t(as_before|better) \K\w+' "$BATS_TEST_FILENAME" | sort)
}

@test "programs without MPI" {
	as_before exit_codes "exit 3,saved.0,saved.1,saved.2,saved.3"
	as_before standard_input "exit 0,text,text"
	as_before descriptors "$(outcome descriptors none)"
	as_before no_file_size "exit 0,fine,fine"
	as_before one_task_fails "exit 139,saved.0"
	as_before variables_that_frameworks_take_for_mpi "exit 0, none, none"
}

@test "programs without MPI, where we cannot start" {
	as_before temporary_directory_is_missing "exit 1,ran,ran"
	as_before setting_is_wrong "exit 0,ran,ran"
	as_before library_path_is_unusable "exit 0,ran,ran"
	as_before few_open_files "exit 0,ran,ran"
}

@test "settings that were made for stock" {
	needs_stock
	as_before timeout_with_a_unit "exit 0,0 of 2,0 of 2,1 of 2"
	as_before munge_credentials "exit 0,0 of 2,1 of 2"
}

@test "programs that a task starts" {
	as_before torchrun_workers "exit 0,0 of 1,0 of 1,0 of 1,0 of 1,0 of 1,0 of 1"
	as_before python_subprocess "exit 0,0 of 1"
	as_before programs_side_by_side "exit 0,0 of 1,0 of 1,0 of 1"
	as_before rank_calls_system "exit 0,0 of 1,0 of 1"
	as_before programs_in_turn "exit 0,0 of 1,0 of 1"
	better open_mpi_programs_in_turn "exit 0,0 of 4"
	better mpich_jobs_in_turn "exit 0,0 of 2,0 of 2"
}

@test "steps and jobs that a task starts" {
	needs_stock
	as_before nested_step_without_mpi "exit 0,0 of 1,0 of 1"
	as_before nested_step_of_stock "exit 0,0 of 2,1 of 2"
	as_before sbatch_from_a_step "exit 0,0 of 1"
}

@test "other launchers" {
	as_before mpiexec_in_a_step "exit 0,0 of 2,1 of 2"
	as_before mpiexec_in_the_allocation "exit 0,0 of 2,1 of 2"
	as_before mpirun_in_the_allocation "exit 0,0 of 2,1 of 2"
}

@test "ranks that do not finalise" {
	needs_stock
	as_before no_rank_finalises "exit 0,saved.0"
	better no_rank_finalises_on_one_node "exit 0,saved.0"
	as_before lone_rank_does_not_finalise "exit 0,saved.0"
}

@test "ranks that fail" {
	needs_stock
	as_before exit_code_after_finalising "exit 4,saved.0"
	as_before kill_on_bad_exit "exit 1,saved.0,saved.1,saved.2"
	as_before wrapper_outlives_a_crash "exit 3,saved.0"
	as_before wrapper_outlives_an_abort "exit 0,7,saved.0"
	as_before abort "exit 7"
}

@test "shells in a terminal" {
	as_before mpi_in_a_terminal "exit 0,0 of 1"
	better open_mpi_in_a_terminal "exit 0,0 of 1"
	as_before crash_in_a_terminal "exit 5,139"
}
