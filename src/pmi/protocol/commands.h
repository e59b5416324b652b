/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands of both protocols. One that both have is one function. */
#ifndef PMIX_FAB_PMI_PROTOCOL_COMMANDS_H
#define PMIX_FAB_PMI_PROTOCOL_COMMANDS_H

#include "pmi/protocol/caller.h"

/* Serves one message, whose text it may change. */
void commands_serve(struct client *client, enum pmi_form form, char *text);

/* For input that has no command to answer. */
struct caller commands_stranger(struct client *client, enum pmi_form form);

#endif
