/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fences as `pmix-fab check` verifies and times them. All ranks take part. */
#ifndef PMIX_FAB_CHECK_FENCES_H
#define PMIX_FAB_CHECK_FENCES_H

#include "check/ranks.h"
#include "cli/findings.h"

/* Medians, in microseconds. */
struct fence_times {
	uint32_t empty, full;
};

/* Each rank puts a sample, and each node checks all. Once for each way. */
void fences_verify(const struct place *place, bool over_tcp,
		   struct findings *findings);

/* A full one carries both samples. */
struct fence_times fences_time(const struct place *place);

/* `over_fabric` is NULL if no link used the fabric. */
void fences_judge(const struct place *place,
		  const struct fence_times *over_fabric,
		  const struct fence_times *over_tcp,
		  struct findings *findings);

/* The member "fences" of an object. */
void fences_add_json(const struct fence_times *over_fabric,
		     const struct fence_times *over_tcp,
		     struct json_object *to);

#endif
