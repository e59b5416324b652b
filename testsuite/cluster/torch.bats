#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# PyTorch: its variables, and with conda-forge real trainings over gloo.
# cluster: --nodes 2 --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU

# shellcheck disable=SC2016 # for the tasks' shells

# shellcheck disable=SC2030,SC2031 # each test sets its own variables
load helper
load harm
load status

# The training is that of the manual. FAULT is a line for rank 2's loader.
use_torch() {
	needs_conda
	export PATH=$PMIX_FAB_CONDA/torch/bin:$PATH SLURM_PMIX_FAB_TORCH=1 OMP_NUM_THREADS=1
	# PyTorch leaves files there, and its OpenMP one for each process that is killed.
	export TMPDIR=$PWD
	afterwards on-node n1 sh -c 'rm -f /dev/shm/__KMP_REGISTERED_LIB_*'
	afterwards on-node n2 sh -c 'rm -f /dev/shm/__KMP_REGISTERED_LIB_*'
	sed -n '/^```python/,/^```$/{//!p}' "$BATS_TEST_DIRNAME/../../doc/user/ai-jobs.md" |
		sed "s/^def load_batch.*/&\n    import os, time; open('ready', 'a').write('.')\n    if dist.get_rank() == 2: ${1:-pass}/" >train.py
}

@test "the variables are off by default, and keep what the user has set" {
	local show='echo $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $MASTER_ADDR:$MASTER_PORT $PET_MASTER_PORT'

	step -N2 -n3 sh -c 'echo "[$RANK$MASTER_PORT]"'
	refute_match '[0-9]'
	export SLURM_PMIX_FAB_TORCH=1
	step -N2 -n3 sh -c "$show"
	expect_match '^1/3 1/2 0 192\.0\.2\.1:[0-9]+ [0-9]+$'
	expect_match '^2/3 0/1 1 '
	expect_number "masters" "$(cut -d ' ' -f 4- <<<"$output" | sort -u | wc -l)" -eq 1
	MASTER_PORT=1234 step -N2 -n2 sh -c "$show"
	expect_match '^1/2 .*:1234 1234$'
}

@test "a step does not inherit them from the task that starts it" {
	export SLURM_PMIX_FAB_TORCH=1
	bounded salloc --quiet -N2 -n4 srun --quiet --mpi=pmix_fab -N1 -n1 sh -c 'MASTER_PORT=1234 \
		srun --quiet --mpi=pmix_fab --overlap -N2 -n2 sh -c "echo \$RANK/\$WORLD_SIZE \$MASTER_ADDR:\$PET_MASTER_PORT"'
	expect_line "0/2 192.0.2.1:1234"
	expect_line "1/2 192.0.2.1:1234"
}

@test "the port can be listened on, and two steps never share it" {
	local serve='import os, socket, time
if os.environ["RANK"] == "0":
    server = socket.create_server(("", int(os.environ["MASTER_PORT"])))
    print(os.environ["MASTER_PORT"], file=open("ports", "a"), flush=True)
    while len(open("ports").readlines()) < 2: time.sleep(0.1)'

	export SLURM_PMIX_FAB_TORCH=1
	launch_step -N2 -n2 python3 -c "$serve"
	step -N2 -n2 python3 -c "$serve"
	expect_status 0
	conclude
	expect_status 0
	expect_number ports "$(sort -u ports | wc -l)" -eq 2
}

@test "two trainings at once finish: the manual's batch script, and torchrun" {
	use_torch
	sed -n '/^#!\/bin\/bash/,/^```$/{/```/!p}' "$BATS_TEST_DIRNAME/../../doc/user/ai-jobs.md" >train.sbatch
	launch_step -N2 -n2 torchrun --nproc-per-node 1 train.py
	bounded sbatch --wait --output batch.out train.sbatch
	cat batch.out
	expect_status 0
	grep -x "trained on 4 ranks" batch.out
	conclude
	expect_status 0
	expect_line "trained on 2 ranks"
}

@test "a worker that hangs under torchrun is shown first, with its Python line" {
	use_torch "time.sleep(600)"
	launch_step -N2 -n2 torchrun --nproc-per-node 2 train.py
	eventually has_bytes ready 4
	sees 'RANK 2 on n2, pid [0-9]+: .*load_batch \(train.py:[0-9]+\)$' --stacks
	expect_match 'RANKs 0-1,3: '
	scancel "$(the_job)"
	conclude
}

@test "a rank that is killed is named after its victims' tracebacks" {
	use_torch "os.kill(os.getpid(), 9)"
	step -N2 -n3 python train.py
	output=$(tail -n 1 <<<"$output")
	expect_match '^pmix_fab: 3 tasks failed; the first was rank 2 on n2 \(signal 9, Killed\)'
}
