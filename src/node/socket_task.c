/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "node/socket_task.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/file.h"
#include "util/process.h"
#include "util/process_state.h"

#define PATH_BYTES 64
/* Of one task; a search takes about 20 microseconds for each. */
#define PROCESSES_MAX 4096

struct search {
	/* What a link in /proc/PID/fd reads for the socket. */
	char link[PATH_BYTES];
	/* Some process would not show its descriptors. */
	bool hindered;
	pid_t queue[PROCESSES_MAX];
	size_t queued;
};

static void search_init(struct search *search, uint32_t inode)
{
	(void) snprintf(search->link, sizeof(search->link), "socket:[%u]",
			inode);
	search->hindered = false;
}

static DIR *open_listing(pid_t pid, const char *name)
{
	char path[PATH_BYTES];

	(void) snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return opendir(path);
}

/* The next entry that is a number, or 0. */
static pid_t next_number(DIR *listing)
{
	const struct dirent *entry;
	long number = 0;

	while (number <= 0 && listing && (entry = readdir(listing)))
		number = strtol(entry->d_name, NULL, 10);
	return (pid_t) MAX(number, 0);
}

static bool holds(struct search *search, pid_t pid)
{
	DIR *fds = open_listing(pid, "fd");
	size_t len = strlen(search->link);
	const struct dirent *entry;
	char link[PATH_BYTES];
	bool found = false;

	if (!fds) {
		search->hindered |= errno != ENOENT;
		return false;
	}
	while (!found && (entry = readdir(fds))) {
		ssize_t got = readlinkat(dirfd(fds), entry->d_name, link,
					 sizeof(link));

		search->hindered |= got < 0 && errno == EACCES;
		found = got == (ssize_t) len &&
			!memcmp(link, search->link, len);
	}
	closedir(fds);
	return found;
}

/* The kernel lists them by the thread that forked. */
static void queue_children(struct search *search, pid_t pid)
{
	DIR *threads = open_listing(pid, "task");
	char path[PATH_BYTES], list[8 * PROCESSES_MAX];
	pid_t thread;

	while ((thread = next_number(threads))) {
		char *next = list;
		long child;

		(void) snprintf(path, sizeof(path), "/proc/%d/task/%d/children",
				pid, thread);
		if (!file_read_start(path, list, sizeof(list)))
			continue;
		while (search->queued < PROCESSES_MAX &&
		       (child = strtol(next, &next, 10)) > 0)
			search->queue[search->queued++] = (pid_t) child;
	}
	if (threads)
		closedir(threads);
}

static pid_t search_task(struct search *search, pid_t task)
{
	search->queue[0] = task;
	search->queued = task > 0;
	for (size_t i = 0; i < search->queued; i++) {
		if (holds(search, search->queue[i]))
			return search->queue[i];
		queue_children(search, search->queue[i]);
	}
	return 0;
}

bool socket_task_has_children(pid_t task)
{
	struct search search;

	search.queued = 0;
	queue_children(&search, task);
	return search.queued;
}

pid_t socket_task_holder(pid_t task, uint32_t inode)
{
	struct search search;

	search_init(&search, inode);
	return search_task(&search, task);
}

static pid_t search_machine(struct search *search)
{
	DIR *processes = opendir("/proc");
	pid_t pid;

	while ((pid = next_number(processes)) && !holds(search, pid))
		continue;
	if (processes)
		closedir(processes);
	return pid;
}

static uint32_t number_in_environment(pid_t pid, const char *name)
{
	char *text = process_variable(pid, name);
	uint32_t number =
		text ? (uint32_t) strtoul(text, NULL, 10) : UINT32_MAX;

	free(text);
	return number;
}

/* Slurm sets these anew for each step, so a stranger has other values. */
static struct rank *rank_in_environment(const struct node *node, pid_t pid)
{
	if (number_in_environment(pid, "SLURM_JOB_ID") != node->step->job_id ||
	    number_in_environment(pid, "SLURM_STEP_ID") != node->step->step_id)
		return NULL;
	return node_rank(node, number_in_environment(pid, "SLURM_PROCID"));
}

static bool is_hidden(const struct rank *rank)
{
	DIR *threads;

	if (rank->exited || rank->state == RANK_NOT_STARTED)
		return false;
	if ((threads = open_listing(rank->pid, "task")))
		closedir(threads);
	return !threads && (!rank->pid || process_signal(rank->pid, 0));
}

struct rank *socket_task_find_rank(const struct node *node, uint32_t inode,
				   struct rank *claimed, pid_t *holder)
{
	struct search search;
	bool hindered;

	search_init(&search, inode);
	if (claimed && !claimed->exited &&
	    (*holder = search_task(&search, claimed->pid)))
		return claimed;
	/* hidepid or another PID namespace can hide even the task. */
	hindered = search.hindered || (claimed && is_hidden(claimed));
	for (struct rank *rank = node->ranks;
	     rank < node->ranks + node->rank_count; rank++)
		if (rank != claimed && !rank->exited &&
		    (*holder = search_task(&search, rank->pid)))
			return rank;
	/* Podman's containers, for one, are no task's descendants. */
	if ((*holder = search_machine(&search)))
		return rank_in_environment(node, *holder);
	/* Nobody that we can see holds it, so one that hides is believed. */
	return hindered ? claimed : NULL;
}
