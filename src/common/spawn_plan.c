/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/spawn_plan.h"

#include <sodium.h>
#include <string.h>

#include "common/builder.h"
#include "common/step.h"

#define BASE64 sodium_base64_VARIANT_URLSAFE_NO_PADDING

static void put_list(struct writer *out, const char *const *list)
{
	uint32_t count = 0;

	while (list && list[count])
		count++;
	put_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		put_text(out, list[i]);
}

static const char **get_list(struct reader *in)
{
	uint32_t count = get_count(in, WIRE_TEXT_MIN);
	const char **list = mem_alloc((size_t) count + 1, sizeof(*list));

	for (uint32_t i = 0; i < count; i++)
		list[i] = get_text(in);
	return list;
}

struct blob *spawn_plan_encode(const struct spawn_plan *plan)
{
	struct writer out = { 0 };

	put_text(&out, plan->parent);
	put_u32(&out, plan->parent_rank);
	put_u32(&out, plan->ticket);
	put_u32(&out, plan->universe_size);
	put_u32(&out, plan->het_group);
	put_bytes(&out, plan->pairs, plan->pairs_len);
	put_u32(&out, plan->app_count);
	for (uint32_t i = 0; i < plan->app_count; i++) {
		const struct spawn_app *app = &plan->apps[i];

		put_u32(&out, app->size);
		put_text(&out, app->program);
		put_list(&out, app->argv);
		put_list(&out, app->env);
		put_text(&out, app->cwd);
		put_text(&out, app->hosts);
	}
	return blob_from_writer(&out);
}

struct spawn_plan *spawn_plan_decode(struct blob *encoded)
{
	struct spawn_plan *plan = mem_new(struct spawn_plan);
	struct reader in = blob_reader(encoded);
	uint32_t size = 0;

	plan->encoded = blob_ref(encoded);
	plan->parent = get_text(&in);
	plan->parent_rank = get_u32(&in);
	plan->ticket = get_u32(&in);
	plan->universe_size = get_u32(&in);
	plan->het_group = get_u32(&in);
	plan->pairs = get_bytes(&in, &plan->pairs_len);
	plan->app_count = get_count(&in, 3 * WIRE_TEXT_MIN);
	plan->apps = mem_alloc(plan->app_count, sizeof(*plan->apps));
	for (uint32_t i = 0; i < plan->app_count; i++) {
		struct spawn_app *app = &plan->apps[i];

		app->size = get_below(&in, STEP_RANKS_MAX + 1 - size);
		app->program = get_text(&in);
		app->argv = get_list(&in);
		app->env = get_list(&in);
		app->cwd = get_text(&in);
		app->hosts = get_text(&in);
		size += app->size;
		if (!app->size || !*app->program || !app->argv[0])
			in.failed = true;
	}
	if (!reader_done(&in) || !size) {
		spawn_plan_destroy(plan);
		return NULL;
	}
	return plan;
}

void spawn_plan_destroy(struct spawn_plan *plan)
{
	if (!plan)
		return;
	for (uint32_t i = 0; i < plan->app_count; i++) {
		free(plan->apps[i].argv);
		free(plan->apps[i].env);
	}
	free(plan->apps);
	blob_unref(plan->encoded);
	free(plan);
}

char *spawn_plan_to_text(const struct spawn_plan *plan)
{
	struct blob *encoded = spawn_plan_encode(plan);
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
	size_t len = strlen(text);
	struct blob *encoded = blob_create(len);
	struct spawn_plan *plan = NULL;

	if (!sodium_base642bin(encoded->data, len, text, len, NULL,
			       &encoded->len, NULL, BASE64))
		plan = spawn_plan_decode(encoded);
	blob_unref(encoded);
	return plan;
}

uint32_t spawn_plan_size(const struct spawn_plan *plan)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < plan->app_count; i++)
		size += plan->apps[i].size;
	return size;
}

char *spawn_app_command(const struct spawn_app *app)
{
	struct writer out = { 0 };

	for (const char **word = app->argv; *word; word++)
		builder_add(&out, "%s%s", *word, word[1] ? " " : "");
	return builder_finish(&out);
}
