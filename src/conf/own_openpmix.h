/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The installation's copy of OpenPMIx. Our programs' run path names its
 * library. */
#ifndef PMIX_FAB_CONF_OWN_OPENPMIX_H
#define PMIX_FAB_CONF_OWN_OPENPMIX_H

/*
 * Have it read our copies of its other files, and nothing of the OpenPMIx that
 * it was copied from. Call it before OpenPMIx starts, and any thread.
 */
void own_openpmix_use(void);

#endif
