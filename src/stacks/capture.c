/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/capture.h"

#include <dirent.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/descriptor.h"
#include "util/file.h"
#include "util/identity.h"
#include "util/macros.h"
#include "util/mem.h"
#include "util/process_state.h"

/* The frames beyond are read later, and seldom change meanwhile. */
#define STACK_TOP_BYTES 16384
#define PTRACE_BIT (1U << CAP_SYS_PTRACE)

static bool set_capabilities(uint32_t permitted, uint32_t effective)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3,
						   0 };
	struct __user_cap_data_struct sets[2] = { { effective, permitted, 0 } };

	return !syscall(SYS_capset, &header, sets);
}

/* It fails once the privilege has been given up, which changes nothing. */
static void use_privilege(bool uses)
{
	int error = errno;

	set_capabilities(PTRACE_BIT, uses ? PTRACE_BIT : 0);
	errno = error;
}

void capture_give_up_privilege(void)
{
	if (!set_capabilities(0, 0))
		_exit(EXIT_FAILURE);
}

bool capture_become_user(const struct step *step)
{
	char scope[8] = "";

	file_read_start("/proc/sys/kernel/yama/ptrace_scope", scope,
			sizeof(scope));
	prctl(PR_SET_KEEPCAPS, *scope == '1', 0, 0, 0);
	if (!identity_assume(step->uid, step->gid, step->groups,
			     step->group_count))
		return false;
	if (*scope != '1' || !set_capabilities(PTRACE_BIT, 0))
		capture_give_up_privilege();
	return true;
}

/* The kernel applies all rules of ptrace to this link, but Yama's. */
static bool is_users_own(int directory, pid_t tid)
{
	char path[64], target;

	(void) snprintf(path, sizeof(path), "task/%d/exe", tid);
	return readlinkat(directory, path, &target, 1) >= 0;
}

static void take_registers(struct thread_state *thread,
			   const struct user_regs_struct *from)
{
#if defined(__x86_64__)
	const uint64_t registers[] = { from->rax, from->rdx, from->rcx,
				       from->rbx, from->rsi, from->rdi,
				       from->rbp, from->rsp, from->r8,
				       from->r9,  from->r10, from->r11,
				       from->r12, from->r13, from->r14,
				       from->r15, from->rip };

	thread->pc = from->rip;
	thread->sp = from->rsp;
#else
	uint64_t registers[32] = { [31] = from->sp };

	memcpy(registers, from->regs, sizeof(from->regs));
	thread->pc = from->pc;
	thread->sp = from->sp;
#endif
	memcpy(thread->registers, registers, sizeof(registers));
	thread->register_count = ARRAY_SIZE(registers);
}

/* PTRACE_ATTACH would send it SIGSTOP. Returns 0 or an errno. */
static int take_thread(struct thread_state *thread, int directory, int memory)
{
	struct user_regs_struct registers;
	struct iovec place = { &registers, sizeof(registers) };
	int status, error = 0;
	ssize_t len;
	bool failed;

	/* One that waits for a disk would not stop, and we would wait too. */
	if (process_state_letter(thread->tid) == 'D')
		return EWOULDBLOCK;
	if (!is_users_own(directory, thread->tid))
		return errno;
	use_privilege(true);
	failed = ptrace(PTRACE_SEIZE, thread->tid, NULL, NULL);
	use_privilege(false);
	if (failed || ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL) ||
	    waitpid(thread->tid, &status, __WALL) < 0)
		return errno;

	if (!is_users_own(directory, thread->tid) ||
	    ptrace(PTRACE_GETREGSET, thread->tid, (unsigned long) NT_PRSTATUS,
		   &place)) {
		error = errno;
	} else if (place.iov_len != sizeof(registers)) {
		error = ENOEXEC;
	} else {
		take_registers(thread, &registers);
		thread->stack = mem_resize(NULL, STACK_TOP_BYTES, 1);
		len = pread(memory, thread->stack, STACK_TOP_BYTES,
			    (off_t) thread->sp);
		thread->stack_len = (size_t) MAX(len, 0);
	}
	/* It may have stopped to take a signal, which it must still get. */
	ptrace(PTRACE_DETACH, thread->tid, NULL,
	       (unsigned long) (WIFSTOPPED(status) && !(status >> 16) ?
					WSTOPSIG(status) :
					0));
	return error;
}

/* The descriptor stays with this program's memory, even if it runs another. */
static int open_memory(int directory, pid_t pid)
{
	int fd, error;

	if (!is_users_own(directory, pid))
		return -errno;
	use_privilege(true);
	fd = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
	use_privilege(false);
	if (fd >= 0 && is_users_own(directory, pid))
		return fd;
	error = errno;
	fd_close(&fd);
	return -error;
}

static void list_threads(struct capture *process, const char *path)
{
	char *tasks = mem_printf("%s/task", path);
	DIR *listing = opendir(tasks);
	const struct dirent *entry;

	process->threads = mem_alloc(THREADS_MAX, sizeof(*process->threads));
	process->threads[process->thread_count++].tid = process->pid;
	while (listing && process->memory >= 0 && (entry = readdir(listing))) {
		pid_t tid = (pid_t) strtol(entry->d_name, NULL, 10);

		if (tid <= 0 || tid == process->pid)
			continue;
		if (process->thread_count < THREADS_MAX)
			process->threads[process->thread_count++].tid = tid;
		else
			process->threads_left_out++;
	}
	if (listing)
		closedir(listing);
	free(tasks);
}

void capture_take(struct capture *process, pid_t pid)
{
	char *path = mem_printf("/proc/%d", pid);
	int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	*process = (struct capture){
		.pid = pid,
		.memory = directory < 0 ? -ESRCH : open_memory(directory, pid)
	};
	list_threads(process, path);
	for (uint32_t i = 0; i < process->thread_count; i++)
		process->threads[i].error =
			process->memory < 0 ?
				-process->memory :
				take_thread(&process->threads[i], directory,
					    process->memory);
	fd_close(&directory);
	free(path);
}
