# SPDX-License-Identifier: GPL-2.0-or-later
#
# Job scripts that know nothing of pmix_fab, for ordinary.bats. Each runs in an
# allocation of 2 nodes, in a directory of its own.

# shellcheck disable=SC2016 # for the tasks' shells

job_exit_codes() {
	srun -n4 sh -c 'touch saved.$SLURM_PROCID; exit $SLURM_PROCID'
}

job_standard_input() {
	echo text | srun -n2 cat
}

job_descriptors() {
	srun -n1 -N1 sh -c 'ls /proc/$$/fd'
}

job_no_file_size() {
	(ulimit -f 0 && srun -n2 echo fine) | cat
}

job_one_task_fails() {
	srun -n2 sh -c '[ $SLURM_PROCID = 1 ] && kill -SEGV $$; sleep 2; touch saved.0'
}

job_variables_that_frameworks_take_for_mpi() {
	srun -n2 sh -c 'echo "${PMI_SIZE-}${PMI_RANK-}${OMPI_COMM_WORLD_SIZE-}" none'
}

job_python_subprocess() {
	srun -n1 -N1 python3 -c \
		'import subprocess as s; s.run(["mpich_act", "size"], check=True)'
}

job_nested_step_without_mpi() {
	srun -n1 -N1 srun --overlap --mpi=none -n2 -N2 mpich_act size
}

job_nested_step_of_stock() {
	srun -n1 -N1 srun --overlap --mpi=pmix -n2 -N2 mpi_act size
}

job_sbatch_from_a_step() {
	srun -n1 -N1 sbatch --quiet -N1 -n1 --output=out --wrap \
		'sleep 1; mpich_act size; touch done'
	until [[ -e "done" ]]; do sleep 0.1; done
	cat out
}

job_programs_side_by_side() {
	srun -n1 -N1 sh -c 'seq 3 | xargs -P3 -I{} mpich_act size'
}

job_rank_calls_system() {
	srun -n1 -N1 mpich_act size 'system=mpich_act size' barrier
}

job_programs_in_turn() {
	srun -n1 -N1 sh -c 'mpich_act size && mpich_act size'
}

job_open_mpi_programs_in_turn() {
	srun -n4 sh -c 'mpi_act barrier && mpi_act barrier 0:size'
}

job_mpich_jobs_in_turn() {
	srun -n2 -N1 sh -c 'mpich_act 0:size && mpich_act 0:size'
}

job_mpiexec_in_a_step() {
	srun -n1 -N1 mpiexec.mpich -launcher fork -hosts localhost -n 2 mpich_act size
}

job_mpiexec_in_the_allocation() {
	TEST_FINISH_DIR=$PWD mpiexec.mpich -n 2 mpich_act size
}

job_mpirun_in_the_allocation() {
	mpirun.openmpi -n 2 --map-by node --bind-to none mpi_act size
}

job_no_rank_finalises() {
	srun -n2 mpi_act barrier sleep=1 0:sleep=3 0:save exit=0
}

job_no_rank_finalises_on_one_node() {
	srun -n2 -N1 mpi_act barrier sleep=1 0:sleep=3 0:save exit=0
}

job_lone_rank_does_not_finalise() {
	srun -n1 -N1 sh -c 'mpich_act exit=0 && sleep 2 && touch saved.0'
}

job_exit_code_after_finalising() {
	srun -n4 mpi_act finalize 3:exit=4 sleep=2 0:save
}

job_kill_on_bad_exit() {
	srun -K1 -n4 mpi_act save-on-term=3 finalize 3:exit=1 hang
}

job_wrapper_outlives_a_crash() {
	srun -n1 -N1 sh -c 'mpich_act crash; sleep 2; touch saved.0; exit 3'
}

job_wrapper_outlives_an_abort() {
	srun -n1 -N1 sh -c 'mpich_act abort=7; echo $?; sleep 2; touch saved.0'
}

# in_terminal TASKS LINE...: type them into a shell, and print what follows "=".
in_terminal() {
	printf '%s\n' "${@:2}" |
		script --quiet --return --command "srun -n$1 --pty bash --norc" /dev/null >typed
	local status=$?

	grep -aoP '=\K[0-9][a-z0-9 ]*' typed
	return $status
}

job_mpi_in_a_terminal() {
	in_terminal 4 'echo "=$(mpich_act size)"' 'exit 0'
}

job_open_mpi_in_a_terminal() {
	in_terminal 4 'echo "=$(timeout --foreground 20 mpi_act size)"' 'exit 0'
}

job_crash_in_a_terminal() {
	in_terminal 1 'mpich_act crash; echo "=$?"' 'sleep 2' 'exit 5'
}

job_abort() {
	srun -n4 mpi_act barrier 1:abort=7 hang
}

job_temporary_directory_is_missing() {
	SLURM_PMIX_TMPDIR=/no/such srun -n2 sh -c 'echo ran; exit $SLURM_PROCID'
}

job_setting_is_wrong() {
	SLURM_PMIX_FAB_TRANSPORT=pigeon srun -n2 echo ran
}

job_library_path_is_unusable() {
	echo text | tee libsodium.so.{23,26} >/dev/null
	LD_LIBRARY_PATH=$PWD srun -n2 echo ran
}

job_few_open_files() {
	(ulimit -n 32 && srun -n2 echo ran)
}

job_timeout_with_a_unit() {
	SLURM_PMIX_TIMEOUT=600s srun -n2 mpi_act size && SLURM_PMIX_TIMEOUT=600.0 srun -n2 mpi_act 0:size
}

job_munge_credentials() {
	PMIX_MCA_psec=munge srun -n2 mpi_act size
}

job_torchrun_workers() {
	srun -n2 -N1 sh -c 'for i in 0 1 2; do
		TORCHELASTIC_RUN_ID=run LOCAL_RANK=$i mpich_act size &
	done
	TORCHELASTIC_RUN_ID=run LOCAL_RANK=3 mpich_act exit=1
	wait'
}
