/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the plugin and the programs that it starts say to each other, over
 * socket pairs on one machine. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_PROTO_CONTROL_H
#define PMIX_FAB_PROTO_CONTROL_H

#include <stdint.h>

/* The descriptors that a program finds when the plugin starts it. */
enum {
	STEP_FD = 3,
	CONTROL_FD,
	HOOKS_FD,
	FIRST_FREE_FD,
	/* Until the head is ready, srun reads its stderr, and this is srun's.
	 */
	SRUN_STDERR_FD = HOOKS_FD,
};

/* The listeners for PMIx and for PMI. */
#define AGENT_LISTENERS_MAX 2

/* The agent's argument for only removing what dead steps have left. */
#define RECLAIM_OPTION "--reclaim"
/* For `pmix-fab check`: the version, " for Slurm " and the release follow. */
#define PLUGIN_NAME_START "PMIx over libfabric plugin "

/* With this option the agent prints the following, a line each, and exits. */
#define ABOUT_OPTION "--about"

enum about_line {
	ABOUT_VERSION,
	/* The release of its OpenPMIx. */
	ABOUT_PMIX,
	/* Why the kernel does not vouch for a rank; empty if it does. */
	ABOUT_GUARD_PROBLEM,
	ABOUT_LINE_COUNT,
};

/* The longest line of the agent that reaches slurmd's log whole. */
#define AGENT_LINE_BYTES 4096
/* They start the agent's own lines on stderr; its libraries' have none. */
#define AGENT_ERROR_PREFIX "error: "
#define AGENT_NOTE_PREFIX "note: "
#define AGENT_DEBUG_PREFIX "debug: "

/* All that is known of an agent that died without a word. */
#define AGENT_DIED_TEXT \
	"the agent died: look for a crash or the out-of-memory killer in the node's logs, or raise PMIxFabMemoryLimit"

enum control_type {
	/*
	 * Agent to slurmstepd: first of all. `value` is its pid, and with it
	 * comes its directory in /proc. Neither, if it is out of sight.
	 */
	CONTROL_HELLO,
	/* Agent to slurmstepd: it serves tasks, at the listener that comes
	 * along. */
	CONTROL_SERVING,
	/* Agent to slurmstepd: it has grown, so charge its memory to the job.
	 */
	CONTROL_CHARGE_JOB,
	/* Agent to slurmstepd: start pmix-fab-stacks on the socket that comes
	 * along. */
	CONTROL_TAKE_STACKS,
	/* Agent to slurmstepd: how did `rank` end? */
	CONTROL_ASK_EXIT,
	/*
	 * Answers, with `signalled`. `value` is the wait status. The second
	 * also comes unasked.
	 */
	CONTROL_RUNNING,
	CONTROL_EXITED,
	/* Agent to slurmstepd: tasks may exit soon, so look more often. */
	CONTROL_EXPECT_EXITS,
	/* Agent to slurmstepd: send signal `value` to the task of `rank`. */
	CONTROL_SIGNAL,
	/* To either program: the tasks have ended. */
	CONTROL_FINISH,
	/* From either, after that: wait for me. The head repeats it. */
	CONTROL_BUSY,
	/* From the agent: it could not remove its files. */
	CONTROL_UNCLEAN,
	/* From either: done. From the head, `value` is srun's exit code. */
	CONTROL_BYE,

	/* Head to srun: first of all, with HEAD_VARIABLE's value as text. */
	CONTROL_READY,
	/* Head to srun: print the text. */
	CONTROL_STDOUT,
	CONTROL_STDERR,
	/* Head to srun: a rank has initialised, so the step needs its head. */
	CONTROL_IN_USE,
	/* Head to srun: `value` steps that it has spawned are running. */
	CONTROL_CHILDREN,
	/* Head to srun: send the step SIGTERM. It is to exit with `value`. */
	CONTROL_TERMINATE,
	/* The same with SIGKILL. */
	CONTROL_KILL,
	/* The same, but a node will never report its tasks' end. */
	CONTROL_ABANDON,
	/* Wait no more for the node `text` of job `rank`: tell port `value`. */
	CONTROL_GIVE_UP,
	/* Asked by the head; srun answers with the job's seconds, or -1. */
	CONTROL_TIME_LEFT,
	/*
	 * Asked by the head. srun answers with a CONTROL_ALLOCATED_NODE for
	 * each node that the job has now, and then with this: 0, or -1 for no
	 * answer.
	 */
	CONTROL_ALLOCATION,
	CONTROL_ALLOCATED_NODE,
};

/*
 * How long an agent stays after its tasks. While other nodes are still taking
 * its data, it says CONTROL_BUSY and stays as long again. With slurmstepd's
 * clean-up, all stays together must end within UnkillableStepTimeout's 60 s.
 */
#define AGENT_STAY SECONDS(4)
#define AGENT_STAYS_MAX 7

#define CONTROL_TEXT_MAX 4096
/* srun puts a plugin's code before its tasks', unless it is 0. This becomes 0.
 */
#define SRUN_SUCCESS 256

struct control {
	uint32_t type;
	uint32_t rank;
	int32_t value;
	/* Slurm has at some time been told to send it SIGTERM or SIGKILL. */
	uint32_t signalled;
	/* With CONTROL_EXITED: for how many microseconds that may have gone
	 * unseen. */
	uint32_t unseen;
	uint32_t text_len;
	/* Only text_len bytes travel; a NUL follows them on arrival. */
	char text[CONTROL_TEXT_MAX + 1];
};

/* Neither blocks. They return 0 or -errno, which is -EPIPE at the end. */
int control_write(int socket, const struct control *message, int fd);
int control_read(int socket, struct control *message, int *fd);

/* A message without text or descriptor. */
int control_say(int socket, enum control_type type, uint32_t rank, int value);

#endif
