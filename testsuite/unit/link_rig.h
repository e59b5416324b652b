/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Real links on loopback sockets and the fake fabric, in one event loop. */
#ifndef PMIX_FAB_LINK_RIG_H
#define PMIX_FAB_LINK_RIG_H

#include <sys/resource.h>

#include "link/links.h"
#include "link_user.h"
#include "unit.h"

/* Only ends a test that hangs. */
#define RIG_PATIENCE SECONDS(60)

#define RIG_RUN_UNTIL(rig, condition)                                   \
	for (usec_t limit_ = clock_now() + RIG_PATIENCE; !(condition);) \
	rig_turn(rig, limit_, #condition)

struct party {
	TAILQ_ENTRY(party) entry;
	struct user user;
	struct links *links;
	uint16_t port;
};

struct rig {
	struct event_base *base;
	/* For the next party that starts. */
	struct links_config config;
	const char *provider;
	struct party *head;
	TAILQ_HEAD(, party) parties;
};

/* Starts the head. */
struct rig *rig_create(sa_family_t family, uint32_t node_count);
void rig_destroy(struct rig *rig);

struct party *rig_start(struct rig *rig, uint32_t self);
/* With a listener of the caller's making, or -1. */
struct party *rig_start_with(struct rig *rig, uint32_t self, int listener);

void rig_turn(struct rig *rig, usec_t limit, const char *awaited);
void rig_run_for(struct rig *rig, usec_t span);

/* A blocking socket, connected to the party's listener. */
int rig_connect(const struct rig *rig, const struct party *party);

void party_send(struct party *from, uint32_t to, enum lane_id lane, size_t len);
void party_send_all_sizes(struct party *from, const struct party *to);
/* As if its process died. */
void party_kill(struct party *party);

/* Messages of all sizes, both ways, until all have arrived. */
void rig_exchange(struct rig *rig, struct party *a, struct party *b);

int open_descriptors(void);
/* Returns the limit before. */
rlim_t set_file_limit(rlim_t count);

#endif
