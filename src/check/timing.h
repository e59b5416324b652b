/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How `pmix-fab check` judges times, which are in microseconds. */
#ifndef PMIX_FAB_CHECK_TIMING_H
#define PMIX_FAB_CHECK_TIMING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SLOWER_REMEDY \
	"run this again on idle nodes; if it stays so, set PMIxFabTransport=tcp and report it"

/* Sorts them. Of two in the middle it takes the lower, and of none 0. */
uint32_t median_of(uint32_t *times, size_t count);

/* Whether a round trip is slower than polling and noise explain. */
bool stands_out(uint32_t time, uint32_t usual);

#endif
