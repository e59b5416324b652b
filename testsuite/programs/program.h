/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What all test programs share. A rank that finds a wrong value says so and
 * exits 1. One that finds none prints "rank N ok", which the tests count.
 */
#ifndef PMIX_FAB_PROGRAM_H
#define PMIX_FAB_PROGRAM_H

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition, ...)            \
	do {                               \
		if (!(condition))          \
			fail(__VA_ARGS__); \
	} while (0)

__attribute__((format(printf, 1, 2))) static inline _Noreturn void
fail(const char *format, ...)
{
	const char *rank = getenv("PMIX_RANK");
	char text[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	fprintf(stderr, "%s: rank %s FAILED: %s\n",
		program_invocation_short_name, rank ? rank : "?", text);
	_exit(EXIT_FAILURE);
}

static inline int pass(uint32_t rank)
{
	printf("rank %u ok\n", rank);
	return EXIT_SUCCESS;
}

static inline void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count ? count : 1, size);

	REQUIRE(memory, "out of memory");
	return memory;
}

static inline uint32_t number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	REQUIRE(*text && !*end && value <= UINT32_MAX, "bad number '%s'", text);
	return (uint32_t) value;
}

static inline const char *env_text(const char *name)
{
	const char *text = getenv(name);

	REQUIRE(text, "%s is not set", name);
	return text;
}

static inline uint32_t env_number(const char *name)
{
	return number(env_text(name));
}

/* The test cluster's nodes share one kernel, and so this clock. */
static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t) now.tv_sec * 1000000000 + (uint64_t) now.tv_nsec;
}

static inline void sleep_ms(unsigned int ms)
{
	usleep(ms * 1000);
}

/*
 * A counter in a file of the working directory, which all nodes share. It
 * orders events between ranks without the plugin under test.
 */
static inline void counter_raise(const char *name)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	REQUIRE(fd >= 0 && write(fd, "", 1) == 1, "%s: %s", name,
		strerror(errno));
	close(fd);
}

static inline void counter_await(const char *name, uint32_t count)
{
	struct stat file;

	for (int tries = 0; stat(name, &file) || file.st_size < count;
	     tries++) {
		REQUIRE(tries < 6000, "'%s' never reached %u", name, count);
		sleep_ms(10);
	}
}

#endif
