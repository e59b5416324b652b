# SPDX-License-Identifier: GPL-2.0-or-later
#
# For tests that change the fabric under a running step, and for the EFA
# emulator. Load it after helper.

EFA_NODES=$CLUSTER_DIR/efa

# install_emulator [OPTION]...: preload the emulator into agents and tasks, as an
# admin would. The options are cluster-conf's, and MORE_ENV is added to PMIxEnv.
install_emulator() {
	local preload="LD_PRELOAD=$TEST_BUILD/.libs/efa_emulator.so;ASAN_OPTIONS=verify_asan_link_order=0"

	[[ -e $TEST_BUILD/.libs/efa_emulator.so ]] || skip "this rdma-core is too old for the emulator"
	cluster-conf --mpi-conf "PMIxEnv=$preload;EFA_EMULATOR_NODES=$EFA_NODES;${MORE_ENV-}" "$@"
}

# set_devices NODE [DEVICE]...: see make-node for the form of a DEVICE.
set_devices() {
	rm -rf "${EFA_NODES:?}/$1"
	"$BATS_TEST_DIRNAME/../efa/make-node" "$EFA_NODES/$1" "192.0.2.${1#n}" "${@:2}"
}

# One device on each node, no faults, and counters at zero. The emulator is
# slower than TCP, so auto would hardly use it.
reset_emulator() {
	local i

	export SLURM_PMIX_FAB_TRANSPORT=${SLURM_PMIX_FAB_TRANSPORT:-fabric-first}
	for i in $(seq "$CLUSTER_NODES"); do
		set_devices "n$i" efa0
	done
}

# set_faults NODE|all [NAME=VALUE]...
set_faults() {
	local dir

	for dir in "$EFA_NODES"/n*; do
		if [[ $1 == all || $dir == */"$1" ]]; then
			echo "${*:2}" >"$dir/draft"
			mv "$dir/draft" "$dir/faults"
		fi
	done
}

# efa_counter NAME [NODE [PROGRAM]]: by default the sum over all agents.
efa_counter() {
	find "$EFA_NODES" -path "*/${2:-*}/counters/${3:-pmix-fab-agent}.*" \
		-exec cat {} + | awk -v name="$1" '
			$1 == name { sum += $2 }
			END { print sum + 0 }'
}

# efa_reached LEAST NAME [NODE]
efa_reached() {
	(($(efa_counter "${@:2}") >= $1))
}

# has_logged NODE TEXT: for the held step.
has_logged() {
	[[ $(cluster-logs "$1") == *"[$held_job.0] debug: $2"* ]]
}

# has_moved NODE PEER
has_moved() {
	has_logged "$1" "link to $((${2#n} - 1)): moving to the fabric"
}

# await_link NODE NODE: until each sends to the other over the fabric.
await_link() {
	poll "$STEP_SECONDS" has_moved "$1" "$2" &&
		poll "$STEP_SECONDS" has_moved "$2" "$1" && return
	complain "no fabric between $1 and $2"
}

# await_efa NODE...: their links with n1, the root of small fences.
await_efa() {
	local node

	for node; do
		await_link n1 "$node"
	done
}

# held_step SRUN-OPTION... -- COMMAND...: start a step with the summary on. An
# empty fence, or WARM_UP, makes the agents open their links. The command waits
# for release_step, and the tasks stay until finish_step.
held_step() {
	local options=()

	while [[ $1 != -- ]]; do
		options+=("$1")
		shift
	done
	rm -f released finished
	held_job=$(next_job)
	# shellcheck disable=SC2016 # for the task's shell
	SLURM_PMIX_FAB_STATS=1 SLURM_PMIX_FAB_DEBUG=1 \
		timeout --kill-after 5 "$STEP_SECONDS" \
		srun --quiet --mpi=pmix_fab "${options[@]}" sh -c '
			await() { until [ -e "$1" ]; do sleep 0.05; done; }
			$0 >/dev/null && await released && "$@" && await finished
			' "${WARM_UP-pmix_fence 1 0}" "${@:2}" \
		</dev/null &>"$BATS_TEST_TMPDIR/held" 3>&- &
	held_pid=$!
}

release_step() {
	touch released
}

# Sets status and output.
finish_step() {
	touch released finished
	status=0
	wait "$held_pid" || status=$?
	output=$(<"$BATS_TEST_TMPDIR/held")
	sed '/^rank [0-9]* ok$/d' <<<"$output" | tail -n 40
	((status != 124)) || complain "hung for $STEP_SECONDS s"
}

# await_output TEXT: from the held step, while it runs.
await_output() {
	poll "$STEP_SECONDS" grep -qF -- "$1" "$BATS_TEST_TMPDIR/held" && return
	cat "$BATS_TEST_TMPDIR/held"
	complain "the step never printed: $1"
}

# Blame takes the agents about two seconds, longer than many a step.
finish_after_warning() {
	release_step
	await_output "pmix_fab: warning: "
	finish_step
}

# expect_warning REGEX...: there is one warning, and it matches them all.
expect_warning() {
	local regex

	expect_line "pmix_fab: warning: "
	for regex; do
		expect_match "^pmix_fab: warning: .*$regex"
	done
}

expect_no_fallback() {
	refute_match "warning"
	expect_number fallbacks "$(summary fallbacks)" -eq 0
}
