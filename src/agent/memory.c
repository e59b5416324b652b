/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Most of what ranks can make the agent allocate is allocated by OpenPMIx,
 * which crashes or drops data when that fails. So this file stands in for the C
 * library's allocator, and has every failure end the agent with its reason.
 */
#include "agent/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/control.h"
#include "util/log.h"
#include "util/mem.h"

/* Freed memory up to this is kept, or each fence would fault it in anew. */
#define SPARE_BYTES (4 << 20)
/* What the job is not charged for, as it is not for slurmstepd either. */
#define UNCHARGED_BYTES (32 << 20)
#define BYTES_BETWEEN_LOOKS (4 << 20)

void memory_tune(void)
{
	/* One thread does the work, so more arenas would only cost memory. */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_TRIM_THRESHOLD, SPARE_BYTES);
	mallopt(M_MMAP_THRESHOLD, SPARE_BYTES);
	mallopt(M_TOP_PAD, SPARE_BYTES / 4);
}

/* A sanitizer has its own allocator, and its shadow memory takes terabytes. */
#ifdef WITH_SANITIZERS

bool memory_cap(uint32_t mebibytes)
{
	return true;
}

void memory_charge_job_when_large(int control)
{
}

#else

/* The first is -1 unless we watch our size. */
static int control_fd = -1, statm_fd = -1;
static atomic_size_t bytes_since_look;

void memory_charge_job_when_large(int control)
{
	control_fd = control;
	statm_fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
}

/* That includes the store that we share with the ranks. */
static size_t resident_bytes(void)
{
	char text[128] = "";
	const char *second = pread(statm_fd, text, sizeof(text) - 1, 0) > 0 ?
				     strchr(text, ' ') :
				     NULL;

	return second ? strtoul(second, NULL, 10) * (size_t) getpagesize() :
			UNCHARGED_BYTES;
}

static void note_allocation(size_t size)
{
	if (control_fd < 0 || atomic_fetch_add(&bytes_since_look, size) + size <
				      BYTES_BETWEEN_LOOKS)
		return;
	bytes_since_look = 0;
	if (resident_bytes() + size >= UNCHARGED_BYTES &&
	    !control_say(control_fd, CONTROL_CHARGE_JOB, 0, 0))
		control_fd = -1;
}

void *libc_malloc(size_t size) __asm__("__libc_malloc");
void *libc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *libc_realloc(void *old, size_t size) __asm__("__libc_realloc");

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

void *malloc(size_t size)
{
	note_allocation(size);
	return mem_check(libc_malloc(size));
}

void *calloc(size_t count, size_t size)
{
	note_allocation(count * size);
	return mem_check(libc_calloc(count, size));
}

void *realloc(void *old, size_t size)
{
	void *resized;

	note_allocation(size);
	resized = libc_realloc(old, size);
	return size ? mem_check(resized) : resized;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

bool memory_cap(uint32_t mebibytes)
{
	static char explanation[256];
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	getrlimit(RLIMIT_DATA, &limit);
	limit.rlim_max = MIN((rlim_t) mebibytes << 20, limit.rlim_max);
	limit.rlim_cur = limit.rlim_max;
	(void) snprintf(
		explanation, sizeof(explanation),
		"the agent has used up its %ju MiB of memory: have the ranks put less data, or raise PMIxFabMemoryLimit and the job's --mem",
		(uintmax_t) (limit.rlim_max >> 20));
	mem_explain_exhaustion(explanation);

	if (!setrlimit(RLIMIT_DATA, &limit))
		return true;
	log_error("the agent cannot cap its memory: %s", strerror(errno));
	return false;
}

#endif
