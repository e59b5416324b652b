/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the plugin and the programs that it starts say to each other, over
 * socket pairs on one machine. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_CONTROL_H
#define PMIX_FAB_CONTROL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/wire.h"

#define AGENT_PATH PKGLIBEXECDIR "/pmix-fab-agent"
#define HEAD_PATH PKGLIBEXECDIR "/pmix-fab-head"
#define EXEC_PATH PKGLIBEXECDIR "/pmix-fab-exec"
#define SOLO_PATH PKGLIBEXECDIR "/pmix-fab-solo"
#define RANK_PATH PKGLIBEXECDIR "/pmix-fab-rank"

/* Starts every line that the user gets from us. */
#define MESSAGE_PREFIX "pmix_fab: "

/* From srun to the agents; it holds the step's key. See head_address.h. */
#define HEAD_VARIABLE "SLURM_PMIX_FAB_HEAD"
/* Its value if there is no head, and srun has told the user why. */
#define HEAD_FAILED "failed"
/* From a head to the head of the step that it spawns; it holds a key too. */
#define PARENT_VARIABLE "SLURM_PMIX_FAB_PARENT"
/* What a spawned step runs. See spawn_plan.h. */
#define SPAWN_VARIABLE "SLURM_PMIX_FAB_SPAWN"
/* Where pmix-fab-exec says why it could not run the program. */
#define EXEC_FD_VARIABLE "SLURM_PMIX_FAB_EXEC_FD"

/* The descriptors that a program finds when the plugin starts it. */
enum {
	STEP_FD = 3,
	CONTROL_FD,
	HOOKS_FD,
	FIRST_FREE_FD
};

/* The agent's argument for only removing what dead steps have left. */
#define RECLAIM_OPTION "--reclaim"
/* They start the agent's own lines on stderr; its libraries' have none. */
#define AGENT_ERROR_PREFIX "error: "
#define AGENT_NOTE_PREFIX "note: "
#define AGENT_DEBUG_PREFIX "debug: "

/* All that is known of an agent that died without a word. */
#define AGENT_DIED_TEXT \
	"the agent died: look for a crash or the out-of-memory killer in the node's logs, or raise PMIxFabMemoryLimit"

enum control_type {
	/* Agent to slurmstepd: first of all, and with its pidfd. */
	CONTROL_HELLO,
	/* Agent to slurmstepd: how did `rank` end? */
	CONTROL_ASK_EXIT,
	/* Answers, with `signalled`. `value` is the wait status. */
	CONTROL_RUNNING,
	CONTROL_EXITED,
	/* To either program: the tasks have ended. */
	CONTROL_FINISH,
	/* From either, after that: wait for me. The head says it each second.
	 */
	CONTROL_BUSY,
	/* From either: done. From the head, `value` is srun's exit code. */
	CONTROL_BYE,

	/* Head to srun: first of all, with HEAD_VARIABLE's value as text. */
	CONTROL_READY,
	/* Head to srun: print the text. */
	CONTROL_STDOUT,
	CONTROL_STDERR,
	/* Head to srun: a rank has initialised, so the step needs its head. */
	CONTROL_IN_USE,
	/* Head to srun: send the step SIGTERM. It is to exit with `value`. */
	CONTROL_TERMINATE,
	/* The same with SIGKILL. */
	CONTROL_KILL,
	/* The same, but a node will never report its tasks' end. */
	CONTROL_ABANDON,
};

/*
 * How long an agent stays after its tasks. While other nodes are still taking
 * its data, it says CONTROL_BUSY and stays as long again. With slurmstepd's
 * clean-up, all stays together must end within UnkillableStepTimeout's 60 s.
 */
#define AGENT_STAY SECONDS(4)
#define AGENT_STAYS_MAX 7

#define CONTROL_TEXT_MAX 4096

struct control {
	uint32_t type;
	uint32_t rank;
	int32_t value;
	/* Somebody has had Slurm send the task SIGTERM or SIGKILL, at any time.
	 */
	uint32_t signalled;
	uint32_t text_len;
	/* Only text_len bytes travel; a NUL follows them on arrival. */
	char text[CONTROL_TEXT_MAX + 1];
};

/* Neither blocks. They return 0 or -errno, which is -EPIPE at the end. */
int control_write(int socket, const struct control *message, int fd);
int control_read(int socket, struct control *message, int *fd);

/* A message without text or descriptor. */
int control_say(int socket, enum control_type type, uint32_t rank, int value);

#define HOOK_CPUS_MAX 8192

/* A task's report on HOOKS_FD, which all of slurmstepd's tasks share. */
struct hook_request {
	uint32_t rank;
	unsigned long cpus[HOOK_CPUS_MAX / (8 * sizeof(long))];
};

/* The descriptors that come with it. */
enum {
	/* For the answer. */
	HOOK_FD_STREAM,
	HOOK_FD_PID,
	HOOK_FD_STDERR,
	/* Only in a spawned step. */
	HOOK_FD_EXEC,
	HOOK_FD_COUNT,
};

/*
 * The answer is one byte string: a hook_verdict, then for HOOK_RUN any number
 * of hook_variable_mode and NAME=value, else a text to print, or none.
 * HOOK_UNSET needs no value.
 */
enum hook_verdict {
	HOOK_RUN,
	HOOK_REFUSE
};
enum hook_variable_mode {
	HOOK_SET,
	HOOK_SET_IF_UNSET,
	HOOK_UNSET,
};
#define HOOK_ANSWER_MAX 65536

void hook_put_variable(struct writer *out, enum hook_variable_mode mode,
		       const char *variable);

/* Where a task finds step_store_dir(). */
#define STORE_VARIABLE "PMIX_DSTORE_21_BASE_PATH"

/* A task's PMIX_MCA_psec. A step of stock mpi/pmix within it needs `native`. */
#define CLIENT_SECURITY_MODULES "none,native"

/*
 * One datagram with up to HOOK_FD_COUNT descriptors. They return its length or
 * -errno. Those received are close-on-exec, and the rest of `fds` is -1.
 */
ssize_t datagram_send(int socket, const void *data, size_t len, const int *fds,
		      size_t fd_count, int flags);
ssize_t datagram_receive(int socket, void *data, size_t size, int *fds,
			 size_t fd_count);

/* Both ends are close-on-exec. Sets errno on failure. */
bool socket_pair(int type, int *ours, int *theirs);

/* As accept(), for a connection that is non-blocking and close-on-exec. */
int socket_accept(int listener);

/* Closes it unless it is -1, and sets it to that. */
void fd_close(int *fd);

void fds_close_from(int first);

/* The C library has these only from version 2.36. */
int process_open(pid_t pid);
int process_signal(int pidfd, int signal);

/* Once it has been reaped. False before Linux 6.15, which added this. */
bool process_wait_status(int pidfd, int *wait_status);

/* Whether a child exits in that time. It is left for the caller to reap. */
bool process_await(pid_t child, int milliseconds);

#endif
