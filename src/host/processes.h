/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A job's table of processes, as PMIx has it. */
#ifndef PMIX_FAB_HOST_PROCESSES_H
#define PMIX_FAB_HOST_PROCESSES_H

#include "host/infos.h"

/* With `host`, only those there. Adds nothing if the two do not fit. */
void processes_add_table(struct infos *results, const char *key,
			 const struct job *job,
			 const struct msg_processes *processes,
			 const char *host);

#endif
