/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/subprocess.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/mem.h"

#define PATIENCE_SECONDS 20
#define OUTPUT_BYTES_MAX (1 << 20)
#define EXIT_NOT_RUN 127

static _Noreturn void become(const char *const argv[], char *const env[],
			     int out, int err)
{
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
	/* The alarm survives exec, and ends a program that hangs. */
	alarm(PATIENCE_SECONDS);
	execvpe(argv[0], (char *const *) argv, env);
	dprintf(STDERR_FILENO, "cannot run %s: %m", argv[0]);
	_exit(EXIT_NOT_RUN);
}

static char *read_back(int fd)
{
	char *text = mem_alloc(OUTPUT_BYTES_MAX + 1, 1);

	if (pread(fd, text, OUTPUT_BYTES_MAX, 0) < 0)
		text[0] = '\0';
	return text;
}

static char *explain(const char *program, int status, int err)
{
	char *said;

	if (WIFSIGNALED(status))
		return mem_printf("%s: %s", program,
				  WTERMSIG(status) == SIGALRM ?
					  "no answer" :
					  strsignal(WTERMSIG(status)));
	said = read_back(err);
	said[strcspn(said, "\n")] = '\0';
	if (*said)
		return said;
	free(said);
	return mem_printf("%s exited with %d", program, WEXITSTATUS(status));
}

bool capture(const char *const argv[], char *const env[], char **output)
{
	int out = memfd_create("stdout", MFD_CLOEXEC);
	int err = memfd_create("stderr", MFD_CLOEXEC);
	pid_t child = out < 0 || err < 0 ? -1 : fork();
	int status = -1;

	if (!child)
		become(argv, env, out, err);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		*output = mem_printf("cannot run %s: %m", argv[0]);
	else if (status)
		*output = explain(argv[0], status, err);
	else
		*output = read_back(out);
	close(out);
	close(err);
	return !status;
}
