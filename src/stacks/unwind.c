/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/unwind.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "stacks/symbols.h"
#include "status/stack_text.h"
#include "util/builder.h"
#include "util/file.h"
#include "util/map.h"
#include "util/text.h"

#define FRAMES_MAX 512
#define NAME_BYTES_MAX 120
/* Above these, aarch64 keeps the signature of a return address. */
#define ADDRESS_BITS 48

struct frames {
	Dwarf_Addr addresses[FRAMES_MAX];
	size_t count;
};

struct unwinder {
	const struct capture *process;
	Dwfl *modules;
	bool is_attached;
	/* The one that is being unwound. */
	const struct thread_state *thread;
	/* By address: frames without their lines, and with them. */
	struct map names[2];
};

/* Its paths may be those of a container. */
static int find_file(Dwfl_Module *module, void **arg, const char *name,
		     Dwarf_Addr base, char **file, Elf **elf)
{
	const struct unwinder *unwinder = *arg;
	char *path =
		mem_printf("/proc/%d/root%s", unwinder->process->pid, name);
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

/* With no DEBUGINFOD_URLS in our environment, the search stays on this node. */
static int find_debuginfo(Dwfl_Module *module, void **arg, const char *name,
			  Dwarf_Addr base, const char *file, const char *link,
			  GElf_Word checksum, char **found)
{
	return symbols_is_of_system(name) ?
		       -1 :
		       dwfl_standard_find_debuginfo(module, arg, name, base,
						    file, link, checksum,
						    found);
}

static int adopt_module(Dwfl_Module *module, void **place, const char *name,
			Dwarf_Addr base, void *unwinder)
{
	*place = unwinder;
	return DWARF_CB_OK;
}

static pid_t next_thread(Dwfl *modules, void *arg, void **thread_arg)
{
	const struct unwinder *unwinder = arg;

	if (*thread_arg)
		return 0;
	*thread_arg = arg;
	return unwinder->thread->tid;
}

static bool read_word(Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word,
		      void *arg)
{
	const struct unwinder *unwinder = arg;
	const struct thread_state *thread = unwinder->thread;
	uint64_t offset = address - thread->sp;

	if (offset < thread->stack_len &&
	    thread->stack_len - offset >= sizeof(*word))
		memcpy(word, thread->stack + offset, sizeof(*word));
	else if (pread(unwinder->process->memory, word, sizeof(*word),
		       (off_t) address) != sizeof(*word))
		return false;
#ifdef __aarch64__
	*word &= ((Dwarf_Word) 1 << ADDRESS_BITS) - 1;
#endif
	return true;
}

static bool set_registers(Dwfl_Thread *handle, void *arg)
{
	const struct thread_state *thread = ((struct unwinder *) arg)->thread;

	dwfl_thread_state_register_pc(handle, thread->pc);
	return dwfl_thread_state_registers(handle, 0, thread->register_count,
					   thread->registers);
}

struct unwinder *unwinder_create(const struct capture *process)
{
	static const Dwfl_Callbacks files = { .find_elf = find_file,
					      .find_debuginfo =
						      find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { .next_thread =
							       next_thread,
						       .memory_read = read_word,
						       .set_initial_registers =
							       set_registers };
	struct unwinder *unwinder = mem_new(struct unwinder);
	bool is_known;

	unwinder->process = process;
	unwinder->modules = mem_check(dwfl_begin(&files));
	is_known = process->memory >= 0 &&
		   !dwfl_linux_proc_report(unwinder->modules, process->pid);
	dwfl_report_end(unwinder->modules, NULL, NULL);
	dwfl_getmodules(unwinder->modules, adopt_module, unwinder, 0);
	unwinder->is_attached =
		is_known && dwfl_attach_state(unwinder->modules, NULL,
					      process->pid, &threads, unwinder);
	return unwinder;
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

static const char *name_frame(struct unwinder *unwinder, Dwarf_Addr address,
			      bool with_lines)
{
	struct map *names = &unwinder->names[with_lines];
	char *name = map_get(names, &address, sizeof(address)), *line;

	if (name)
		return name;
	if (with_lines) {
		line = symbols_find_line(unwinder->modules, address);
		name = mem_printf("%s%s%s",
				  (char *) map_get(&unwinder->names[false],
						   &address, sizeof(address)),
				  line ? "\t" : "", line ? line : "");
		free(line);
	} else {
		name = symbols_find_function(unwinder->modules, address);
	}
	map_put(names, &address, sizeof(address), name);
	return name;
}

static char *name_frames(struct unwinder *unwinder, const struct frames *frames,
			 bool with_lines)
{
	struct writer out = { 0 };
	const char *last = "";

	for (size_t i = frames->count; i; i--) {
		const char *name =
			name_frame(unwinder, frames->addresses[i - 1], false);

		if (with_lines)
			name = name_frame(unwinder, frames->addresses[i - 1],
					  true);
		if (strcmp(name, last) != 0)
			builder_add(&out, "%s%s", out.len ? "\n" : "", name);
		last = name;
	}
	return builder_finish(&out);
}

static bool read_of_thread(pid_t tid, const char *file, char *text, size_t size)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "/proc/%d/%s", tid, file);
	return file_read_start(path, text, size);
}

static void explain(struct writer *out, int error, const char *status)
{
	bool refused = error == EPERM || error == EACCES;
	char scope[8] = "0";

	file_read_start("/proc/sys/kernel/yama/ptrace_scope", scope,
			sizeof(scope));
	if (error == EWOULDBLOCK)
		builder_add(out, STACK_MISSING "it cannot be interrupted)");
	else if (!refused)
		builder_add(out, STACK_MISSING "%s)", strerror(error));
	else if (!strstr(status, "TracerPid:\t0\n"))
		builder_add(out, STACK_MISSING "a debugger has it)");
	else if (*scope > '1')
		builder_add(out,
			    STACK_MISSING
			    "kernel.yama.ptrace_scope=%c forbids ptrace)",
			    *scope);
	else
		builder_add(
			out, STACK_MISSING
			"PR_SET_DUMPABLE or a security module forbids ptrace)");
}

static char *tell_what_proc_has(pid_t tid, int error)
{
	char status[PIPE_BUF] = "", channel[NAME_BYTES_MAX] = "0";
	struct writer out = { 0 };
	const char *state;

	read_of_thread(tid, "status", status, sizeof(status));
	read_of_thread(tid, "wchan", channel, sizeof(channel));
	explain(&out, *status ? error : ESRCH, status);
	if ((state = strstr(status, "\nState:\t")) &&
	    (state = strchr(state, '(')))
		builder_add(&out, "\n%.*s", (int) strcspn(state + 1, ")"),
			    state + 1);
	if (*channel && strcmp(channel, "0") != 0)
		builder_add(&out, " in the kernel's %s", channel);
	return builder_finish(&out);
}

char *unwinder_describe(struct unwinder *unwinder, uint32_t index,
			bool with_lines)
{
	const struct thread_state *thread = &unwinder->process->threads[index];
	struct frames frames = { .count = 0 };

	unwinder->thread = thread;
	if (!thread->error && unwinder->is_attached)
		dwfl_getthread_frames(unwinder->modules, thread->tid, add_frame,
				      &frames);
	if (!frames.count)
		return tell_what_proc_has(
			thread->tid, thread->error ? thread->error : ENOEXEC);
	return name_frames(unwinder, &frames, with_lines);
}
