/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * libfabric, loaded only when a step needs it, and kept from changing the
 * process around it.
 */
#ifndef PMIX_FAB_LIBRARY_H
#define PMIX_FAB_LIBRARY_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <signal.h>
#include <stdbool.h>

/* The oldest interface that we support, whatever headers we are built with. */
#define LIBRARY_OLDEST FI_VERSION(1, 17)
/* The newest whose structures we are known to fill in and read rightly. */
#define LIBRARY_NEWEST FI_VERSION(2, 6)

/* The rest of libfabric is inline, and calls through the objects. */
struct library {
	typeof(fi_version) *version;
	typeof(fi_getinfo) *getinfo;
	typeof(fi_dupinfo) *dupinfo;
	typeof(fi_freeinfo) *freeinfo;
	typeof(fi_fabric) *fabric;
	typeof(fi_strerror) *strerror;
	const char *path;
};

/* Valid once library_enter() has succeeded. */
extern struct library libfabric;

/* Set libfabric's environment. Call it before the process has threads. */
void fabric_prepare_environment(void);

/*
 * Bracket the calls that start providers or open endpoints. Signal handlers
 * are put back on leaving. Entering loads libfabric, which can take 300 ms; it
 * returns NULL, or a reason to be freed, and then the caller is not inside.
 */
char *library_enter(void);
void library_leave(void);

bool library_is_loaded(void);
/* Whether that is why library_enter() has failed. */
bool library_is_too_old(void);

#endif
