/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/way_choice.h"

#include <string.h>

#include "util/macros.h"

#define LARGE_BYTES (256 << 10)
/* Of so many messages, one is timed on the way in use and one on the other. */
#define TIMED_EVERY 16
#define TRIED_EVERY 64
/* But no more often than this, as each costs an acknowledgement of its own. */
#define TIMED_PAUSE MILLISECONDS(10)
#define TRIED_PAUSE MILLISECONDS(100)
/* The fabric costs two more processes their time, so it must clearly win. */
#define FABRIC_PERCENT 90

static const struct {
	/* Times are scaled to a message of this length, or else left alone. */
	uint32_t scaled_to;
	/*
	 * How often TCP and the fabric are timed at first. TCP's first times
	 * are long, as its window has yet to grow.
	 */
	uint8_t first_times[2];
} sizes[WAY_SIZE_CLASSES] = { { 0, { 4, 3 } },
			      { WAY_SMALL_BYTES, { 4, 2 } },
			      { LARGE_BYTES, { 4, 1 } } };

static int class_of(uint32_t len)
{
	return (len >= WAY_SMALL_BYTES) + (len >= LARGE_BYTES);
}

/* The lower median, as a busy machine only adds to a time. 0 if none. */
static uint64_t estimate(const struct size_class *size, bool by_fabric)
{
	const uint32_t *samples = size->samples[by_fabric];
	uint32_t sorted[WAY_SAMPLES] = { 0 };
	int count = 0, place;

	for (; count < WAY_SAMPLES && samples[count]; count++) {
		for (place = count; place && sorted[place - 1] > samples[count];
		     place--)
			sorted[place] = sorted[place - 1];
		sorted[place] = samples[count];
	}
	return sorted[count ? (count - 1) / 2 : 0];
}

bool way_choice_prefers_fabric(const struct way_choice *choice, uint32_t len)
{
	/* Until a size has been measured, a smaller one stands for it. */
	for (int i = class_of(len); i >= 0; i--) {
		uint64_t tcp = estimate(&choice->classes[i], false);
		uint64_t fabric = estimate(&choice->classes[i], true);

		if (tcp && fabric)
			return fabric * 100 < tcp * FABRIC_PERCENT;
	}
	return false;
}

static bool lacks_times(const struct way_choice *choice, uint32_t len,
			bool by_fabric)
{
	return choice->classes[class_of(len)].time_count[by_fabric] <
	       sizes[class_of(len)].first_times[by_fabric];
}

struct way_plan way_choice_plan(const struct way_choice *choice, uint32_t len,
				usec_t now)
{
	const struct size_class *size = &choice->classes[class_of(len)];
	bool by_fabric = way_choice_prefers_fabric(choice, len);
	uint32_t count = size->message_count;
	bool tries_other =
		lacks_times(choice, len, !by_fabric) ?
			count % 2 :
			!(count % TRIED_EVERY) &&
				now >= size->timed_at[!by_fabric] + TRIED_PAUSE;

	if (tries_other)
		return (struct way_plan){ !by_fabric, true };
	return (struct way_plan){
		by_fabric,
		size->is_in_doubt || lacks_times(choice, len, by_fabric) ||
			(count % TIMED_EVERY == 1 &&
			 now >= size->timed_at[by_fabric] + TIMED_PAUSE)
	};
}

void way_choice_count(struct way_choice *choice, uint32_t len)
{
	choice->classes[class_of(len)].message_count++;
}

void way_choice_note_time(struct way_choice *choice, uint32_t len,
			  bool by_fabric, usec_t began_at, usec_t now)
{
	struct size_class *size = &choice->classes[class_of(len)];
	uint32_t *samples = size->samples[by_fabric];
	uint32_t scaled_to = sizes[class_of(len)].scaled_to;
	usec_t took = now - began_at;

	size->timed_at[by_fabric] = now;
	size->time_count[by_fabric] += lacks_times(choice, len, by_fabric);
	if (scaled_to)
		took = took * scaled_to / len;
	memmove(samples + 1, samples, (WAY_SAMPLES - 1) * sizeof(*samples));
	samples[0] = (uint32_t) MIN(MAX(took, 1), UINT32_MAX);
	size->is_in_doubt =
		by_fabric == way_choice_prefers_fabric(choice, len) &&
		samples[0] > (by_fabric ? 1 : 2) * estimate(size, !by_fabric);
}

void way_choice_note_tcp_stall(struct way_choice *choice, usec_t span)
{
	for (int i = 0; i < WAY_SIZE_CLASSES; i++) {
		struct size_class *size = &choice->classes[i];

		memset(size->samples[false], 0, sizeof(size->samples[false]));
		size->samples[false][0] = (uint32_t) span;
		if (!size->samples[true][0])
			size->samples[true][0] = (uint32_t) span / 2;
		/* TCP has its next trial as late as may be. */
		size->time_count[false] = sizes[i].first_times[false];
		size->message_count = 1;
	}
}

usec_t way_choice_tcp_latency(const struct way_choice *choice)
{
	return estimate(&choice->classes[0], false);
}
