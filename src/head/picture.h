/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A status_report in the making. Each node's part is folded in as it comes, so
 * it grows with the ranks and with the stacks that differ, but not with the
 * nodes.
 */
#ifndef PMIX_FAB_HEAD_PICTURE_H
#define PMIX_FAB_HEAD_PICTURE_H

#include "proto/messages.h"

struct picture;

/* Each rank is silent, until a node's part or the caller says otherwise. */
struct picture *picture_create(const struct job *job);
void picture_destroy(struct picture *picture);

struct rank_sight *picture_rank(struct picture *picture, uint32_t rank);

void picture_take_snapshot(struct picture *picture, uint32_t node,
			   const struct msg_snapshot *shot);
/* Once for each wait whose members are unknown: its name, and a node to ask. */
bool picture_next_unknown(struct picture *picture, struct msg_party_name *name,
			  uint32_t *node);
void picture_take_members(struct picture *picture, const struct party *party);
/* Once the members are known: nothing waits for that rank. */
void picture_excuse(struct picture *picture, uint32_t rank);
/* `stacks` is NULL if the node could not take them. */
void picture_take_stacks(struct picture *picture, uint32_t node,
			 const struct msg_stacks *stacks);

/* Adds all that to what `report` has, and encodes it. */
struct blob *picture_finish(struct picture *picture,
			    struct status_report report);

#endif
