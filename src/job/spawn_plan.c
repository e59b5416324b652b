/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "job/spawn_plan.h"

#include <sodium.h>
#include <string.h>

#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING

bool spawn_plan_is_sound(const struct spawn_plan *plan)
{
	uint64_t size = 0;

	for (uint32_t i = 0; i < plan->app_count; i++) {
		const struct spawn_app *app = &plan->apps[i];

		if (!app->size || !*app->program || !app->argc)
			return false;
		size += app->size;
	}
	return size && size <= STEP_RANKS_MAX;
}

void spawn_plan_destroy(struct spawn_plan *plan)
{
	if (!plan)
		return;
	record_free(TYPE_OF(spawn_plan), plan);
	blob_unref(plan->encoded);
	free(plan);
}

char *spawn_plan_to_text(const struct spawn_plan *plan)
{
	struct blob *encoded = blob_from_record(TYPE_OF(spawn_plan), plan);
	size_t size = sodium_base64_encoded_len(encoded->len, BASE64);
	char *text = NULL;

	if (encoded->len <= SPAWN_PLAN_MAX)
		text = sodium_bin2base64(mem_alloc(size, 1), size,
					 encoded->data, encoded->len, BASE64);
	blob_unref(encoded);
	return text;
}

struct spawn_plan *spawn_plan_from_text(const char *text)
{
	struct spawn_plan *plan = mem_new(struct spawn_plan);
	size_t len = strlen(text);
	struct blob *encoded = blob_create(len);
	bool sound = !sodium_base642bin(encoded->data, len, text, len, NULL,
					&encoded->len, NULL, BASE64) &&
		     record_decode(blob_reader(encoded), TYPE_OF(spawn_plan),
				   plan, NO_BOUNDS) &&
		     spawn_plan_is_sound(plan);

	plan->encoded = encoded;
	if (sound)
		return plan;
	spawn_plan_destroy(plan);
	return NULL;
}

uint32_t spawn_plan_size(const struct spawn_plan *plan)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < plan->app_count; i++)
		size += plan->apps[i].size;
	return size;
}
