/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The plugin's life in slurmd: it holds the node's PMI port (see pmi_port.h),
 * and runs pmix-fab-solo when somebody connects. It reads nothing itself.
 */
#ifndef PMIX_FAB_PLUGIN_DOORMAN_H
#define PMIX_FAB_PLUGIN_DOORMAN_H

void doorman_start(void);
void doorman_stop(void);

#endif
