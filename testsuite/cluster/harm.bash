# SPDX-License-Identifier: GPL-2.0-or-later
#
# For tests that act on a step while it runs. Load it after helper.

# launch COMMAND...: in the background and, as from a terminal, in a process
# group of its own. Sets launched to its pid.
launch() {
	echo "\$ ${*:1:20} &"
	set -m
	env --default-signal "$@" </dev/null &>"$BATS_TEST_TMPDIR/launched" 3>&- &
	launched=$!
	set +m
}

launch_step() {
	launch srun --quiet --mpi=pmix_fab "$@"
}

has_bytes() {
	(($(stat -c %s "$1") >= $2))
}

# await_ready N: until that many ranks have added their byte to "ready".
await_ready() {
	eventually has_bytes ready "$1"
}

has_printed() {
	grep -qF -- "$1" "$BATS_TEST_TMPDIR/launched"
}

eventually() {
	poll "$STEP_SECONDS" "$@" && return
	cat "$BATS_TEST_TMPDIR/launched"
	complain "never came true: $*"
}

# hold N SRUN-ARGUMENT...: launch a step of N ranks, and wait until it holds.
hold() {
	launch_step -n "$@"
	await_ready "$1"
}

release() {
	echo >go
}

# Wait for what was launched, and set status and output.
# shellcheck disable=SC2034 # for the checks
conclude() {
	eventually none_alive "$launched"
	status=0
	wait "$launched" || status=$?
	output=$(<"$BATS_TEST_TMPDIR/launched")
	sed '/^rank [0-9]* ok$/d' <<<"$output" | sed -n 1,30p
}

# expect_said N: we printed that many lines.
expect_said() {
	expect_number "our lines" "$(grep -c '^pmix_fab: ' <<<"$output")" -eq "$1"
}

agent_on() {
	node-pids "$1" pmix-fab-agent
}

has_no_agent() {
	! agent_on "$1"
}

the_job() {
	squeue --noheader --format=%i
}

has_job() {
	[[ $(the_job) ]]
}

has_no_job() {
	! has_job
}

# forget_stepd NODE: remove the files that a killed slurmstepd itself leaves.
forget_stepd() {
	on-node "$1" find "$CLUSTER_DIR/spool" -maxdepth 1 \
		\( -name "$1_*" -o -name 'hwloc_topo_[0-9]*' \) -delete
}

# afterwards COMMAND...: run it in the teardown.
afterwards() {
	undos+=("${*@Q}")
}

teardown() {
	local undo

	for undo in "${undos[@]}"; do
		eval "$undo"
	done
	common_teardown
}

# hide HOST FILE: for the rest of the test.
hide() {
	on-node "$1" mount --bind /dev/null "$2"
	afterwards on-node "$1" umount "$2"
}

# The installation's own.
libpmix_path() {
	echo "$CLUSTER_PREFIX/lib/pmix_fab/libpmix.so.2"
}

# block NODE RULE: an nftables rule for what comes in, for the rest of the test.
block() {
	afterwards on-node "$1" nft flush ruleset
	on-node "$1" nft "add table inet test
		add chain inet test incoming { type filter hook input priority 0; }
		add rule inet test incoming $2"
}

# listening_ports NODE PID: the TCP ports that other hosts can reach.
listening_ports() {
	on-node "$1" ss -Hltnp | awk -v pid="pid=$2," '
		index($0, pid) && $4 !~ /^127\./ { sub(/.*:/, "", $4); print $4 }'
}
