/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Every setting, with its names, default and help. A step's environment goes
 * before mpi.conf, and that before the default. Nothing here allocates, so the
 * plugin may use it.
 */
#ifndef PMIX_FAB_CONF_SETTINGS_H
#define PMIX_FAB_CONF_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SETTING_TEXT_MAX 8192
#define SETTING_ERROR_BYTES 512

enum setting_id {
	SETTING_TRANSPORT,
	SETTING_PROVIDER,
	SETTING_DOMAIN,
	SETTING_INTERFACE,
	SETTING_DIRECT_CONN,
	SETTING_TIMEOUT,
	SETTING_NOTICE,
	SETTING_SILENCE,
	SETTING_MEMORY_LIMIT,
	SETTING_PMI,
	SETTING_TMPDIR,
	SETTING_ENV,
	SETTING_LIBRARY_PATH,
	SETTING_SHARE_TOPOLOGY,
	SETTING_DESCRIBE_MAX,
	SETTING_PUT_ONCE,
	SETTING_DEBUG,
	SETTING_STATS,
	SETTING_LOG_START,
	SETTING_LOG_STEPS,
	SETTING_REPORT_AFTER,
	SETTING_TORCH,
	SETTING_TOOLS,
	SETTING_HOLD,
	SETTING_RECOVERY,
	SETTING_SESSION,
	SETTING_PSETS,
	SETTING_SPAWN_PREFIX,
	/* From here on: stock mpi/pmix's, accepted and without effect. */
	SETTING_COLL_FENCE,
	SETTING_FENCE_BARRIER,
	SETTING_DIRECT_CONN_EARLY,
	SETTING_DIRECT_CONN_UCX,
	SETTING_DIRECT_SAME_ARCH,
	SETTING_NET_DEVICES_UCX,
	SETTING_TLS_UCX,
	SETTING_COUNT,
	SETTING_FIRST_IGNORED = SETTING_COLL_FENCE,
};

/* All but the last are the values of SETTING_TRANSPORT. */
enum transport {
	TRANSPORT_AUTO,
	TRANSPORT_FABRIC,
	TRANSPORT_TCP,
	/* As auto, but the fabric is taken even where TCP is faster. */
	TRANSPORT_FABRIC_FIRST,
	/* Nodes talk through the head alone, and open no port. */
	TRANSPORT_RELAY,
};

enum setting_type {
	SETTING_IS_TEXT,
	/* /one:/another */
	SETTING_IS_PATHS,
	/* NAME=value;NAME=value */
	SETTING_IS_VARIABLES,
	SETTING_IS_SWITCH,
	SETTING_IS_NUMBER,
	SETTING_IS_CHOICE,
};

struct setting {
	/* In mpi.conf and in a step's environment; either may be NULL. */
	const char *key, *variable;
	enum setting_type type;
	/* Stock mpi/pmix has the key too, so Slurm checks its type. */
	bool stock;
	const char *fallback;
	uint32_t least, most;
	/* Ends with NULL. */
	const char *const *choices;
	const char *help;
};

extern const struct setting setting_table[SETTING_COUNT];

struct setting_value {
	/* Without spaces or quotes around it. Empty if there is none. */
	char text[SETTING_TEXT_MAX];
	/* Of a number, a switch (0 or 1) or a choice (its index). */
	uint32_t number;
};

/*
 * Read what was typed for a setting; NULL or blank gives the default. On
 * failure `error` says what is wrong with it, under the name `name`.
 */
bool setting_parse(enum setting_id id, const char *name, const char *typed,
		   struct setting_value *value,
		   char error[SETTING_ERROR_BYTES]);

/* The same for whichever of the two counts. Either may be NULL. */
bool setting_resolve(enum setting_id id, const char *from_conf,
		     const char *from_environment, struct setting_value *value,
		     char error[SETTING_ERROR_BYTES]);

/*
 * The next NAME=value of a SETTING_IS_VARIABLES text, which it cuts up, or NULL
 * after the last.
 */
char *setting_next_variable(char **cursor);

#endif
