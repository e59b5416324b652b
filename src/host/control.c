/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Job control: signals for ranks of the caller's family. */
#include <stdlib.h>
#include <string.h>

#include "host/infos.h"
#include "host/server.h"

struct reply {
	pmix_info_cbfunc_t done;
	void *arg;
	size_t pending;
	pmix_status_t status;
};

static const struct {
	const char *key;
	int signal;
	bool dismisses;
} actions[] = {
	{ PMIX_JOB_CTRL_KILL, SIGKILL, true },
	{ PMIX_JOB_CTRL_TERMINATE, SIGTERM, true },
	{ PMIX_JOB_CTRL_PAUSE, SIGSTOP, false },
	{ PMIX_JOB_CTRL_RESUME, SIGCONT, false },
};

static pmix_status_t read_action(struct msg_signal *asked,
				 const pmix_info_t *info, size_t count)
{
	int64_t signal = info_number(info, count, PMIX_JOB_CTRL_SIGNAL, -1);

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (info_flag(info, count, actions[i].key)) {
			signal = actions[i].signal;
			asked->dismisses = actions[i].dismisses;
			break;
		}
	}
	asked->signal = (uint32_t) signal;
	if (signal >= 0 && signal < NSIG)
		return PMIX_SUCCESS;
	return info_find(info, count, PMIX_JOB_CTRL_SIGNAL) ?
		       PMIX_ERR_BAD_PARAM :
		       PMIX_ERR_NOT_SUPPORTED;
}

/* The wildcard comes last in its namespace. */
static int compare_procs(const void *left, const void *right)
{
	const pmix_proc_t *a = left, *b = right;
	int order = strcmp(a->nspace, b->nspace);

	return order ? order : (a->rank > b->rank) - (a->rank < b->rank);
}

static void on_reply(void *arg, const struct envelope *answer)
{
	struct reply *reply = arg;

	if (answer->status)
		reply->status = status_to_pmix(answer->status);
	if (--reply->pending)
		return;
	reply->done(reply->status, NULL, 0, reply->arg, NULL, NULL);
	free(reply);
}

/* One call to each job's head. */
static void call_heads(struct server *server, struct msg_signal *asked,
		       pmix_proc_t *procs, size_t count, struct reply *reply)
{
	qsort(procs, count, sizeof(*procs), compare_procs);
	asked->ranks = mem_alloc(count, sizeof(*asked->ranks));
	for (size_t i = 0; i < count; i++) {
		if (!asked->count ||
		    asked->ranks[asked->count - 1] != procs[i].rank)
			asked->ranks[asked->count++] = procs[i].rank;
		if (i + 1 < count &&
		    !strcmp(procs[i].nspace, procs[i + 1].nspace))
			continue;
		if (procs[i].rank == PMIX_RANK_WILDCARD)
			asked->count = 0;
		reply->pending++;
		rpc_call(server->node->rpc,
			 &(struct rpc_request){ procs[i].nspace, NODE_HEAD,
						REQUEST(CALL_SIGNAL, asked),
						.reply = on_reply,
						.arg = reply });
		asked->count = 0;
	}
	free(asked->ranks);
}

/* With this upcall, OpenPMIx itself removes the files that ranks register. */
static pmix_status_t on_job_control(const pmix_proc_t *proc,
				    const pmix_proc_t targets[],
				    size_t target_count,
				    const pmix_info_t info[], size_t count,
				    pmix_info_cbfunc_t done, void *done_arg)
{
	struct server *server = server_of_upcalls();
	const struct job *job = server->node->job;
	pmix_proc_t all = proc_of(job->nspace, PMIX_RANK_WILDCARD), *procs;
	struct msg_signal asked = { .family = job->family };
	pmix_status_t status = read_action(&asked, info, count);
	struct reply reply = { .done = done, .arg = done_arg };

	if (status != PMIX_SUCCESS)
		return status;
	if (!server_rank(server, proc))
		return PMIX_ERR_NO_PERMISSIONS;
	if (server_is_flooded(server))
		return PMIX_ERR_OUT_OF_RESOURCE;
	procs = target_count ?
			mem_copy(targets, target_count * sizeof(*targets)) :
			mem_copy(&all, sizeof(all));
	call_heads(server, &asked, procs, MAX(target_count, 1),
		   mem_copy(&reply, sizeof(reply)));
	free(procs);
	return PMIX_SUCCESS;
}

void control_install(pmix_server_module_t *module)
{
	module->job_control = on_job_control;
}
