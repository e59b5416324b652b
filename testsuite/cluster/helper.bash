# SPDX-License-Identifier: GPL-2.0-or-later
#
# What the cluster tests share. A test runs as root on the login node, in an
# empty directory that alice's jobs can write on every node. After it, nothing
# may be left of its steps.

# shellcheck source=testsuite/harness/lib.sh
. "$CLUSTER_DIR/lib.sh"

# Only ends a step that hangs, on a machine that may be very busy.
STEP_SECONDS=90

# A file with a setup of its own calls this first.
common_setup() {
	local dir

	unset TMPDIR "${!SLURM_PMIX_@}"
	PATH=$PATH:$TEST_BUILD/programs:$TEST_BUILD
	dir=$(as-user mktemp -d "$CLUSTER_DIR/home/alice/test.XXXXXX")
	cd "$dir" || return

	case $TEST_TRANSPORT in
	tcp) export SLURM_PMIX_FAB_TRANSPORT=tcp ;;
	fabric) use_fabric "$(native_provider)" ;;
	esac
}

common_teardown() {
	cluster-leftovers --clean 20
}

setup() {
	common_setup
}

teardown() {
	common_teardown
}

has_libfabric() {
	pkg-config --atleast-version 1.17 libfabric
}

# use_fabric PROVIDER: for the rest of the test, and with no fallback.
use_fabric() {
	has_libfabric || skip "this system's libfabric is older than 1.17"
	export SLURM_PMIX_FAB_TRANSPORT=fabric SLURM_PMIX_FAB_PROVIDER=$1
}

complain() {
	echo "$*" >&2
	return 1
}

none_completing() {
	[[ ! $(squeue --noheader --states=COMPLETING) ]]
}

# bounded COMMAND...: like bats's run, it sets status and output, but it fails
# the test if the command hangs.
bounded() {
	local file=$BATS_TEST_TMPDIR/output start=$SECONDS

	# Else Slurm would pass over the nodes of the test's previous job.
	[[ ! -e $file ]] || poll 20 none_completing || true
	status=0
	timeout --kill-after 5 "$STEP_SECONDS" "$@" </dev/null &>"$file" 3>&- ||
		status=$?
	output=$(<"$file")
	# bats shows this if the test fails.
	echo "\$ ${*:1:20}"
	sed '/^rank [0-9]* ok$/d' "$file" | sed -n 1,30p
	((SECONDS - start < STEP_SECONDS)) || complain "hung for $STEP_SECONDS s"
}

# step SRUN-ARGUMENT...
step() {
	bounded srun --quiet --mpi=pmix_fab "$@"
}

expect_status() {
	((status == $1)) || complain "the exit status is $status, not $1"
}

expect_failure() {
	((status != 0)) || complain "the exit status is 0"
}

# expect_line TEXT: exactly one line of the output contains TEXT.
expect_line() {
	local count

	count=$(grep -cF -- "$1" <<<"$output") || true
	((count == 1)) || complain "$count lines, not 1, contain: $1"
}

# expect_match REGEX: a line of the output matches.
expect_match() {
	grep -qE -- "$1" <<<"$output" || complain "no line matches: $1"
}

refute_match() {
	! grep -E -- "$1" <<<"$output" || complain "a line matches: $1"
}

# expect_ranks N: the step succeeded, and each of its N ranks said so once.
expect_ranks() {
	expect_status 0
	diff <(seq -f 'rank %g ok' 0 $(($1 - 1))) \
		<(grep -x 'rank [0-9]* ok' <<<"$output" | sort -k 2n) | head >&2
	((PIPESTATUS[0] == 0)) || complain "not all $1 ranks passed"
}

# expect_clean N: the same, and nobody printed anything else.
expect_clean() {
	expect_ranks "$1"
	! grep -qvx 'rank [0-9]* ok' <<<"$output" || complain "there is other output"
}

# passes RANKS SRUN-ARGUMENT...
passes() {
	step "-n$1" "${@:2}"
	expect_clean "$1"
}

needs_cap() {
	[[ ! -d $CLUSTER_PREFIX/libexec/pmix_fab/instrumented ]] ||
		skip "an agent with a sanitizer has no cap"
}

needs_stock() {
	compgen -G '/usr/lib/*/slurm-wlm/mpi_pmix*.so' >/dev/null || skip "this Slurm has no mpi/pmix"
}

needs_conda() {
	[[ ${PMIX_FAB_CONDA-} ]] || skip "conda-forge's MPIs need micromamba"
}

# build_with ENVIRONMENT OUTPUT PROGRAM: with one of conda-forge's MPIs.
build_with() {
	local prefix=$PMIX_FAB_CONDA/$1 headers=$PMIX_FAB_CONDA/$1/include

	# Intel's runtime has no headers, but the interface of MPICH's.
	[[ $1 != impi ]] || headers=$(pkg-config --variable=includedir mpich)
	cc -D_GNU_SOURCE -I"$headers" -o "$2" "$BATS_TEST_DIRNAME/../programs/$3.c" \
		-L"$prefix/lib" -Wl,-rpath,"$prefix/lib" -lmpi
}

use_intel_mpi() {
	export I_MPI_ROOT=$PMIX_FAB_CONDA/impi FI_PROVIDER=tcp
	export FI_PROVIDER_PATH=$I_MPI_ROOT/lib
}

next_job() {
	scontrol show config | sed -n 's/^NEXT_JOB_ID *= //p'
}

# summary NAME: the rest of the line "pmix_fab: NAME: ...".
summary() {
	sed -n "s/^pmix_fab: $1: //p" <<<"$output"
}

# bytes_by fabric|tcp|relayed: that figure from the summary.
bytes_by() {
	summary bytes | grep -oP "$1 \\K[0-9]+"
}

# expect_number WHAT VALUE -ge|-lt|-eq LIMIT
expect_number() {
	test "${@:2}" || complain "$1: expected $2 $3 $4"
}

# kernel_counter NAME: a counter of nstat's, summed over the nodes.
kernel_counter() {
	local i

	for i in $(seq "$CLUSTER_NODES"); do
		on-node "n$i" nstat --ignore --noupdate --zeros "$1"
	done | awk -v name="$1" '$1 == name { sum += $2 } END { print sum }'
}
