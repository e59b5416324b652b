/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/allocation.h"

#include <poll.h>
#include <stdlib.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/control.h"
#include "util/macros.h"

#define HEAD_WAIT SECONDS(10)
/* Linux allows one variable 128 KiB. */
#define EXPORT_BYTES_MAX 65536

/* `counts` is in Slurm's form, such as 4(x2),1, and starts at node `node`. */
static void read_slots(struct step *step, uint32_t node, const char *counts)
{
	while (counts && *counts) {
		char *end;
		unsigned long slots = strtoul(counts, &end, 10), repeat = 1;

		if (end[0] == '(' && end[1] == 'x')
			repeat = strtoul(end + 2, &end, 10);
		for (; repeat && node < step->allocated_count; repeat--)
			step->allocated[node++].slots = (uint32_t) slots;
		if ((counts = strchr(end, ',')))
			counts++;
	}
}

static const char *take_host(conf_list_t owned, host_list_t hosts)
{
	char *name = hostlist_shift(hosts), *copy = xstrdup(name);

	free(name);
	list_append(owned, copy);
	return copy;
}

/* False if `list` names none. */
static bool add_nodes(struct step *step, conf_list_t owned, const char *list,
		      const char *counts, uint32_t group)
{
	host_list_t hosts = list ? hostlist_create(list) : NULL;
	int count = hosts ? hostlist_count(hosts) : 0;
	uint32_t first = step->allocated_count;
	struct allocated_node *nodes = NULL;

	if (count > 0 && (size_t) count + first <= STEP_NODES_MAX &&
	    (nodes = reallocarray(step->allocated, first + (size_t) count,
				  sizeof(*nodes)))) {
		step->allocated = nodes;
		while (count--)
			nodes[step->allocated_count++] =
				(struct allocated_node){
					.name = take_host(owned, hosts),
					.het_group = group,
				};
		read_slots(step, first, counts);
	}
	if (hosts)
		hostlist_destroy(hosts);
	return nodes;
}

static const char *group_variable(char **env, const char *name, uint32_t group)
{
	char full[64];

	(void) snprintf(full, sizeof(full), "%s_HET_GROUP_%u", name, group);
	return getenvp(env, group == NO_HET_GROUP ? name : full);
}

static bool add_group(struct step *step, conf_list_t owned, char **env,
		      uint32_t group)
{
	return add_nodes(
		step, owned, group_variable(env, "SLURM_JOB_NODELIST", group),
		group_variable(env, "SLURM_TASKS_PER_NODE", group), group);
}

void allocation_describe(struct step *step, conf_list_t owned, char **env)
{
	const char *job_id = getenvp(env, "SLURM_JOB_ID");
	bool heterogeneous = getenvp(env, "SLURM_HET_SIZE");
	uint32_t group = 0;

	step->allocation_id = step->job_id;
	if (job_id && (heterogeneous || getenvp(env, SPAWN_VARIABLE)))
		step->allocation_id = (uint32_t) strtoul(job_id, NULL, 10);
	if (heterogeneous) {
		while (add_group(step, owned, env, group))
			group++;
	} else if (job_id && strtoul(job_id, NULL, 10) == step->job_id) {
		add_group(step, owned, env, NO_HET_GROUP);
	}
}

void allocation_export(char **first_env, char ***env)
{
	const char *job_id = getenvp(first_env, "SLURM_JOB_ID");
	const char *list = getenvp(first_env, "SLURM_JOB_NODELIST");
	const char *counts = getenvp(first_env, "SLURM_TASKS_PER_NODE");

	if (job_id && list && counts && !getenvp(first_env, "SLURM_HET_SIZE") &&
	    strlen(list) + strlen(counts) < EXPORT_BYTES_MAX)
		env_array_overwrite_fmt(env, ALLOCATION_VARIABLE, "%s %s %s",
					job_id, list, counts);
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct allocated_node *) left)->name,
		      ((const struct allocated_node *) right)->name);
}

/* A node that is new gets as many slots as the first had. */
static void keep_slots(struct step *step, struct step *before)
{
	uint32_t usual = before->allocated->slots;

	qsort(before->allocated, before->allocated_count,
	      sizeof(*before->allocated), compare_names);
	for (uint32_t i = 0; i < step->allocated_count; i++) {
		const struct allocated_node *known = bsearch(
			&step->allocated[i], before->allocated,
			before->allocated_count, sizeof(*known), compare_names);

		step->allocated[i].slots = known ? known->slots : usual;
	}
}

/* The step's credential names the job's nodes as they are now. */
static char *current_nodes(const stepd_step_rec_t *record)
{
	slurm_cred_t *credential = record->msg->cred;
	char *list = xstrdup(slurm_cred_get_args(credential)->job_hostlist);

	slurm_cred_unlock_args(credential);
	return list;
}

void allocation_describe_change(struct step *step, conf_list_t owned,
				const stepd_step_rec_t *record, char **env)
{
	char *text = xstrdup(getenvp(env, ALLOCATION_VARIABLE)), *counts = text;
	const char *job_id = strsep(&counts, " "), *list = strsep(&counts, " ");
	struct step before = { 0 };
	char *now = NULL;

	if (counts && strtoul(job_id, NULL, 10) == step->job_id &&
	    record->msg->cred && (now = current_nodes(record))) {
		list_append(owned, now);
		if (strcmp(now, list) != 0 &&
		    add_nodes(&before, owned, list, counts, NO_HET_GROUP) &&
		    add_nodes(step, owned, now, NULL, NO_HET_GROUP)) {
			step->allocated_list = now;
			keep_slots(step, &before);
		}
	}
	free(before.allocated);
	xfree(text);
}

static bool tell(int control, const struct control *message)
{
	return wait_for_fd(control, POLLOUT, clock_now() + HEAD_WAIT) &&
	       !control_write(control, message, -1);
}

static bool tell_nodes(int control, const char *list)
{
	struct control message = { .type = CONTROL_ALLOCATED_NODE };
	host_list_t hosts = hostlist_create(list);
	bool told = hosts;

	for (char *name; told && (name = hostlist_shift(hosts)); free(name)) {
		message.text_len = (uint32_t) strnlen(name, CONTROL_TEXT_MAX);
		memcpy(message.text, name, message.text_len);
		told = tell(control, &message);
	}
	if (hosts)
		hostlist_destroy(hosts);
	return told;
}

void allocation_tell_head(uint32_t job_id, int control)
{
	resource_allocation_response_msg_t *component;
	conf_list_t components = NULL;
	bool told =
		!compat_look_up_allocation(job_id, &components) && components;

	while (components && (component = list_pop(components))) {
		told = told && tell_nodes(control, component->node_list);
		slurm_free_resource_allocation_response_msg(component);
	}
	if (components)
		list_destroy(components);
	tell(control, &(struct control){ .type = CONTROL_ALLOCATION,
					 .value = told ? 0 : -1 });
}
