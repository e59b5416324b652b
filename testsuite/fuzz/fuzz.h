/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What libFuzzer calls. A target aborts when a property does not hold. */
#ifndef PMIX_FAB_FUZZ_H
#define PMIX_FAB_FUZZ_H

#include <stddef.h>
#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len);

#endif
