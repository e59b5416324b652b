#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Settings and job scripts that were written for stock mpi/pmix.
# cluster: --nodes 2 --conf MpiDefault=pmix_fab

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm

# names_in_tasks PLUGIN: the variables that a task has.
names_in_tasks() {
	bounded srun --quiet --mpi="$1" -n1 env >/dev/null
	grep -oP '^\w+(?==)' <<<"$output" | sort
}

@test "as MpiDefault, for steps of every kind" {
	bounded srun --quiet -N2 -n4 mpi_sum
	expect_clean 4
	bounded srun --quiet -N2 sh -c 'exit 3'
	expect_status 3
	bounded sbatch -N2 --output=out --wrap 'srun pmix_fence 1 100 && touch done'
	poll "$STEP_SECONDS" test -e "done"
	output=$(<out)
	expect_clean 2
}

@test "tasks get stock's variables, but for its private ones" {
	needs_stock
	names_in_tasks pmix >stock
	names_in_tasks pmix_fab >ours
	grep -qx PMIX_RANK stock
	# PMIX_DSTORE_* belong to stores that we do not use.
	output=$(comm -23 stock ours | grep -vE \
		'^SLURM_PMIX(_MAPPING_SERV|P_ABORT_AGENT_PORT)$|^PMIX_DSTORE_' || true)
	refute_match .
}

@test "all ranks get one PSM2 key, unless the job has its own" {
	local key=OMPI_MCA_orte_precondition_transports

	step -N2 -n2 printenv $key
	expect_match '^[0-9a-f]{16}-[0-9a-f]{16}$'
	expect_number keys "$(sort -u <<<"$output" | wc -l)" -eq 1
	step -n1 --export=ALL,$key=own printenv $key
	expect_match '^own$'
}

@test "Open MPI is told the universe's size, unless the user has set one" {
	bounded salloc --quiet -N2 -n3 srun --mpi=pmix_fab -N1 -n1 printenv OMPI_UNIVERSE_SIZE
	expect_match '^3$'
	OMPI_UNIVERSE_SIZE=7 step -n2 printenv OMPI_UNIVERSE_SIZE
	expect_match '^7$'
	# As in a job that a rank has submitted.
	PMIX_NAMESPACE=other OMPI_UNIVERSE_SIZE=7 step -n2 printenv OMPI_UNIVERSE_SIZE
	expect_match '^2$'
}

@test "old workarounds and stock's tuning variables do no harm" {
	export PMIX_MCA_gds=hash PMIX_MCA_psec=native SLURM_PMIX_FENCE=ring \
		SLURM_PMIX_FENCE_BARRIER=true SLURM_PMIX_DIRECT_CONN_UCX=false \
		SLURM_PMIX_DIRECT_CONN_EARLY=1 SLURM_PMIX_SAMEARCH=whatever
	passes 4 -N2 mpi_sum
	PMIX_MCA_gds=^ds12 passes 2 -N2 pmix_fence 1 100
}

@test "nor does a choice of store in PMIxEnv" {
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxEnv=PMIX_MCA_gds=^ds12
	passes 4 -N2 pmix_fence 1 100
}

@test "nor does a choice of the shared store of OpenPMIx 5" {
	grep -q gds_shmem2 "$(pkg-config --variable=libdir pmix)/libpmix.so.2" ||
		skip "this OpenPMIx has no shmem2"
	afterwards cluster-conf
	cluster-conf --mpi-conf PMIxEnv=PMIX_MCA_gds=shmem2,hash
	passes 4 -N2 mpi_sum
}

@test "SLURM_PMIX_DIRECT_CONN=false relays through srun" {
	SLURM_PMIX_FAB_STATS=' Yes' SLURM_PMIX_DIRECT_CONN=false \
		step -N2 -n2 pmix_fence 1 10000
	expect_ranks 2
	expect_number "relayed bytes" "$(bytes_by relayed)" -ge 20000
	expect_number "TCP bytes" "$(bytes_by tcp)" -eq 0
	refute_match warning
}

@test "stock's mpi.conf, as typed on Windows" {
	afterwards cluster-conf
	sed 's/$/\r/' >/etc/slurm/mpi.conf <<-EOF
		# From the old cluster
		pmixtimeout = 1
		PMIxCliTmpDirBase="/dev/shm"

		PMIxEnv="FIRST=a b;SECOND=c"
		PMIxDebug=1
		PMIxDirectConn=No
		PMIxCollFence=tree
		PMIxDirectConnUCX=TRUE
		PMIxNetDevicesUCX=mlx5_0:1
	EOF
	cluster-restart
	bounded on-node n1 pmix-fab check
	expect_status 0
	expect_match "for mpi/pmix only: PMIxCollFence=tree"

	step -n1 sh -c 'echo "$FIRST,$SECOND" /dev/shm/spmix_appdir_*_$SLURM_JOB_ID.0'
	expect_match '^a b,c /dev/shm/spmix_appdir_[0-9]+_'
	SLURM_PMIX_TIMEOUT=60 SLURM_PMIX_FAB_STATS=1 step -N2 -n2 pmix_fence 1 10000
	expect_number "relayed bytes" "$(bytes_by relayed)" -ge 20000
	step -N2 -n2 sh -c '[ $SLURM_PROCID = 1 ] && exec sleep 60; exec pmix_fence 1 0'
	expect_line "fence timed out after 1 s"
	output=$(cluster-logs n1)
	expect_match "the topology is"
}
