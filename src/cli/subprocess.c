/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/subprocess.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/mem.h"
#include "util/process.h"

#define PATIENCE_SECONDS 20
/* For srun to cancel its step or its request. */
#define TERMINATION_MS 2000
#define OUTPUT_BYTES_MAX (1 << 20)
#define EXIT_NOT_RUN 127

static _Noreturn void become(const char *const argv[], char *const env[],
			     int out, int err)
{
	dup2(out, STDOUT_FILENO);
	dup2(err, STDERR_FILENO);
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
				  strsignal(WTERMSIG(status)));
	said = read_back(err);
	said[strcspn(said, "\n")] = '\0';
	if (*said)
		return said;
	free(said);
	return mem_printf("%s exited with %d", program, WEXITSTATUS(status));
}

static char *await_end(pid_t child, const char *program, int err)
{
	int status = 0;

	if (!process_await(child, 1000 * PATIENCE_SECONDS)) {
		kill(child, SIGTERM);
		if (!process_await(child, TERMINATION_MS))
			kill(child, SIGKILL);
		waitpid(child, NULL, WNOHANG);
		return mem_printf("%s has not finished after %d s", program,
				  PATIENCE_SECONDS);
	}
	waitpid(child, &status, 0);
	return status ? explain(program, status, err) : NULL;
}

char *capture_output(const char *const argv[], char *const env[],
		     char **problem)
{
	int out = memfd_create("stdout", MFD_CLOEXEC);
	int err = memfd_create("stderr", MFD_CLOEXEC);
	pid_t child = out < 0 || err < 0 ? -1 : fork();
	char *output;

	if (!child)
		become(argv, env, out, err);
	*problem = child < 0 ? mem_printf("cannot run %s: %m", argv[0]) :
			       await_end(child, argv[0], err);
	output = read_back(out);
	close(out);
	close(err);
	return output;
}

bool capture(const char *const argv[], char *const env[], char **output)
{
	char *problem;

	*output = capture_output(argv, env, &problem);
	if (problem) {
		free(*output);
		*output = problem;
	}
	return !problem;
}
