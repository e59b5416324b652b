# SPDX-License-Identifier: GPL-2.0-or-later
#
# What the tests of names, spawn, groups, recovery and PMI share.

# over_both COMMAND...: over TCP, and then over libfabric with no fallback, if the
# system has one that we use.
over_both() {
	SLURM_PMIX_FAB_TRANSPORT=tcp "$@"
	has_libfabric || return 0
	use_fabric "$(native_provider)"
	"$@"
}

# allocated 'SALLOC-OPTIONS' SRUN-ARGUMENT...: a step in an allocation.
allocated() {
	local options

	read -ra options <<<"$1"
	bounded salloc --quiet "${options[@]}" \
		srun --quiet --mpi=pmix_fab "${@:2}"
}

# allocate SALLOC-OPTION...: print the id of a new job, which the test cancels.
allocate() {
	timeout "$STEP_SECONDS" salloc --no-shell "$@" 2>&1 |
		grep -oP 'Granted job allocation \K\d+'
}

# Slurm's scheduler keeps components apart, so the second grows onto the first's
# node afterwards.
allocate_shared_node() {
	local job extra

	job=$(allocate -w n2 -n1 : -w n1 -n1)
	extra=$(allocate -w n2 -n1 --dependency=expand:$((job + 1)))
	poll 30 scontrol update JobId="$extra" NumNodes=0
	export SLURM_JOB_ID=$job SLURM_HET_SIZE=2
}

# expect_family RANKS CHILDREN: they all passed, and nothing else was printed.
expect_family() {
	expect_ranks "$1"
	expect_number children "$(grep -c '^child [0-9]* ok$' <<<"$output")" -eq "$2"
	! grep -qvxE '(rank|child) [0-9]+ ok' <<<"$output" ||
		complain "there is other output"
}

# in_session RANKS 'FIRST' 'SECOND': two sruns that meet, each with its arguments.
in_session() {
	export SLURM_PMIX_FAB_SESSION=$PWD/session
	bounded bash -c "
		srun --quiet --mpi=pmix_fab -n$1 $2 >first 2>&1 &
		srun --quiet --mpi=pmix_fab -n$1 $3 && wait \$!"
	cat first
	expect_clean "$1"
	output=$(<first)
	expect_clean "$1"
}

needs_open_mpi_5() {
	pkg-config --atleast-version 5 ompi-c || skip "$1 came with Open MPI 5"
}
