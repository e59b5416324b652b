/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The plugin's life in slurmd: it holds the node's PMI port (see pmi_port.h),
 * and runs pmix-fab-singleton when somebody connects. It reads nothing itself.
 */
#ifndef PMIX_FAB_PLUGIN_PMI_PORT_HOLDER_H
#define PMIX_FAB_PLUGIN_PMI_PORT_HOLDER_H

void pmi_port_holder_start(void);
void pmi_port_holder_stop(void);

#endif
