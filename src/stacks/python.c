/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/python.h"

#include <fcntl.h>
#include <json.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/names.h"
#include "stacks/symbols.h"
#include "util/builder.h"
#include "util/descriptor.h"
#include "util/process_state.h"

/* It does not stop the process, and so may catch a frame half made. */
#define TRIES 3
#define OUTPUT_BYTES_MAX (16 << 20)

static bool shares_our_root(pid_t pid)
{
	char *path = mem_printf("/proc/%d/root", pid);
	struct stat theirs, ours;
	bool shares = !stat(path, &theirs) && !stat("/", &ours) &&
		      theirs.st_dev == ours.st_dev &&
		      theirs.st_ino == ours.st_ino;

	free(path);
	return shares;
}

/*
 * On the job's path, or else the site's. What a container names must not be run
 * outside it.
 */
static char *find_py_spy(pid_t pid)
{
	char *own = shares_our_root(pid) ? process_variable(pid, "PATH") : NULL;
	char *found = NULL;
	const char *site = getenv("PATH");
	char *both = mem_printf("%s:%s", own ? own : "", site ? site : ""),
	     *cursor = both;
	const char *directory;

	while (!found && (directory = strsep(&cursor, ":"))) {
		found = mem_printf("%s/py-spy", directory);
		if (*directory != '/' || access(found, X_OK)) {
			free(found);
			found = NULL;
		}
	}
	free(both);
	free(own);
	return found;
}

static _Noreturn void become_py_spy(const char *path,
				    const struct capture *process, int output)
{
	const char *argv[] = {
		path,	  "dump",  "--nonblocking",
		"--json", "--pid", mem_printf("%d", process->pid),
		NULL
	};
	const char *env[] = {
		"LD_PRELOAD=" PROCESS_MEMORY_PATH,
		mem_printf(MEMORY_FD_VARIABLE "=%d", process->memory), NULL
	};

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(output, STDOUT_FILENO) >= 0 &&
	    !fcntl(process->memory, F_SETFD, 0))
		execve(path, (char **) argv, (char **) env);
	_exit(EXIT_FAILURE);
}

/* An array of threads, or NULL. */
static struct json_object *run_py_spy(const char *path,
				      const struct capture *process)
{
	int output = memfd_create("py-spy", MFD_CLOEXEC), status = -1;
	pid_t child = output < 0 ? -1 : fork();
	struct json_object *threads = NULL;

	if (!child)
		become_py_spy(path, process, output);
	if (child > 0 && waitpid(child, &status, 0) == child && !status &&
	    lseek(output, 0, SEEK_END) <= OUTPUT_BYTES_MAX &&
	    !lseek(output, 0, SEEK_SET))
		threads = json_object_from_fd(output);
	fd_close(&output);
	if (json_object_is_type(threads, json_type_array))
		return threads;
	json_object_put(threads);
	return NULL;
}

static const char *text_of(struct json_object *object, const char *key)
{
	const char *text =
		json_object_get_string(json_object_object_get(object, key));

	return text ? text : "?";
}

/* py-spy has the innermost first. A call of MPI below Python is kept. */
static char *describe(struct json_object *frames, const char *native)
{
	const char *mpi = strstr(native, "\nMPI_");
	struct writer out = { 0 };

	for (size_t i = json_object_array_length(frames); i; i--) {
		struct json_object *frame =
			json_object_array_get_idx(frames, i - 1);
		char *name = symbols_clean(text_of(frame, "name"));
		char *file =
			symbols_clean(basename(text_of(frame, "filename")));

		builder_add(&out, "%s%s\t%s:%d", out.len ? "\n" : "", name,
			    file,
			    json_object_get_int(
				    json_object_object_get(frame, "line")));
		free(name);
		free(file);
	}
	builder_add(&out, "%s", mpi ? mpi : "");
	return builder_finish(&out);
}

static void take_thread(const struct capture *process, char **stacks,
			struct json_object *thread)
{
	struct json_object *frames = json_object_object_get(thread, "frames");
	pid_t tid = json_object_get_int(
		json_object_object_get(thread, "os_thread_id"));

	if (!json_object_is_type(frames, json_type_array) ||
	    !json_object_array_length(frames))
		return;
	/* Before 3.11, Python does not keep the kernel's number of a thread. */
	if (!tid && !strcmp(text_of(thread, "thread_name"), "MainThread"))
		tid = process->pid;
	for (uint32_t i = 0; i < process->thread_count; i++) {
		char *native = stacks[i];

		if (tid ? process->threads[i].tid == tid :
			  i && strstr(native, "_PyEval_EvalFrame")) {
			stacks[i] = describe(frames, native);
			free(native);
			return;
		}
	}
}

void python_replace_stacks(const struct capture *process, char **stacks,
			   enum python_outcome *outcome)
{
	struct json_object *threads = NULL;
	bool is_python = false;
	char *path;

	for (uint32_t i = 0; i < process->thread_count; i++)
		is_python |= strstr(stacks[i], "PyEval_Eval") != NULL;
	if (!is_python)
		return;
	path = find_py_spy(process->pid);
	*outcome = path ? PYTHON_PY_SPY_FAILED : PYTHON_LACKS_PY_SPY;
	for (int i = 0; path && i < TRIES && !threads; i++)
		threads = run_py_spy(path, process);
	free(path);
	if (!threads)
		return;
	for (size_t i = 0; i < json_object_array_length(threads); i++)
		take_thread(process, stacks,
			    json_object_array_get_idx(threads, i));
	json_object_put(threads);
	*outcome = PYTHON_READ;
}
