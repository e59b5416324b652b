/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The node's file "faults": one line of NAME=VALUE words. It is read again
 * whenever it matters and our copy has aged, so an idle device costs nothing.
 */
#include <arpa/inet.h>
#include <signal.h>
#include <unistd.h>

#include "emulator.h"

#define FRESH_FOR MILLISECONDS(5)
/* The real device's is not published. */
#define DEFAULT_TIMEOUT SECONDS(5)
/* A call that hangs does so for longer than any test waits. */
#define HANG_SECONDS 120

static const struct faults no_faults = { .timeout = DEFAULT_TIMEOUT };
static struct faults faults;
static char parsed_line[2048];
static usec_t read_at;

static unsigned int number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (end == text || *end || value > UINT32_MAX)
		emulator_die("faults: '%s' is not a number", text);
	return (unsigned int) value;
}

static void parse_drop(const char *peer)
{
	if (!strcmp(peer, "all"))
		faults.drop_all = true;
	else if (faults.dropped_count == ARRAY_SIZE(faults.dropped) ||
		 !inet_aton(peer, &faults.dropped[faults.dropped_count++]))
		emulator_die("faults: cannot drop '%s'", peer);
}

static void parse_manner(const char *word)
{
	static const char *const manners[] = { "error", "abort", "segv", "spin",
					       "sleep" };

	for (faults.fail_by = 0; faults.fail_by < ARRAY_SIZE(manners);
	     faults.fail_by++)
		if (!strcmp(word, manners[faults.fail_by]))
			return;
	emulator_die("faults: cannot fail by '%s'", word);
}

static void parse_word(char *value)
{
	const char *name = strsep(&value, "=");

	if (!value)
		emulator_die("faults: '%s' has no value", name);
	else if (!strcmp(name, "delay_us"))
		faults.delay = number(value);
	else if (!strcmp(name, "reorder_us"))
		faults.reorder = number(value);
	else if (!strcmp(name, "timeout_ms"))
		faults.timeout = MILLISECONDS(number(value));
	else if (!strcmp(name, "no_receives"))
		faults.no_receives = number(value);
	else if (!strcmp(name, "drop"))
		parse_drop(value);
	else if (!strcmp(name, "fail"))
		(void) snprintf(faults.fail, sizeof(faults.fail), "%s", value);
	else if (!strcmp(name, "fail_by"))
		parse_manner(value);
	else if (!strcmp(name, "device"))
		(void) snprintf(faults.device, sizeof(faults.device), "%s",
				value);
	else if (!strcmp(name, "fail_after"))
		faults.fail_after = number(value);
	else if (!strcmp(name, "after_bytes"))
		faults.after_bytes = number(value);
	else
		emulator_die("faults: '%s' is unknown", name);
}

static void refresh(void)
{
	char line[sizeof(parsed_line)], *rest = line, *word;
	usec_t now = emulator_now();
	bool first = !read_at;

	if (!first && now - read_at < FRESH_FOR)
		return;
	read_at = now;
	node_read(line, sizeof(line), "faults");
	if (!first && !strcmp(line, parsed_line))
		return;

	memcpy(parsed_line, line, strlen(line) + 1);
	faults = no_faults;
	while ((word = strsep(&rest, " ")))
		if (*word)
			parse_word(word);
}

static const struct faults *faults_now(void)
{
	refresh();
	if (counter_get(COUNT_RECEIVED_BYTES) < faults.after_bytes)
		return &no_faults;
	return &faults;
}

const struct faults *faults_of(const struct ibv_qp *qp)
{
	const struct faults *now = faults_now();

	if (*now->device && strcmp(now->device, qp->context->device->name) != 0)
		return &no_faults;
	return now;
}

bool faults_drop(const struct ibv_qp *qp, struct in_addr peer)
{
	const struct faults *now = faults_of(qp);
	bool drop = now->drop_all;

	for (size_t i = 0; i < now->dropped_count; i++)
		drop |= now->dropped[i].s_addr == peer.s_addr;
	if (drop)
		counter_add(COUNT_DROPPED, 1);
	return drop;
}

/* As a bug in the provider would, which is the caller. */
static void misbehave(unsigned int manner)
{
	usec_t end = emulator_now() + SECONDS(HANG_SECONDS);

	if (manner == FAIL_BY_ABORT)
		abort();
	/* Past any sanitizer, which would report it. */
	if (manner == FAIL_BY_SEGV && signal(SIGSEGV, SIG_DFL) != SIG_ERR)
		(void) raise(SIGSEGV);
	if (manner == FAIL_BY_SLEEP)
		sleep(HANG_SECONDS);
	while (manner == FAIL_BY_SPIN && emulator_now() < end)
		continue;
}

bool faults_fail(const char *call)
{
	unsigned int manner;
	bool fails;

	emulator_lock();
	fails = !strcmp(faults_now()->fail, call);
	if (fails && faults.fail_after) {
		faults.fail_after--;
		fails = false;
	}
	manner = faults.fail_by;
	emulator_unlock();

	if (fails)
		misbehave(manner);
	if (fails)
		errno = strcmp(call, "open_device") ? ENOMEM : EACCES;
	return fails;
}
