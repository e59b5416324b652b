/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every record that is described, for the tests that follow from that. */
#ifndef PMIX_FAB_TESTSUITE_UNIT_ALL_RECORDS_H
#define PMIX_FAB_TESTSUITE_UNIT_ALL_RECORDS_H

#include "proto/envelope.h"
#include "proto/hook.h"

#define RECORD(name, ...) { #name, name##_type },
#define CALL(name, request, reply, flags)
static const struct {
	const char *name;
	const struct record_type *(*type)(void);
} all_records[] = {
#include "job/job.def"
#include "job/proc_set.def"
#include "job/spawn_plan.def"
#include "job/step.def"
#include "proto/envelope.def"
#include "proto/hook.def"
#include "proto/messages.def"
};
#undef RECORD
#undef CALL

#endif
