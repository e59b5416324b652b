/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plugins/mpi/pmix/describe.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/allocation.h"
#include "plugins/mpi/pmix/conf.h"
#include "plugins/mpi/pmix/options.h"
#include "util/text.h"

/* Slurm's lists of tasks by node, in which a node may stand twice. */
struct placement {
	const char *node_list;
	uint32_t entry_count, rank_count;
	const uint16_t *task_counts;
	uint32_t *const *ranks;
};

static bool fail(struct description *description, const char *why)
{
	(void) snprintf(description->error, sizeof(description->error), "%s",
			why);
	return false;
}

/* Takes over text from xmalloc(). */
static const char *own(struct description *description, char *text)
{
	if (text)
		list_append(description->owned, text);
	return text;
}

static const char *next_host(struct description *description, host_list_t hosts)
{
	char *name = hostlist_shift(hosts);
	const char *copy = own(description, xstrdup(name));

	free(name);
	return copy;
}

/* Slurm's order, unless a node stands twice. */
static host_list_t distinct_hosts(const char *node_list, bool *repeated)
{
	host_list_t hosts = hostlist_create(node_list);
	int count = hostlist_count(hosts);

	hostlist_uniq(hosts);
	*repeated = hostlist_count(hosts) != count;
	if (*repeated)
		return hosts;
	hostlist_destroy(hosts);
	return hostlist_create(node_list);
}

static bool place_entry(struct step *step, const struct placement *placement,
			uint32_t entry, int node)
{
	if (node < 0 || (uint32_t) node >= step->node_count)
		return false;
	for (uint32_t i = 0; i < placement->task_counts[entry]; i++) {
		uint32_t rank = placement->ranks[entry][i];

		if (rank >= step->rank_count)
			return false;
		step->rank_node[rank] = (uint32_t) node;
	}
	return true;
}

static bool describe_layout(struct description *description,
			    const struct placement *placement)
{
	struct step *step = &description->step;
	host_list_t entries, hosts;
	bool repeated, sound;

	if (placement->entry_count > STEP_NODES_MAX ||
	    placement->rank_count > STEP_RANKS_MAX)
		return fail(
			description,
			"the step is too large: the limits are 1,048,576 nodes and 16,777,216 ranks");

	entries = hostlist_create(placement->node_list);
	hosts = distinct_hosts(placement->node_list, &repeated);
	step->node_count = (uint32_t) hostlist_count(hosts);
	step->rank_count = placement->rank_count;
	step->node_names = calloc(step->node_count, sizeof(*step->node_names));
	step->rank_node = calloc(step->rank_count, sizeof(*step->rank_node));
	sound = step->node_names && step->rank_node;

	for (uint32_t entry = 0; sound && entry < placement->entry_count;
	     entry++) {
		const char *name =
			repeated ? next_host(description, entries) : NULL;

		sound = place_entry(step, placement, entry,
				    name ? hostlist_find(hosts, name) :
					   (int) entry);
	}
	for (uint32_t node = 0; sound && node < step->node_count; node++)
		step->node_names[node] = next_host(description, hosts);

	hostlist_destroy(entries);
	hostlist_destroy(hosts);
	return sound || fail(description,
			     "Slurm's list of the step's tasks cannot be read");
}

uint32_t describe_job_id(uint32_t het_job_id, uint32_t job_id)
{
	return het_job_id && het_job_id != NO_VAL ? het_job_id : job_id;
}

static bool is_heterogeneous(const stepd_step_rec_t *record)
{
	return record->het_job_offset < NO_VAL && record->het_job_tids;
}

uint32_t describe_rank_offset(const stepd_step_rec_t *record)
{
	return is_heterogeneous(record) ? record->het_job_task_offset : 0;
}

static void describe_start(struct description *description, uint32_t job_id,
			   uint32_t step_id)
{
	const uint16_t *ports = slurm_conf.srun_port_range;

	*description = (struct description){
		.step = {
			.job_id = job_id,
			.step_id = step_id,
			.first_port = ports ? ports[0] : 0,
			.last_port = ports ? ports[1] : 0,
			.kill_wait = slurm_conf.kill_wait,
		},
		.owned = list_create(xfree_ptr),
	};
}

static uint32_t *copy_numbers(const uint32_t *numbers, size_t count)
{
	uint32_t *copy = calloc(count + 1, sizeof(*copy));

	if (copy && count)
		memcpy(copy, numbers, count * sizeof(*copy));
	return copy;
}

static bool describe_ranks(struct description *description,
			   const stepd_step_rec_t *record)
{
	const launch_tasks_request_msg_t *launch = record->msg;
	struct placement placement = {
		launch->complete_nodelist,
		record->nnodes,
		record->ntasks,
		launch->tasks_to_launch,
		launch->global_task_ids,
	};
	uint32_t own_rank =
		record->task[0]->gtid + describe_rank_offset(record);
	struct step *step = &description->step;

	if (is_heterogeneous(record))
		placement = (struct placement){
			record->het_job_node_list, record->het_job_nnodes,
			record->het_job_ntasks,	   record->het_job_task_cnts,
			record->het_job_tids,
		};
	if (!describe_layout(description, &placement))
		return false;
	if (own_rank >= step->rank_count)
		return fail(description,
			    "Slurm's list of tasks lacks this node's");

	/* srun may have sorted the nodes, so only a rank finds ours. */
	step->own_rank = own_rank;
	step->node = step->rank_node[own_rank];
	for (uint32_t entry = 0; entry < placement.entry_count; entry++)
		if (placement.task_counts[entry] &&
		    step->rank_node[placement.ranks[entry][0]] == step->node)
			step->stepd_count++;

	if (is_heterogeneous(record) && record->het_job_tid_offsets &&
	    !(step->rank_component = copy_numbers(record->het_job_tid_offsets,
						  step->rank_count)))
		return fail(description, strerror(ENOMEM));
	return true;
}

static const char *expand_path(struct description *description,
			       const char *path, const char *node_name)
{
	char *host =
		strstr(path, "%h") ? slurm_conf_get_hostname(node_name) : NULL;
	struct writer out = { 0 };
	char *expanded;

	text_expand_path(&out, path, node_name, host ? host : node_name);
	expanded = xstrndup((char *) out.data, out.len);
	free(out.data);
	xfree(host);
	return own(description, expanded);
}

/* Container runtimes mount these directories by stock mpi/pmix's names. */
static void describe_directories(struct description *description,
				 const char *node_name, const char *cwd)
{
	struct step *step = &description->step;
	const char *base = step->settings.text[SETTING_TMPDIR];
	const char *spool =
		expand_path(description, slurm_conf.slurmd_spooldir, node_name);

	if (!base)
		base = slurm_conf.tmp_fs ? slurm_conf.tmp_fs : "/tmp";
	else if (*base != '/')
		base = own(description, xstrdup_printf("%s/%s", cwd, base));
	step->tmp_base = expand_path(description, base, node_name);
	step->server_dir =
		own(description, xstrdup_printf("%s/pmix.%u.%u", spool,
						step->job_id, step->step_id));
	step->status_socket =
		own(description,
		    xstrdup_printf(STATUS_SOCKET_START "%s.%u.%u", node_name,
				   step->job_id, step->step_id));
	step->client_dir =
		own(description,
		    xstrdup_printf("%s/spmix_appdir_%u_%u.%u", step->tmp_base,
				   step->uid, step->job_id, step->step_id));
}

static bool describe_program(struct description *description,
			     const stepd_step_rec_t *record)
{
	struct step *step = &description->step;

	step->cwd = record->cwd;
	if ((record->flags & LAUNCH_MULTI_PROG) && record->argc > 1) {
		step->multi_prog = record->argv[1];
		return true;
	}
	if (!(step->argv = calloc(record->argc + 1, sizeof(*step->argv))))
		return fail(description, strerror(ENOMEM));
	for (; step->argc < record->argc; step->argc++)
		step->argv[step->argc] =
			own(description, xstrdup(record->argv[step->argc]));
	return true;
}

static bool describe_user(struct description *description,
			  const stepd_step_rec_t *record)
{
	struct step *step = &description->step;

	step->uid = record->uid;
	step->gid = record->gid;
	step->group_count = (uint32_t) record->ngids;
	step->groups = copy_numbers(record->gids, step->group_count);
	return step->groups || fail(description, strerror(ENOMEM));
}

static bool names_shell(const char *word)
{
	static const char *const shells[] = { "sh",   "bash",  "dash", "zsh",
					      "ksh",  "csh",   "tcsh", "fish",
					      "tmux", "screen" };

	for (size_t i = 0; i < ARRAY_SIZE(shells); i++)
		if (!strcmp(basename(word), shells[i]))
			return true;
	return false;
}

static bool has_word(const stepd_step_rec_t *record, const char *word)
{
	for (uint32_t i = 0; i < record->argc; i++)
		if (!strcmp(record->argv[i], word))
			return true;
	return false;
}

bool describe_is_shell(const stepd_step_rec_t *record)
{
	uint32_t count = record->argc;

	if (!(record->flags & LAUNCH_PTY) || record->ntasks < 2 ||
	    is_heterogeneous(record))
		return false;
	/* Such as `apptainer shell IMAGE`, but not `guix shell -- PROGRAM`. */
	if (count > 1 && !strcmp(record->argv[1], "shell") &&
	    !has_word(record, "--"))
		return true;
	while (count > 1 && record->argv[count - 1][0] == '-')
		count--;
	return count && names_shell(record->argv[count - 1]) &&
	       (count < 2 || strcmp(record->argv[count - 2], "-c") != 0);
}

/* The head knows of a larger job, so this one does without. */
static void describe_first_task_alone(struct step *step)
{
	step->node_names[0] = step->node_names[step->node];
	step->node_count = step->rank_count = 1;
	step->node = step->own_rank = step->rank_node[0] = 0;
	step->head_text = NULL;
}

bool describe_for_agent(struct description *description,
			const stepd_step_rec_t *record, char **env)
{
	struct step *step = &description->step;

	describe_start(
		description,
		describe_job_id(record->het_job_id, record->step_id.job_id),
		record->step_id.step_id);
	step->srun_address = record->msg->orig_addr;
	if (record->msg->num_resp_port)
		step->srun_port = record->msg->resp_port[0];
	step->own_job_id = record->step_id.job_id;
	step->head_text =
		own(description, xstrdup(getenvp(env, HEAD_VARIABLE)));
	step->spawn_text =
		own(description, xstrdup(getenvp(env, SPAWN_VARIABLE)));
	if (!describe_ranks(description, record) ||
	    !conf_resolve(&step->settings, env, description->error))
		return false;

	if (describe_is_shell(record))
		describe_first_task_alone(step);
	if (!describe_user(description, record))
		return false;

	if (step->node_count > 1 &&
	    slurm_conf_get_addr(record->node_name, &step->node_address, 0))
		step->node_address.ss_family = AF_UNSPEC;
	/* A node whose RealMemory is not set has 1 MiB. */
	if (record->job_mem > 1)
		step->job_memory = (uint32_t) MIN(record->job_mem, UINT32_MAX);
	allocation_describe_change(step, description->owned, record, env);
	describe_directories(description, record->node_name, record->cwd);
	return describe_program(description, record);
}

bool describe_for_head(struct description *description,
		       const mpi_step_info_t *info, char **first_env)
{
	const slurm_step_layout_t *layout = info->step_layout;
	struct placement placement = { layout->node_list, layout->node_cnt,
				       layout->task_cnt, layout->tasks,
				       layout->tids };
	struct step *step = &description->step;
	char *program = realpath("/proc/self/exe", NULL);

	describe_start(description,
		       describe_job_id(info->het_job_id, info->step_id.job_id),
		       info->step_id.step_id);
	/* Other programs can launch steps too, through Slurm's library. */
	step->srun_path = program && !strcmp(basename(program), "srun") ?
				  own(description, xstrdup(program)) :
				  "srun";
	if (program && !strcmp(basename(program), "srun"))
		options_describe(step, description->owned);
	free(program);
	step->has_components = info->het_job_id && info->het_job_id != NO_VAL;
	step->binds_cpus = slurm_conf.task_plugin &&
			   strcmp(slurm_conf.task_plugin, "task/none") != 0;
	allocation_describe(step, description->owned, first_env);
	return describe_layout(description, &placement) &&
	       conf_resolve(&step->settings, environ, description->error);
}

void description_free(struct description *description)
{
	conf_release(&description->step.settings);
	record_free(TYPE_OF(step), &description->step);
	if (description->owned)
		list_destroy(description->owned);
	*description = (struct description){ 0 };
}
