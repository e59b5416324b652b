/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A test of each EFA of a node that has several. An agent uses only the one
 * nearest to it, so a bad device would show in some steps alone.
 */
#ifndef PMIX_FAB_CHECK_EFA_TEST_H
#define PMIX_FAB_CHECK_EFA_TEST_H

#include "check/ranks.h"
#include "cli/findings.h"

struct efa_test;

/* Starts a worker on each device, so call it before there are threads. */
struct efa_test *efa_test_start(char *const *devices, size_t count);

/* All ranks call it, with or without devices. It frees `echoes`. */
void efa_test_run(struct efa_test *efa_test, const struct place *place,
		  struct findings *findings);

#endif
