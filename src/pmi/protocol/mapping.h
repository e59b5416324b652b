/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * PMI_process_mapping, from which MPICH learns which ranks share a node. In
 * "(vector,(0,4,2))", each triple deals ranks to nodes: the first node, how
 * many nodes, and how many ranks to each. The list repeats until all are dealt.
 */
#ifndef PMIX_FAB_PMI_PROTOCOL_MAPPING_H
#define PMIX_FAB_PMI_PROTOCOL_MAPPING_H

#include <stddef.h>
#include <stdint.h>

/*
 * Renumbers `nodes`, each rank's node, in the order of their first ranks.
 * Returns text to free, or NULL if it would be longer than `len_max`; MPICH
 * then compares host names.
 */
char *mapping_format(uint32_t *nodes, uint32_t size, size_t len_max);

#endif
