/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The head's directory, with no I/O or clock: each node's contact and end, and
 * who is to hear of them. A question is never asked twice: what the directory
 * does not know yet, it tells when it does.
 */
#ifndef PMIX_FAB_DIRECTORY_H
#define PMIX_FAB_DIRECTORY_H

#include "link/types.h"

struct directory;

/* Called from within directory_ functions, and must call none. */
struct directory_ops {
	void (*tell_contact)(void *arg, uint32_t watcher,
			     const struct blob *contact);
	void (*tell_end)(void *arg, uint32_t watcher, uint32_t node,
			 enum link_end end);
};

struct directory *directory_create(const struct directory_ops *ops, void *arg);

/* Accepts NULL. */
void directory_destroy(struct directory *directory);

/* Ignored unless `edition` is newer than the last. Takes a reference. */
void directory_publish(struct directory *directory, uint32_t node,
		       uint8_t edition, struct blob *contact);

/* `edition` is that of the contact which the watcher has already, or 0. */
void directory_watch(struct directory *directory, uint32_t watcher,
		     uint32_t node, uint8_t edition);

/* From now on, `node` is told nothing either. */
void directory_end(struct directory *directory, uint32_t node,
		   enum link_end end);

#endif
