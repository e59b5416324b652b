/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * serving_cpu COMMAND...: run it, and print the CPU time of this machine's new
 * processes that serve a step: srun, slurmstepd and ours, but not the tasks.
 * They are looked at every millisecond, so the last of each may be missed.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sys/wait.h>

#include "program.h"

#define PROCESSES_MAX 65536
#define NAME_BYTES 32
#define LOOKS_AT_OTHER_NAME_MAX 30
/* They outlive srun by a moment. */
#define LINGER_NS 2000000000

static struct process {
	pid_t pid;
	bool is_over;
	/* A task is a copy of slurmstepd until its exec; srun has wrappers. */
	unsigned looks_at_other_name;
	uint64_t spent_ns;
} processes[PROCESSES_MAX];
static size_t process_count;

static bool serves(pid_t pid)
{
	static const char *const names[] = { "srun",	    "slurmd",
					     "slurmstepd",  "pmix-fab",
					     "serving_cpu", "env" };
	char path[64], name[NAME_BYTES] = "";
	ssize_t len;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	fd = open(path, O_RDONLY);
	len = read(fd, name, sizeof(name) - 1);
	close(fd);
	for (size_t i = 0; len > 0 && i < sizeof(names) / sizeof(*names); i++)
		if (!strncmp(name, names[i], strlen(names[i])))
			return true;
	return false;
}

static void find_new(bool is_over)
{
	DIR *all = opendir("/proc");
	const struct dirent *entry;

	REQUIRE(all, "cannot read /proc");
	while ((entry = readdir(all))) {
		pid_t pid = (pid_t) strtol(entry->d_name, NULL, 10);
		size_t i = process_count;

		while (i && processes[i - 1].pid != pid)
			i--;
		if (pid && !i && process_count < PROCESSES_MAX)
			processes[process_count++] =
				(struct process){ pid, is_over, 0, 0 };
	}
	closedir(all);
}

/* Returns whether any is left. */
static bool sample(void)
{
	bool any = false;

	find_new(false);
	for (struct process *one = processes; one < processes + process_count;
	     one++) {
		struct timespec spent;
		clockid_t clock;

		if (one->is_over)
			continue;
		one->is_over =
			clock_getcpuclockid(one->pid, &clock) ||
			clock_gettime(clock, &spent) ||
			one->looks_at_other_name > LOOKS_AT_OTHER_NAME_MAX;
		if (!one->is_over && !serves(one->pid))
			one->looks_at_other_name++;
		else if (!one->is_over)
			one->spent_ns = (uint64_t) spent.tv_sec * 1000000000 +
					(uint64_t) spent.tv_nsec;
		any |= !one->is_over;
	}
	return any;
}

int main(int argc, char **argv)
{
	uint64_t total_ns = 0, end;
	int status;
	pid_t child;

	REQUIRE(argc > 1, "usage: serving_cpu COMMAND...");
	find_new(true);
	if (!(child = fork())) {
		execvp(argv[1], argv + 1);
		_exit(127);
	}
	REQUIRE(child > 0, "cannot fork");
	while (sample(), !waitpid(child, &status, WNOHANG))
		sleep_ms(1);
	for (end = now_ns() + LINGER_NS; sample() && now_ns() < end;)
		sleep_ms(1);
	for (size_t i = 0; i < process_count; i++)
		total_ns += processes[i].spent_ns;
	printf("milliseconds %.1f\n", (double) total_ns / 1e6);
	return status != 0;
}
