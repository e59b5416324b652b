/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the plugin tells the agent or the head about a step, free of Slurm's
 * types. Text is borrowed: from Slurm on one side, from the encoded form on the
 * other. Nothing here exits, so the plugin may use it.
 */
#ifndef PMIX_FAB_STEP_H
#define PMIX_FAB_STEP_H

#include <sys/socket.h>

#include "common/settings.h"
#include "common/wire.h"

#define STEP_NODES_MAX (1U << 20)
#define STEP_RANKS_MAX (1U << 24)
#define NO_HET_GROUP UINT32_MAX

/* A node and how many ranks the allocation has room for on it. */
struct allocated_node {
	const char *name;
	uint32_t slots;
	/* srun's --het-group for it, or NO_HET_GROUP. */
	uint32_t het_group;
};

struct step {
	/* For a heterogeneous job, those of its first component. */
	uint32_t job_id, step_id;
	struct settings settings;
	/* SrunPortRange, or zeros. */
	uint16_t first_port, last_port;
	/* KillWait, in seconds. */
	uint32_t kill_wait;
	/* Slurm's step manager launches it, so there is no srun. */
	bool detached;
	/* For a head, only if the step is detached. */
	uint32_t uid, gid, group_count;
	uint32_t *groups;

	/* A node is named once, even if several components share it. */
	uint32_t node_count, rank_count;
	const char **node_names;
	uint32_t *rank_node;

	/* For the agent. */
	uint32_t node;
	/* A rank of the slurmstepd that starts it. */
	uint32_t own_rank;
	/* How many slurmstepds have tasks of this step on the node. */
	uint32_t stepd_count;
	/* NULL unless the job is heterogeneous. */
	uint32_t *rank_component;
	/* Where Slurm reaches the node, and srun; AF_UNSPEC if unknown. */
	struct sockaddr_storage node_address, srun_address;
	/* HEAD_VARIABLE and SPAWN_VARIABLE, or empty. */
	const char *head_text, *spawn_text;
	const char *server_dir, *tmp_base, *client_dir;
	const char *command, *cwd;
	/* The text of the --multi-prog file, or empty. */
	const char *multi_prog;

	/* For the head. */
	/* In a heterogeneous allocation its first component's id, else job_id.
	 */
	uint32_t allocation_id;
	bool has_components;
	/* Slurm has a task plugin, without which srun objects to --cpu-bind. */
	bool binds_cpus;
	uint32_t allocated_count;
	struct allocated_node *allocated;
	const char *srun_path;
};

void step_encode(const struct step *step, struct writer *out);

/* False if it is malformed or memory ran out. Call step_free() either way. */
bool step_decode(struct step *step, struct reader *in);

/* The same for all that comes from the socket that the plugin passes. */
bool step_load(struct step *step, int fd);

/* Beside `client_dir`, but in memory. The caller frees it, unless it is NULL.
 */
char *step_store_dir(const char *client_dir);

/* Frees the arrays, which come from malloc(). */
void step_free(struct step *step);

#endif
