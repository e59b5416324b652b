# SPDX-License-Identifier: GPL-2.0-or-later
#
# A rank, an agent, slurmstepd, a node, the head or srun dies. After each test,
# the teardown finds whatever is left behind.
# cluster: --nodes 3

# shellcheck disable=SC2016,SC2154 # for the tasks' shells; from harm.bash

load helper
load harm

@test "a rank exits before PMIx_Init" {
	step -N3 -n6 sh -c '[ $SLURM_PROCID = 3 ] || exec pmix_fence 1 100'
	expect_failure
	expect_line "pmix_fab: rank 3 on n2 exited before calling PMIx_Init"
	expect_said 1
}

@test "a node's only rank is killed before PMIx_Init, once the others wait" {
	step -N3 -n3 sh -c '[ $SLURM_PROCID = 0 ] && sleep 1 && kill -KILL $$
		exec pmix_fence 1 100'
	expect_failure
	expect_line "pmix_fab: rank 0 on n1 exited before calling PMIx_Init"
	expect_said 1
}

@test "a rank of a one-node step exits before PMIx_Init" {
	step -N1 -n3 sh -c '[ $SLURM_PROCID = 1 ] || exec pmix_fence 1 100'
	expect_failure
	expect_line "pmix_fab: rank 1 on n1 exited before calling PMIx_Init"
}

@test "a task dies before the plugin has seen it" {
	local spank=$CLUSTER_DIR/spank.so srun

	srun=$(realpath /usr/bin/srun)
	cc -I"${srun%/bin/*}/include" -shared -fPIC -o "$spank" -x c - <<-EOF
		#include <signal.h>
		#include <slurm/spank.h>
		SPANK_PLUGIN(killer, 1)
		int slurm_spank_task_init_privileged(spank_t spank, int argc, char **argv)
		{
			int id = 0;
			spank_get_item(spank, S_TASK_ID, &id);
			return id == 1 ? raise(SIGKILL) : 0;
		}
	EOF
	echo "required $spank" >/etc/slurm/plugstack.conf
	afterwards rm /etc/slurm/plugstack.conf
	step -N1 -n3 pmix_fence 1 100
	expect_failure
	expect_line "pmix_fab: rank 1 on n1 exited before calling PMIx_Init"
}

@test "a rank's signal is told, though slurmstepd is slow to learn of it" {
	local stepd

	hold 1 sh -c 'echo $$ >pid; exec pmix_hold'
	stepd=$(node-pids n1 slurmstepd)
	kill -STOP "$stepd"
	kill -KILL "$(<pid)"
	sleep 0.5
	kill -CONT "$stepd"
	conclude
	expect_status 137
	expect_line "pmix_fab: rank 0 on n1 exited without calling PMIx_Finalize (signal 9, Killed)"
}

@test "an agent is killed" {
	hold 6 -N3 pmix_hold 0
	kill -KILL "$(agent_on n2)"
	conclude
	expect_failure
	expect_line "pmix_fab: n2: the agent died"
	expect_said 1
}

@test "the only agent is killed, and a program without PMIx goes on" {
	hold 1 sh -c 'echo >ready; until [ -e go ]; do sleep 0.1; done'
	# Until then, the head cannot know that the task has started.
	sleep 1
	kill -TERM "$(agent_on n1)"
	eventually has_no_agent n1
	release
	conclude
	expect_status 0
	expect_line "pmix_fab: warning: n1: the agent died"
}

@test "slurmstepd is killed, and a later step reclaims its directory" {
	# The first task has gone, and the second leaves its work to a child.
	hold 6 -N3 sh -c 'echo >>ready; [ $SLURM_LOCALID = 0 ] || sleep 600; exit'
	kill -KILL "$(node-pids n2 slurmstepd)"
	conclude
	expect_failure
	expect_line "pmix_fab: n2: slurmstepd died"
	expect_said 1

	eventually has_no_agent n2
	forget_stepd n2
	step -N3 -n3 pmix_fence 1 100
	expect_clean 3
}

expect_cut_off() {
	conclude
	expect_failure
	expect_line "pmix_fab: n2: the node has stopped answering"
	expect_said 1
	# It ends its own tasks, as Slurm cannot.
	eventually has_no_agent n2
}

@test "a node is cut off" {
	SLURM_PMIX_FAB_SILENCE=3 hold 3 -N3 pmix_hold 0
	block n2 'iifname eth0 drop'
	expect_cut_off
}

# Its report of a slow fence is never acknowledged, so it keeps sending that.
@test "a node is cut off one way, in the middle of an exchange" {
	SLURM_PMIX_FAB_SILENCE=3 launch_step -N3 -n3 sh -c 'echo >>started
		until [ -e cut ]; do sleep 0.1; done; exec pmix_hold 0'
	eventually has_bytes started 3
	block n2 'iifname eth0 drop'
	touch cut
	expect_cut_off
}

@test "the head is killed" {
	hold 6 -N3 pmix_hold 0
	kill -KILL "$(node-pids login pmix-fab-head)"
	conclude
	expect_failure
	expect_match "^pmix_fab: the step's head, .* died"
	expect_said 1
}

@test "srun is killed" {
	hold 6 -N3 pmix_hold 0
	kill -KILL "$launched"
	conclude
	expect_status 137
}

@test "srun is killed with the helper that would cancel its step" {
	hold 6 -N3 pmix_hold 0
	kill -KILL -- "-$launched"
	conclude
	eventually has_no_agent n2
	scancel --partition all
}

@test "one Ctrl-C changes nothing" {
	hold 3 -N3 pmix_hold 0
	kill -INT -- "-$launched"
	release
	conclude
	expect_ranks 3
	expect_said 0
}

interrupt_twice() {
	kill -INT -- "-$launched" && sleep 0.1 && kill -INT -- "-$launched"
	none_alive "$launched"
}

@test "two end the step, and we blame nobody" {
	hold 3 -N3 pmix_hold 0
	eventually interrupt_twice
	conclude
	expect_failure
	refute_match "^pmix_fab: .*(died|without calling)"
}

@test "scancel, and we blame nobody" {
	hold 6 -N3 pmix_hold 0
	scancel "$(the_job)"
	conclude
	expect_failure
	expect_said 0
}

@test "scancel at any moment of the start" {
	local pause

	for pause in 0 0.01 0.02 0.04 0.08 0.16; do
		launch_step -N3 -n6 pmix_hold 0
		eventually has_job
		sleep "$pause"
		scancel --partition all
		conclude
		expect_failure
		cluster-leftovers "$STEP_SECONDS"
	done
}
