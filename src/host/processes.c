/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "host/processes.h"

#include <string.h>

static pmix_proc_info_t describe_process(struct process_entry entry,
					 const struct job *job, uint32_t rank)
{
	static const pmix_proc_state_t states[] = {
		[PROCESS_NOT_STARTED] = PMIX_PROC_STATE_LAUNCH_UNDERWAY,
		[PROCESS_RUNNING] = PMIX_PROC_STATE_RUNNING,
		[PROCESS_ENDED] = PMIX_PROC_STATE_TERMINATED,
		[PROCESS_DIED] = PMIX_PROC_STATE_TERM_WO_SYNC,
	};
	const char *command = job->apps[job->rank_app[rank]].command;

	return (pmix_proc_info_t){
		.proc = proc_of(job->nspace, rank),
		.hostname = mem_strdup(job->node_names[job->rank_node[rank]]),
		.executable_name =
			mem_check(strndup(command, strcspn(command, " "))),
		.pid = (pid_t) entry.pid,
		.state = states[entry.state],
	};
}

void processes_add_table(struct infos *results, const char *key,
			 const struct job *job,
			 const struct msg_processes *processes,
			 const char *host)
{
	pmix_proc_info_t *table;
	size_t count = 0;

	if (!job || !processes || processes->count != job->rank_count)
		return;
	table = mem_alloc(job->rank_count, sizeof(*table));
	for (uint32_t rank = 0; rank < job->rank_count; rank++)
		if (!host ||
		    !strcmp(job->node_names[job->rank_node[rank]], host))
			table[count++] = describe_process(
				processes->by_rank[rank], job, rank);
	infos_take_array(results, key, table, count, PMIX_PROC_INFO);
}
