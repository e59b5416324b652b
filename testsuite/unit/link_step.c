/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link_step.h"

#define VIRTUAL_PATIENCE SECONDS(100000)

static void record(void *arg, uint32_t from, struct blob *frame)
{
	struct test_step *step = arg;

	if (!step->records)
		return;
	step->frames = mem_resize(step->frames, step->frame_count + 1,
				  sizeof(*step->frames));
	step->frames[step->frame_count++] = blob_ref(frame);
}

struct test_step *test_step_create(uint32_t node_count, uint64_t seed)
{
	struct test_step *step = mem_new(struct test_step);
	struct link_net_config config = { .node_count = node_count,
					  .seed = seed,
					  .tcp_delay = MILLISECONDS(2),
					  .fabric_delay = MILLISECONDS(2),
					  .duplicate_percent = 10,
					  .tap = record,
					  .tap_arg = step };

	step->net = link_net_create(&config);
	step->node_count = node_count;
	step->users = mem_alloc(node_count + 1, sizeof(struct user));
	for (uint32_t i = 0; i <= node_count; i++)
		step->users[i].self = i < node_count ? i : LINK_HEAD;
	test_step_start(step, LINK_HEAD, TRANSPORT_TCP, NULL);
	return step;
}

void test_step_destroy(struct test_step *step)
{
	link_net_destroy(step->net);
	for (uint32_t i = 0; i <= step->node_count; i++)
		user_clear(&step->users[i]);
	for (size_t i = 0; i < step->frame_count; i++)
		blob_unref(step->frames[i]);
	free(step->frames);
	free(step->users);
	free(step);
}

void test_step_start(struct test_step *step, uint32_t node,
		     enum transport transport, const char *provider)
{
	struct link_start start = {
		.transport = transport,
		.provider = provider,
		.fabric_opens_after = MILLISECONDS(node * 7 % 20),
		.ops = &user_ops,
		.arg = user_of(step, node),
	};

	link_net_start(step->net, node, &start);
}

struct test_step *test_step_pair(uint64_t seed, enum transport transport,
				 const char *provider)
{
	struct test_step *step = test_step_create(2, seed);

	for (uint32_t i = 0; i < 2; i++) {
		test_step_start(step, i, transport, provider);
		mesh_prepare(mesh_of(step, i), (uint32_t[]){ 0, 1 }, 2);
	}
	test_step_settle(step);
	return step;
}

struct user *user_of(struct test_step *step, uint32_t id)
{
	return &step->users[MIN(id, step->node_count)];
}

struct link_host *host_at(struct test_step *step, uint32_t id)
{
	return link_net_host(step->net, id);
}

struct mesh *mesh_of(struct test_step *step, uint32_t id)
{
	return host_at(step, id)->mesh;
}

struct links_stats stats_at(struct test_step *step, uint32_t id)
{
	struct links_stats stats;

	mesh_get_stats(mesh_of(step, id), &stats);
	return stats;
}

void test_step_send(struct test_step *step, uint32_t from, uint32_t to,
		    enum lane_id lane, size_t len)
{
	struct user_message message =
		user_compose(user_of(step, from), to, lane, len);

	mesh_send(mesh_of(step, from), to, lane, lane, message.parts,
		  USER_PARTS_MAX);
	user_message_release(&message);
}

bool test_step_delivered(struct test_step *step, uint32_t from, uint32_t to)
{
	return user_has_all(user_of(step, to), user_of(step, from));
}

void test_step_advance(struct test_step *step, const char *awaited)
{
	if (!link_net_step(step->net) ||
	    link_net_now(step->net) > VIRTUAL_PATIENCE)
		ck_abort_msg("waited in vain for: %s", awaited);
}

void test_step_settle(struct test_step *step)
{
	while (link_net_step(step->net))
		if (link_net_now(step->net) > VIRTUAL_PATIENCE)
			ck_abort_msg("the links never come to rest");
}

unsigned test_step_troubles(struct test_step *step)
{
	unsigned count = 0;

	for (uint32_t i = 0; i <= step->node_count; i++)
		count += step->users[i].troubles;
	return count;
}
