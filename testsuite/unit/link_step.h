/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A step of checking users on the virtual network. */
#ifndef PMIX_FAB_LINK_STEP_H
#define PMIX_FAB_LINK_STEP_H

#include "link_net.h"
#include "link_user.h"
#include "unit.h"

#define STEP_RUN_UNTIL(step, condition) \
	while (!(condition))            \
	test_step_advance(step, #condition)

struct test_step {
	struct link_net *net;
	uint32_t node_count;
	/* The head's is the last. */
	struct user *users;
	/* If set, the frames sent so far are kept. */
	bool records;
	struct blob **frames;
	size_t frame_count;
};

/* Starts the head. */
struct test_step *test_step_create(uint32_t node_count, uint64_t seed);
void test_step_destroy(struct test_step *step);

void test_step_start(struct test_step *step, uint32_t node,
		     enum transport transport, const char *provider);

/* Two nodes, whose links are open and idle. */
struct test_step *test_step_pair(uint64_t seed, enum transport transport,
				 const char *provider);

struct user *user_of(struct test_step *step, uint32_t id);
struct link_host *host_at(struct test_step *step, uint32_t id);
struct mesh *mesh_of(struct test_step *step, uint32_t id);
struct links_stats stats_at(struct test_step *step, uint32_t id);

void test_step_send(struct test_step *step, uint32_t from, uint32_t to,
		    enum lane_id lane, size_t len);
bool test_step_delivered(struct test_step *step, uint32_t from, uint32_t to);

/* One event; the test fails if there is none. */
void test_step_advance(struct test_step *step, const char *awaited);

/* Run until nothing is left to happen; the test fails if that never comes. */
void test_step_settle(struct test_step *step);

unsigned test_step_troubles(struct test_step *step);

#endif
