/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A thread that ends a worker's child when its parent has gone, or its main
 * thread is stuck in libfabric.
 */
#ifndef PMIX_FAB_FABRIC_WATCHDOG_H
#define PMIX_FAB_FABRIC_WATCHDOG_H

#include <stdbool.h>

/* The child's exit codes. */
enum {
	WATCHDOG_SPINS = 70,
	WATCHDOG_HANGS,
};

/* For the main thread, which is about to open the endpoint. */
bool watchdog_start(int socket);

/* It has come round its event loop. */
void watchdog_note_turn(void);

/* It waits for the parent, which may be stopped for any time. */
void watchdog_excuse(bool excused);

/* From either thread. The kernel closes the endpoint. */
_Noreturn void watchdog_exit(int code);

#endif
