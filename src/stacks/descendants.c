/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/descendants.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/map.h"

#define DEPTH_MAX 64

struct process {
	pid_t pid, parent, last_child;
	uint32_t child_count;
	/* One more than the local rank whose task it is; and which it stands
	 * for. */
	uint32_t task_of, principal_of;
};

struct table {
	struct process *all;
	size_t count;
	struct map by_pid;
};

static bool read_file(pid_t pid, const char *name, char *text, size_t size)
{
	char path[64];

	(void) snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return file_read_start(path, text, size);
}

static struct process *find(const struct table *table, pid_t pid)
{
	return map_get(&table->by_pid, &pid, sizeof(pid));
}

static void read_table(struct table *table)
{
	DIR *listing = opendir("/proc");
	const struct dirent *entry;
	char stat[256];

	while (listing && (entry = readdir(listing))) {
		pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
		const char *end =
			pid > 0 && read_file(pid, "stat", stat, sizeof(stat)) ?
				strrchr(stat, ')') :
				NULL;

		if (!end || strlen(end) < strlen(") S 1") || end[2] == 'Z')
			continue;
		if (powerof2(table->count))
			table->all =
				mem_resize(table->all, 2 * table->count + 1,
					   sizeof(*table->all));
		table->all[table->count++] = (struct process){
			.pid = pid, .parent = (pid_t) strtol(end + 3, NULL, 10)
		};
	}
	if (listing)
		closedir(listing);
	for (size_t i = 0; i < table->count; i++)
		map_put(&table->by_pid, &table->all[i].pid, sizeof(pid_t),
			&table->all[i]);
	for (size_t i = 0; i < table->count; i++) {
		struct process *parent = find(table, table->all[i].parent);

		if (parent) {
			parent->child_count++;
			parent->last_child = table->all[i].pid;
		}
	}
}

static bool waits_for_only_child(const struct process *process)
{
	char channel[32] = "";

	return process->child_count == 1 &&
	       read_file(process->pid, "wchan", channel, sizeof(channel)) &&
	       (!strcmp(channel, "do_wait") || strstr(channel, "sigsuspend"));
}

static void mark_rank(const struct table *table, struct stack_target target,
		      uint32_t rank)
{
	struct process *task = find(table, (pid_t) target.task);
	struct process *principal = find(table, (pid_t) target.program);

	if (task)
		task->task_of = rank + 1;
	if (!principal && (principal = task))
		for (int depth = 0;
		     depth < DEPTH_MAX && waits_for_only_child(principal);
		     depth++)
			principal = find(table, principal->last_child);
	if (principal)
		principal->principal_of = rank + 1;
}

/* False if it belongs to no task. */
static bool place(const struct table *table, const struct process *process,
		  pid_t stepd, struct descendant *found)
{
	uint32_t rank = process->principal_of;

	*found = (struct descendant){ .pid = process->pid,
				      .parent = process->parent,
				      .is_principal = rank };
	for (int depth = 0; process && depth < DEPTH_MAX; depth++) {
		rank = rank ? rank : process->task_of;
		found->is_of_step |= process->parent == stepd;
		process = find(table, process->parent);
	}
	found->rank = rank - 1;
	return rank;
}

uint32_t descendants_find(struct descendant found[DESCENDANTS_MAX],
			  const struct stack_targets *targets, pid_t stepd)
{
	struct table table = { 0 };
	struct descendant one;
	uint32_t count = 0;

	read_table(&table);
	for (uint32_t rank = 0; rank < targets->count; rank++)
		mark_rank(&table, targets->by_rank[rank], rank);
	for (int principal = 1; principal >= 0; principal--)
		for (size_t i = 0; i < table.count; i++)
			if (place(&table, &table.all[i], stepd, &one) &&
			    one.is_principal == principal &&
			    count++ < DESCENDANTS_MAX)
				found[count - 1] = one;
	map_clear(&table.by_pid, NULL);
	free(table.all);
	return count;
}

void descendants_kill_children(void)
{
	struct table table = { 0 };
	pid_t self = getpid();

	read_table(&table);
	for (size_t i = 0; i < table.count; i++)
		if (table.all[i].parent == self)
			kill(table.all[i].pid, SIGKILL);
	map_clear(&table.by_pid, NULL);
	free(table.all);
}
