# SPDX-License-Identifier: GPL-2.0-or-later
#
# What other users, and the job's own, cannot do to a step or through it.
# test_frame and test_mesh cover forged, replayed and reflected frames.
# cluster: --nodes 2 --mpi-conf PMIxFabMemoryLimit=128

# shellcheck disable=SC2016 # for the tasks' shells

load helper
load harm

ALICE=61001

# claim USER: run a client with rank 0's variables, which says that it is alice.
claim() {
	local variables

	mapfile -t variables <variables
	on-node n1 as-user -u "$1" env "${variables[@]}" CLAIMED_ID=$ALICE \
		"$TEST_BUILD/programs/pmix_claim" 2>/dev/null
}

@test "another user cannot join, even by claiming the job's uid" {
	chmod 755 .
	hold 1 sh -c 'env | grep ^PMIX_ >variables; echo >ready
		until [ -e go ]; do sleep 0.1; done'
	[[ $(claim bob) == "turned away" ]]
	[[ $(claim alice) == admitted ]]
	release
	conclude
	expect_status 0
	expect_line "pmix_fab: warning: n1: the PMIx server turned away a process of uid 61002"
}

@test "ranks whose PMIx has no munge connect without a warning" {
	PMIX_MCA_psec=^munge step -N2 -n4 pmix_fence 1 100
	expect_clean 4
}

@test "the agent takes no OpenPMIx settings from the user's home" {
	local dir=$CLUSTER_DIR/home/alice/.pmix

	as-user mkdir "$dir"
	afterwards rm -r "$dir"
	echo "ptl = none" >"$dir/mca-params.conf"
	step -n1 true
	expect_status 0
	step -n1 pmix_fence 1 100
	expect_failure
	passes 2 -N2 env HOME=/ pmix_fence 1 100
}

# pester HOST PORT: as bob, send garbage, then hold 300 silent connections.
pester() {
	on-node n1 as-user -u bob bash -c '
		for i in 1 2 3; do
			head -c 1000000 /dev/urandom >"/dev/tcp/$0/$1"
		done 2>/dev/null
		for i in {1..300}; do
			exec {fd}<>"/dev/tcp/$0/$1"
		done
		echo >>pestering
		exec sleep "$2"' "$@" "$STEP_SECONDS" &>/dev/null 3>&- &
	strangers+=("$!")
}

open_files() {
	find "/proc/$1/fd" -mindepth 1 | wc -l
}

has_few_files() {
	(($(open_files "$1") < 40))
}

@test "strangers on every port hold nobody up, and are dropped" {
	local head port strangers=()

	chmod 755 .
	install -m 666 /dev/null pestering
	hold 2 -N2 sh -c 'echo ${PMIX_SERVER_URI4##*:} >port.$SLURM_PROCID
		echo >>ready; until [ -e start ]; do sleep 0.1; done; exec pmix_hold'
	head=$(node-pids login pmix-fab-head)
	for port in $(listening_ports login "$head"); do
		pester login "$port"
	done
	pester n1 "$(listening_ports n1 "$(agent_on n1)")"
	pester 127.0.0.1 "$(<port.0)"
	eventually has_bytes pestering 3
	expect_number "the head's files" "$(open_files "$head")" -lt 250

	touch start
	await_ready 4
	eventually has_few_files "$head"
	eventually has_few_files "$(agent_on n1)"
	release
	conclude
	kill "${strangers[@]}"
	expect_ranks 2
}

@test "the agent has the user's rights alone, and the user cannot read it" {
	local agent

	hold 2 -N2 pmix_hold
	agent=$(agent_on n1)
	output=$(<"/proc/$agent/status")
	expect_match "^Uid:(\s$ALICE){4}$"
	expect_match "^Gid:(\s$ALICE){4}$"
	expect_match '^CapPrm:\s0+$'
	expect_match '^NoNewPrivs:\s1$'
	bounded as-user cat "/proc/$agent/maps"
	expect_line "Permission denied"
	release
	conclude
	expect_clean 2
}

# heap_of PID
heap_of() {
	local first last

	IFS='- ' read -r first last _ < <(grep -F '[heap]' "/proc/$1/maps")
	dd if="/proc/$1/mem" iflag=skip_bytes,count_bytes status=none \
		skip=$((16#$first)) count=$((16#$last - 16#$first))
}

# places_with FILE: the environments, command lines and files that hold its text.
places_with() {
	local host

	grep -lsf "$1" /proc/[0-9]*/{environ,cmdline}
	for host in login n1 n2; do
		on-node "$host" grep -rlsf "$1" /tmp /dev/shm \
			"$CLUSTER_DIR"/{spool,log,state,home}
	done
}

@test "the key is in no environment, command line or file" {
	local key=$BATS_TEST_TMPDIR/key

	hold 2 -N2 pmix_hold
	# The agent has it in its memory, which only root can read.
	heap_of "$(agent_on n1)" | grep -aoP '[0-9a-f]{32},\d+,\K[0-9a-f]{64}' | uniq >"$key"
	expect_number "the key's length" "$(wc -c <"$key")" -eq 65
	run places_with "$key"
	refute_match .

	# The search does find it, where it is.
	on-node n2 cp "$key" /tmp/planted
	afterwards on-node n2 rm /tmp/planted
	DECOY=$(<"$key") sleep 30 3>&- &
	afterwards kill $!
	eventually grep -qf "$key" "/proc/$!/environ"
	run places_with "$key"
	expect_line /tmp/planted
	expect_line "/proc/$!/environ"
	release
	conclude
	expect_clean 2
}

@test "links and others' files in a step's directories are not followed or removed" {
	mkdir -m 777 open
	touch open/file
	hold 1 sh -c 'for dir in $PMIX_SERVER_TMPDIR /tmp/spmix_appdir_*; do
		ln -s $PWD/open $dir/link; done; exec pmix_hold'
	on-node n1 sh -c 'cd /tmp/spmix_appdir_* && mkdir roots && touch roots/file'
	# So slurmstepd, which is root, has to clean up.
	kill -KILL "$(agent_on n1)"
	conclude
	eventually none_alive "$(node-pids n1 slurmstepd)"
	[[ -e open/file ]]
	on-node n1 sh -c 'cd /tmp/spmix_appdir_* && rm roots/file && rmdir roots $PWD'
}

@test "another user's directory under the step's name is left alone" {
	local dir

	dir=/tmp/spmix_appdir_${ALICE}_$(next_job).0
	on-node n1 install -d -o bob -m 777 "$dir"
	on-node n1 as-user touch "$dir/file"
	step -n1 pmix_fence 1 100
	expect_failure
	expect_line "pmix_fab: warning: n1: cannot create $dir: File exists"
	eventually none_alive "$(node-pids n1 slurmstepd)"
	on-node n1 rm "$dir/file"
	on-node n1 rmdir "$dir"
}

@test "the temporary directory is made with the user's rights" {
	mkdir -m 755 roots
	SLURM_PMIX_TMPDIR=$PWD/roots step -n1 pmix_fence 1 100
	expect_failure
	expect_match "^pmix_fab: warning: n1: cannot create .*Permission denied"
	rmdir roots
}

@test "a flood ends at the memory cap, and says so" {
	needs_cap
	step -N2 -n2 pmix_flood 16
	expect_clean 2
	step -N2 -n2 pmix_flood 256
	expect_failure
	expect_line "pmix_fab: n1: the agent has used up its 128 MiB"
	expect_said 1
}

@test "an abort text is printed as text, and cut" {
	step -N2 -n2 pmix_end 1 abort 3 $'%n%s\e[2J\r\npmix_fab: \x9b!'
	expect_status 3
	expect_line 'aborted with code 3: %n%s\x1b[2J\x0d\npmix_fab: \x9b!'
	expect_said 1

	step -N2 -n2 pmix_end 1 abort 3 "$(printf '%0100000d' 0)"
	expect_status 3
	expect_match 'aborted with code 3: 0{1024}$'
}

@test "fence after fence does not add up to the agent's cap" {
	needs_cap
	step -N2 -n4 pmix_bench fence $((256 << 10)) 150
	expect_ranks 4
}

@test "a task that connects and says nothing, or too little, holds nobody up" {
	step -N2 -n4 bash -c 'port=${PMIX_SERVER_URI4##*:}
		exec 7<>/dev/tcp/127.0.0.1/$port 8<>/dev/tcp/127.0.0.1/$port 9<>/dev/tcp/127.0.0.1/$port
		printf abc >&8
		printf "\0\0\0\0\0\0\0\0\100\0\0\0\0\0\0\0some" >&9
		pmix_fence 1 100'
	expect_clean 4
}

@test "the job's own memory bounds its agent" {
	needs_cap
	afterwards cluster-conf
	cluster-conf --conf SelectType=select/cons_tres --conf SelectTypeParameters=CR_CPU_Memory \
		--conf "NodeName=n[1-2] RealMemory=2000" --mpi-conf PMIxFabMemoryLimit=4096
	step -N2 -n2 --mem=100 pmix_flood 96
	expect_failure
	expect_line "pmix_fab: n1: the agent has used up its 164 MiB"
	passes 2 -N2 --mem=1000 pmix_flood 96
}
