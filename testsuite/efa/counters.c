/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A process's counters, as lines of "NAME VALUE" in the node's file
 * counters/PROGRAM.PID. It is mapped, so it is right however the process ends.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "emulator.h"

#define LINE_FORMAT "%-18s %20" PRId64 "\n"
#define LINE_BYTES ((size_t) 40)

static const char *const names[COUNTER_COUNT] = {
	[COUNT_SENT_PACKETS] = "sent_packets",
	[COUNT_SENT_BYTES] = "sent_bytes",
	[COUNT_RECEIVED_PACKETS] = "received_packets",
	[COUNT_RECEIVED_BYTES] = "received_bytes",
	[COUNT_REORDERED] = "reordered",
	[COUNT_NOT_READY] = "not_ready",
	[COUNT_DROPPED] = "dropped",
	[COUNT_FAILED_SENDS] = "failed_sends",
	[COUNT_OPEN_QUEUE_PAIRS] = "open_queue_pairs",
	[COUNT_REGISTERED_BYTES] = "registered_bytes",
	[COUNT_OPENED_DEVICES] = "opened_devices",
	[COUNT_POLLS] = "polls",
};

static int64_t values[COUNTER_COUNT];
static char *lines;

static void show(enum counter counter)
{
	char line[LINE_BYTES + 1];

	(void) snprintf(line, sizeof(line), LINE_FORMAT, names[counter],
			values[counter]);
	memcpy(lines + counter * LINE_BYTES, line, LINE_BYTES);
}

static void create_file(void)
{
	const size_t size = COUNTER_COUNT * LINE_BYTES;
	char *path = node_path("counters/%s.%d", program_invocation_short_name,
			       getpid());
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || ftruncate(fd, (off_t) size))
		emulator_die("cannot create %s: %m", path);
	lines = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (lines == MAP_FAILED)
		emulator_die("cannot map %s: %m", path);
	close(fd);
	free(path);

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
		show(counter);
}

void counter_add(enum counter counter, int64_t amount)
{
	if (!lines)
		create_file();
	values[counter] += amount;
	show(counter);
}

int64_t counter_get(enum counter counter)
{
	return values[counter];
}
