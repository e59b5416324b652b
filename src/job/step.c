/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/step.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* A daemon may still hold the plugin of before an upgrade. */
#define STEP_FORMAT 0x70666204

#define RECORDS "job/step.def"
#include "util/record_types.h"

void step_encode(const struct step *step, struct writer *out)
{
	put_u32(out, STEP_FORMAT);
	put_record(out, TYPE_OF(step), step);
}

bool step_decode(struct step *step, struct reader *in)
{
	in->failed |= get_u32(in) != STEP_FORMAT;
	return record_decode(*in, TYPE_OF(step), step, NO_BOUNDS);
}

bool step_load(struct step *step, int fd)
{
	/* The step's text lies in here for good. */
	static struct writer encoded;
	char bytes[16384];
	struct reader in;
	ssize_t len;

	while ((len = read(fd, bytes, sizeof(bytes))) > 0)
		put_raw(&encoded, bytes, (size_t) len);
	in = reader_of(encoded.data, encoded.len);
	return step_decode(step, &in);
}

char *step_store_dir(const char *client_dir)
{
	char *path;

	return asprintf(&path, "/dev/shm/%s.store", basename(client_dir)) < 0 ?
		       NULL :
		       path;
}

usec_t step_silence_limit(const struct step *step)
{
	uint32_t seconds = step->settings.number[SETTING_SILENCE];

	if (!step->settings.number[SETTING_RECOVERY])
		return 0;
	return SECONDS(seconds ? seconds : RECOVERY_SILENCE_SECONDS);
}

uint32_t step_slot_count(const struct step *step)
{
	uint64_t slots = 0;

	for (uint32_t i = 0; i < step->allocated_count; i++)
		slots += step->allocated[i].slots;
	return slots < STEP_RANKS_MAX ? (uint32_t) slots : STEP_RANKS_MAX;
}

bool step_is_logged(const struct step *step)
{
	return step->settings.number[SETTING_LOG_START] ||
	       step->settings.number[SETTING_LOG_STEPS];
}
