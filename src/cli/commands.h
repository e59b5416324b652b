/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The subcommands of pmix-fab. */
#ifndef PMIX_FAB_COMMANDS_H
#define PMIX_FAB_COMMANDS_H

#include "conf/conf_file.h"
#include "util/output.h"

#define EXIT_USAGE 2

struct invocation {
	bool as_json, is_quiet, lists_builds;
	struct conf_file conf;
};

/* Each runs with libfabric's settings as an agent has them. */
int check_main(const struct invocation *invocation);
int info_main(const struct invocation *invocation);

/* Its arguments start with its name. */
int status_main(int argc, char **argv);

extern const char check_help[], info_help[];

#endif
