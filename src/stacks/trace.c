/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/trace.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "util/builder.h"
#include "util/file.h"
#include "util/text.h"

#define FRAMES_MAX 512
#define NAME_BYTES_MAX 120

struct frames {
	Dwarf_Addr addresses[FRAMES_MAX];
	size_t count;
};

static pid_t traced;

/* Its paths may be those of a container. */
static int find_file(Dwfl_Module *module, void **arg, const char *name,
		     Dwarf_Addr base, char **file, Elf **elf)
{
	char *path = mem_printf("/proc/%d/root%s", traced, name);
	int fd = *name == '/' && !text_starts_with(name, "/dev/") ?
			 open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) :
			 -1;

	if (fd >= 0) {
		*file = path;
		return fd;
	}
	free(path);
	return dwfl_linux_proc_find_elf(module, arg, name, base, file, elf);
}

/* Symbols will do, and the usual search may go to the network. */
static int find_no_debuginfo(Dwfl_Module *module, void **arg, const char *name,
			     Dwarf_Addr base, const char *file,
			     const char *link, GElf_Word checksum, char **found)
{
	return -1;
}

static int add_frame(Dwfl_Frame *frame, void *arg)
{
	struct frames *frames = arg;
	Dwarf_Addr address;
	bool is_exact;

	if (frames->count == FRAMES_MAX ||
	    !dwfl_frame_pc(frame, &address, &is_exact))
		return DWARF_CB_ABORT;
	/* A return address may lie past its function's end. */
	frames->addresses[frames->count++] = address - !is_exact;
	return DWARF_CB_OK;
}

/* PTRACE_ATTACH would send it SIGSTOP. Sets errno on failure. */
static bool unwind(Dwfl *modules, struct frames *frames)
{
	int status;

	if (ptrace(PTRACE_SEIZE, traced, NULL, NULL) ||
	    ptrace(PTRACE_INTERRUPT, traced, NULL, NULL) ||
	    waitpid(traced, &status, __WALL) < 0)
		return false;
	if (!dwfl_linux_proc_attach(modules, traced, true))
		dwfl_getthread_frames(modules, traced, add_frame, frames);
	/* It may have stopped to take a signal, which it must still get. */
	ptrace(PTRACE_DETACH, traced, NULL,
	       (unsigned long) (WIFSTOPPED(status) && !(status >> 16) ?
					WSTOPSIG(status) :
					0));
	errno = ENOEXEC;
	return frames->count;
}

static void name_frame(Dwfl *modules, Dwarf_Addr address,
		       char name[NAME_BYTES_MAX])
{
	Dwfl_Module *module = dwfl_addrmodule(modules, address);
	const char *symbol =
		module ? dwfl_module_addrname(module, address) : NULL;
	const char *file = module ? dwfl_module_info(module, NULL, NULL, NULL,
						     NULL, NULL, NULL, NULL) :
				    NULL;

	if (!symbol) {
		(void) snprintf(name, NAME_BYTES_MAX, "(%s)",
				file ? basename(file) : "unknown");
		return;
	}
	/* The profiling interface has the same functions under a second name.
	 */
	symbol += text_starts_with(symbol, "PMPI_");
	(void) snprintf(name, NAME_BYTES_MAX, "%.*s",
			(int) strcspn(symbol, "@\n"), symbol);
}

static char *name_frames(Dwfl *modules, const struct frames *frames)
{
	char name[NAME_BYTES_MAX], last[NAME_BYTES_MAX] = "";
	struct writer out = { 0 };

	for (size_t i = frames->count; i; i--) {
		name_frame(modules, frames->addresses[i - 1], name);
		if (strcmp(name, last) != 0)
			builder_add(&out, "%s%s", out.len ? "\n" : "", name);
		memcpy(last, name, sizeof(last));
	}
	return builder_finish(&out);
}

static bool read_of_traced(const char *file, char *text, size_t size)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "/proc/%d/%s", traced, file);
	return file_read_start(path, text, size);
}

static void explain(struct writer *out, int error, const char *status)
{
	bool refused = error == EPERM || error == EACCES;
	char scope[8] = "0";

	file_read_start("/proc/sys/kernel/yama/ptrace_scope", scope,
			sizeof(scope));
	if (!refused)
		builder_add(out, "(no stack: %s)", strerror(error));
	else if (!strstr(status, "TracerPid:\t0\n"))
		builder_add(out, "(no stack: a debugger has it)");
	else if (*scope != '0')
		builder_add(
			out,
			"(no stack: kernel.yama.ptrace_scope=%c forbids ptrace)",
			*scope);
	else
		builder_add(
			out,
			"(no stack: PR_SET_DUMPABLE or a security module forbids ptrace)");
}

static char *tell_what_proc_has(int error)
{
	char status[PIPE_BUF] = "", channel[NAME_BYTES_MAX] = "0";
	struct writer out = { 0 };
	const char *state;

	read_of_traced("status", status, sizeof(status));
	read_of_traced("wchan", channel, sizeof(channel));
	explain(&out, *status ? error : ESRCH, status);
	if ((state = strstr(status, "\nState:\t")) &&
	    (state = strchr(state, '(')))
		builder_add(&out, "\n%.*s", (int) strcspn(state + 1, ")"),
			    state + 1);
	if (*channel && strcmp(channel, "0") != 0)
		builder_add(&out, " in the kernel's %s", channel);
	return builder_finish(&out);
}

char *trace_process(pid_t pid)
{
	static const Dwfl_Callbacks callbacks = { .find_elf = find_file,
						  .find_debuginfo =
							  find_no_debuginfo };
	Dwfl *modules = mem_check(dwfl_begin(&callbacks));
	struct frames frames = { .count = 0 };
	char *text;
	int error;

	traced = pid;
	error = dwfl_linux_proc_report(modules, pid);
	dwfl_report_end(modules, NULL, NULL);
	if (error || !unwind(modules, &frames))
		text = tell_what_proc_has(error > 0 ? error : errno);
	else
		text = name_frames(modules, &frames);
	dwfl_end(modules);
	return text;
}
