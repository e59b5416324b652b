/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that libfabric keeps in /dev/shm. */
#ifndef PMIX_FAB_FABRIC_SHM_H
#define PMIX_FAB_FABRIC_SHM_H

/* Just before the process exits: remove the shared memory that it writes to. */
void fabric_remove_shared_files(void);

#endif
