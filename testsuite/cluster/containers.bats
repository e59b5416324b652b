#!/usr/bin/env bats
# SPDX-License-Identifier: GPL-2.0-or-later
#
# Ranks that see less of the node than the agent does, as in a container.
# cluster: --nodes 2

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load dynamic
load harm

needs_user_namespaces() {
	as-user unshare --user true || skip "this kernel gives users no namespaces"
}

# without DIR: an Open MPI job whose ranks each see an empty directory there.
without() {
	passes 2 -N2 unshare --map-current-user --mount --keep-caps sh -c \
		'mount -t tmpfs private "$0" && exec mpi_sum' "$1"
}

@test "the directories that enroot mounts are there, and private" {
	step -N2 -n2 sh -c 'step=$SLURM_JOB_ID.$SLURM_STEP_ID
		[ "$PMIX_SERVER_TMPDIR" = "$0/pmix.$step" ] &&
		stat -c "%U %a" "$0/pmix.$step" "/tmp/spmix_appdir_${SLURM_JOB_UID}_$step"' \
		"$CLUSTER_DIR/spool"
	expect_status 0
	expect_number directories "$(grep -cx 'alice 700' <<<"$output")" -eq 4
}

@test "enroot's copies of the server's choices work" {
	passes 4 -N2 sh -c 'PMIX_MCA_psec=$PMIX_SECURITY_MODE \
		PMIX_MCA_gds=$PMIX_GDS_MODULE exec mpi_sum'
}

@test "pyxis may copy one task's PMIX_ variables to the others" {
	step -N1 -n2 sh -c 'env | grep ^PMIX_ | grep -v ^PMIX_RANK= | sort | cksum'
	expect_status 0
	expect_number "distinct sets" "$(sort -u <<<"$output" | wc -l)" -eq 1
}

@test "a rank cannot see the spool directory, in a namespace that keeps its uid" {
	needs_user_namespaces
	without "$CLUSTER_DIR/spool"
}

@test "a rank has a /tmp of its own" {
	needs_user_namespaces
	without /tmp
}

@test "job_container/tmpfs" {
	local node

	afterwards cluster-conf
	afterwards rm /etc/slurm/job_container.conf
	for node in n1 n2; do
		echo "NodeName=$node AutoBasePath=true BasePath=$CLUSTER_DIR/private-$node"
	done >/etc/slurm/job_container.conf
	on-node n1 touch /tmp/outside
	afterwards on-node n1 rm /tmp/outside
	cluster-conf --conf JobContainerType=job_container/tmpfs \
		--conf PrologFlags=Contain
	passes 4 -N2 sh -c '[ ! -e /tmp/outside ] &&
		[ -d /tmp/spmix_appdir_*_$SLURM_JOB_ID.0 ] && exec mpi_sum'
}

@test "a rank that is root in its namespace" {
	needs_user_namespaces
	passes 2 -N2 unshare --map-root-user pmix_fence 1 100
}

# Each task has a user namespace of its own, so none may look into another.
needs_separate_namespaces() {
	needs_user_namespaces
	export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_smsc=^cma UCX_TLS=tcp,self
}

# With our files hidden, as in an image that a SPANK plugin moves tasks into.
use_image_plugin() {
	needs_separate_namespaces
	afterwards rm /etc/slurm/plugstack.conf
	echo "required $TEST_BUILD/programs/spank_image.so" >/etc/slurm/plugstack.conf
	hiding=--test-hide=$CLUSTER_PREFIX
}

@test "Open MPI and MPICH form a job under a plugin like pyxis" {
	use_image_plugin
	passes 4 -N2 "$hiding" mpi_sum
	passes 4 -N2 "$hiding" mpich_dynamic world
}

@test "children run in their parent's image, which has no file of ours" {
	use_image_plugin
	step -N2 -n2 "$hiding" mpi_dynamic nested
	expect_family 2 3
	step -n1 "$hiding" --export=PATH pmix_launch 1 -- \
		sh -c 'echo "sees [$(ls "$0")]"' "$CLUSTER_PREFIX"
	expect_line "sees []"
}

# An image of the node's own /usr, with a file that the node lacks.
use_apptainer() {
	local dir

	needs_conda
	needs_separate_namespaces
	as-user mkdir -p image/{usr,etc,proc,sys,dev,tmp,var/tmp,marker} image"$PWD" \
		image"$TEST_BUILD/programs" image"$TEST_FINISH_DIR"
	for dir in /bin /lib*; do
		as-user ln -s "usr$dir" "image$dir"
	done
	apptainer=("$PMIX_FAB_CONDA/apptainer/bin/apptainer" --silent exec --no-home
		--bind "/usr,/etc,$PWD,$TEST_BUILD/programs,$TEST_FINISH_DIR" --env "APPEND_PATH=$TEST_BUILD/programs" image)
}

@test "Open MPI and MPICH form a job under Apptainer" {
	use_apptainer
	passes 4 -N2 "${apptainer[@]}" mpi_sum
	passes 4 -N2 "${apptainer[@]}" mpich_dynamic world
}

@test "children of a rank under Apptainer run in its image" {
	use_apptainer
	step -N2 -n2 "${apptainer[@]}" mpi_dynamic nested
	expect_family 2 3
	step -n1 "${apptainer[@]}" pmix_launch 1 -- sh -c 'ls -d /marker'
	expect_match '^/marker$'
	SLURM_PMIX_FAB_SPAWN_PREFIX=none step -n1 "${apptainer[@]}" \
		pmix_launch 1 -- sh -c '[ -e /marker ] || echo on the node'
	expect_line "on the node"
}

@test "a rank has another OpenPMIx" {
	local other=$PMIX_FAB_CONDA/pmix/lib/libpmix.so

	needs_conda
	passes 4 -N2 env LD_PRELOAD="$other" pmix_fence 3 1000
	passes 4 -N2 env LD_PRELOAD="$other" pmix_modex 1000
	passes 16 -N2 env LD_PRELOAD="$other" pmix_bench wire-up 1000
	passes 4 -N2 env LD_PRELOAD="$other" pmix_names basic wait
	# As enroot would have it.
	passes 4 -N2 sh -c 'PMIX_MCA_gds=$PMIX_GDS_MODULE LD_PRELOAD=$0 exec pmix_fence 1 100' "$other"
}
