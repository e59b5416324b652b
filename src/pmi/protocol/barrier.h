/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The barrier, which carries each node's new pairs to all. Every node applies
 * them in the same order, so all agree on a key that was put twice.
 */
#ifndef PMIX_FAB_PMI_PROTOCOL_BARRIER_H
#define PMIX_FAB_PMI_PROTOCOL_BARRIER_H

#include "pmi/protocol/caller.h"

struct barrier *barrier_create(struct pmi_server *server) NEVER_NULL;
void barrier_destroy(struct barrier *barrier);

/* For another job of the same tasks. */
void barrier_reset(struct barrier *barrier);

/* Puts a pair for all nodes. Returns false after failing the caller. */
bool barrier_put(const struct caller *caller, const char *key,
		 const char *value);
void barrier_enter(const struct caller *caller);

/* Slurm's extension: a barrier that tells each rank its neighbours' values. */
void barrier_enter_ring(const struct caller *caller, const char *left,
			const char *right);

/* As their namesakes in pmi_server.h. */
void barrier_excuse(struct barrier *barrier, uint32_t local);
int barrier_fence_done(struct barrier *barrier, const struct blob *all);
void barrier_fence_failed(struct barrier *barrier, const char *why);
bool barrier_has(const struct barrier *barrier, uint32_t local);

bool barrier_is_excused(const struct barrier *barrier, uint32_t local);

#endif
