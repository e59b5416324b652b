/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/step.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A daemon may still hold the plugin of before an upgrade. */
#define STEP_FORMAT 0x70666202

static void put_numbers(struct writer *out, const uint32_t *numbers,
			uint32_t count)
{
	put_u32(out, numbers ? count : 0);
	for (uint32_t i = 0; numbers && i < count; i++)
		put_u32(out, numbers[i]);
}

static void put_layout(const struct step *step, struct writer *out)
{
	put_u32(out, step->node_count);
	for (uint32_t i = 0; i < step->node_count; i++)
		put_text(out, step->node_names[i]);
	put_numbers(out, step->rank_node, step->rank_count);
	put_numbers(out, step->rank_component, step->rank_count);
	put_u32(out, step->node);
	put_u32(out, step->own_rank);

	put_u32(out, step->allocation_id);
	put_u8(out, step->has_components);
	put_u8(out, step->binds_cpus);
	put_u32(out, step->allocated_count);
	for (uint32_t i = 0; i < step->allocated_count; i++) {
		put_text(out, step->allocated[i].name);
		put_u32(out, step->allocated[i].slots);
		put_u32(out, step->allocated[i].het_group);
	}
}

void step_encode(const struct step *step, struct writer *out)
{
	put_u32(out, STEP_FORMAT);
	put_u32(out, step->job_id);
	put_u32(out, step->step_id);
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		put_text(out, step->settings.text[i]);
		put_u32(out, step->settings.number[i]);
	}
	put_u16(out, step->first_port);
	put_u16(out, step->last_port);
	put_u32(out, step->kill_wait);
	put_u8(out, step->detached);
	put_layout(step, out);

	put_u32(out, step->stepd_count);
	put_u32(out, step->uid);
	put_u32(out, step->gid);
	put_numbers(out, step->groups, step->group_count);
	put_raw(out, &step->node_address, sizeof(step->node_address));
	put_raw(out, &step->srun_address, sizeof(step->srun_address));
	put_text(out, step->head_text);
	put_text(out, step->spawn_text);
	put_text(out, step->server_dir);
	put_text(out, step->tmp_base);
	put_text(out, step->client_dir);
	put_text(out, step->command);
	put_text(out, step->cwd);
	put_text(out, step->multi_prog);
	put_text(out, step->srun_path);
}

/* Room for a list that starts here. NULL, with a count of 0, if empty. */
static void *get_list(struct reader *in, size_t least_bytes, size_t item_size,
		      uint32_t *count)
{
	void *items;

	*count = get_count(in, least_bytes);
	if (!*count)
		return NULL;
	if (!(items = calloc(*count, item_size))) {
		in->failed = true;
		*count = 0;
	}
	return items;
}

static uint32_t *get_numbers(struct reader *in, uint32_t limit, uint32_t *count)
{
	uint32_t *numbers =
		get_list(in, sizeof(*numbers), sizeof(*numbers), count);

	for (uint32_t i = 0; i < *count; i++)
		numbers[i] = get_below(in, limit);
	return numbers;
}

static void get_layout(struct step *step, struct reader *in)
{
	uint32_t count;

	step->node_names =
		get_list(in, WIRE_TEXT_MIN, sizeof(*step->node_names),
			 &step->node_count);
	for (uint32_t i = 0; i < step->node_count; i++)
		step->node_names[i] = get_text(in);
	step->rank_node = get_numbers(in, step->node_count, &step->rank_count);
	step->rank_component = get_numbers(in, step->rank_count, &count);
	if (!step->rank_count || (count && count != step->rank_count))
		in->failed = true;
	step->node = get_below(in, step->node_count);
	step->own_rank = get_below(in, step->rank_count);

	step->allocation_id = get_u32(in);
	step->has_components = get_u8(in);
	step->binds_cpus = get_u8(in);
	step->allocated = get_list(in, WIRE_TEXT_MIN, sizeof(*step->allocated),
				   &step->allocated_count);
	for (uint32_t i = 0; i < step->allocated_count; i++) {
		step->allocated[i].name = get_text(in);
		step->allocated[i].slots = get_u32(in);
		step->allocated[i].het_group = get_u32(in);
	}
}

static void get_address(struct reader *in, struct sockaddr_storage *address)
{
	const void *bytes = get_raw(in, sizeof(*address));

	if (bytes)
		memcpy(address, bytes, sizeof(*address));
}

bool step_decode(struct step *step, struct reader *in)
{
	*step = (struct step){ 0 };
	if (get_u32(in) != STEP_FORMAT)
		return false;
	step->job_id = get_u32(in);
	step->step_id = get_u32(in);
	for (size_t i = 0; i < SETTING_COUNT; i++) {
		const char *text = get_text(in);

		step->settings.text[i] = *text ? text : NULL;
		step->settings.number[i] = get_u32(in);
	}
	step->first_port = get_u16(in);
	step->last_port = get_u16(in);
	step->kill_wait = get_u32(in);
	step->detached = get_u8(in);
	get_layout(step, in);

	step->stepd_count = get_u32(in);
	step->uid = get_u32(in);
	step->gid = get_u32(in);
	step->groups = get_numbers(in, UINT32_MAX, &step->group_count);
	get_address(in, &step->node_address);
	get_address(in, &step->srun_address);
	step->head_text = get_text(in);
	step->spawn_text = get_text(in);
	step->server_dir = get_text(in);
	step->tmp_base = get_text(in);
	step->client_dir = get_text(in);
	step->command = get_text(in);
	step->cwd = get_text(in);
	step->multi_prog = get_text(in);
	step->srun_path = get_text(in);
	return reader_done(in);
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

void step_free(struct step *step)
{
	free(step->node_names);
	free(step->rank_node);
	free(step->rank_component);
	free(step->groups);
	free(step->allocated);
}

char *step_store_dir(const char *client_dir)
{
	char *path;

	return asprintf(&path, "/dev/shm/%s.store", basename(client_dir)) < 0 ?
		       NULL :
		       path;
}
