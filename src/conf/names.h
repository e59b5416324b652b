/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Our programs' paths, and the variables that are for their own use. */
#ifndef PMIX_FAB_CONF_NAMES_H
#define PMIX_FAB_CONF_NAMES_H

#define AGENT_PATH PKGLIBEXECDIR "/pmix-fab-agent"
#define HEAD_PATH PKGLIBEXECDIR "/pmix-fab-head"
#define EXEC_PATH PKGLIBEXECDIR "/pmix-fab-exec"
#define SINGLETON_PATH PKGLIBEXECDIR "/pmix-fab-singleton"
#define FORWARD_PATH PKGLIBEXECDIR "/pmix-fab-forward"
#define STACKS_PATH PKGLIBEXECDIR "/pmix-fab-stacks"
#define TOOLS_PATH PKGLIBEXECDIR "/pmix-fab-tools"
#define CHECK_PATH PKGLIBEXECDIR "/pmix-fab-check"
#define PROCESS_MEMORY_PATH PKGLIBDIR "/process_memory.so"

/* For root alone to write in. */
#define RUN_DIR "/run/pmix_fab"
/* Where `pmix-fab status` has slurmd reach an agent. NODE.JOB.STEP follows. */
#define STATUS_SOCKET_START RUN_DIR "/status."

/* Ends the warning about a node, or about srun's host, that cannot serve. */
#define UNSERVED_NODE_TEXT "; so no task there can use PMIx or PMI"
#define UNSERVED_STEP_TEXT "; so no task can use PMIx or PMI"

/* Starts every line that the user gets from us. */
#define MESSAGE_PREFIX "pmix_fab: "

/* From srun to the agents; it holds the step's key. See head_address.h. */
#define HEAD_VARIABLE "SLURM_PMIX_FAB_HEAD"
/* Its value if there is no head, and srun has told the user why. */
#define HEAD_FAILED "failed"
/* Its value for a component whose step is being ended already. */
#define HEAD_ENDING "ending"
/* From srun to slurmstepd: the job's nodes and slots as srun's environment has
 * them. */
#define ALLOCATION_VARIABLE "SLURM_PMIX_FAB_ALLOCATION"
/* Where a spawned srun finds its real stderr, once it comes to launch. */
#define STDERR_FD_VARIABLE "SLURM_PMIX_FAB_STDERR_FD"
/* Early releases of Open MPI 4.1 take MPI_UNIVERSE_SIZE from this alone. */
#define UNIVERSE_VARIABLE "OMPI_UNIVERSE_SIZE"
/* Before the name of each LD_ variable, to keep it from the head's loader. */
#define HIDDEN_VARIABLE_START "PMIX_FAB_HIDDEN_"
/* NAME=value; for each variable of a task that holds for its step alone. */
#define GIVEN_VARIABLE "PMIX_FAB_GIVEN"
/* From a head to the head of the step that it spawns; it holds a key too. */
#define PARENT_VARIABLE "SLURM_PMIX_FAB_PARENT"
/* What a spawned step runs. See spawn_plan.h. */
#define SPAWN_VARIABLE "SLURM_PMIX_FAB_SPAWN"
/* For PROCESS_MEMORY_PATH: the descriptor to read from. */
#define MEMORY_FD_VARIABLE "PMIX_FAB_MEMORY_FD"
/* pmix-fab-exec's socket to the agent. */
#define EXEC_FD_VARIABLE "SLURM_PMIX_FAB_EXEC_FD"

/* By which Slurm tells a task, and cxi learns, the step's Slingshot service. */
#define SLINGSHOT_VARIABLES \
	"SLINGSHOT_SVC_IDS", "SLINGSHOT_DEVICES", "SLINGSHOT_VNIS"

/* Slurm's library takes this rank from PMI_RANK, and only if PMI_ID is unset.
 */
#define PMI2_LIBRARY "libpmi2.so"
#define PMI2_RANK_FUNCTION "PMI2_Job_GetRank"

/* After a job's namespace, it names the server for its tools. */
#define TOOLS_NSPACE_END ".tools"

/* Where a task finds step_store_dir(). */
#define STORE_VARIABLE "PMIX_DSTORE_21_BASE_PATH"

/* A task's PMIX_MCA_psec. A step of stock mpi/pmix within it needs `native`. */
#define CLIENT_SECURITY_MODULES "none,native"

#endif
