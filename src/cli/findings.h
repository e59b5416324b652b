/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `pmix-fab check` has found, with equal findings of nodes merged. */
#ifndef PMIX_FAB_CLI_FINDINGS_H
#define PMIX_FAB_CLI_FINDINGS_H

#include <sys/queue.h>

#include "util/json.h"
#include "util/map.h"
#include "util/wire.h"

enum grade {
	GRADE_OK,
	/* Steps run, but something deserves a look. */
	GRADE_WARNING,
	GRADE_FAILURE,
	GRADE_COUNT,
};

#define NO_ENDPOINT_REMEDY \
	"see `pmix-fab info`, or do without the fabric with PMIxFabTransport=tcp"

/* Names of nodes or devices, which are borrowed. Starts zeroed. */
struct names {
	const char **list;
	size_t count;
};

void names_add(struct names *names, const char *name);

/* The first few, and how many more there are. To be freed. */
char *names_format(const struct names *names) NEVER_NULL;

struct findings;

struct findings *findings_create(void) NEVER_NULL;
void findings_destroy(struct findings *findings);

/* Say what the next findings are about. `node` is borrowed, and may be NULL. */
void findings_set_topic(struct findings *findings, const char *topic);
void findings_set_node(struct findings *findings, const char *node);

/* `remedy` may be NULL. */
void found(struct findings *findings, enum grade grade, const char *remedy,
	   const char *format, ...) PRINTF_LIKE(4, 5);

#define found_ok(findings, ...) found(findings, GRADE_OK, NULL, __VA_ARGS__)

/* Without their nodes: the reader sets one. False if malformed. */
void findings_encode(const struct findings *findings, struct writer *out);
bool findings_decode(struct findings *findings, struct reader *in);

/* One that all of `node_count` nodes share is printed without their names. */
void findings_print(const struct findings *findings, size_t node_count);

/* The members "passed" and "findings" of an object. */
void findings_add_json(const struct findings *findings, struct json_object *to);

/* A line for each, and nothing else. */
void findings_print_failures(const struct findings *findings);

int findings_exit_status(const struct findings *findings);

/* Prints them in either form, and returns the exit status. */
int findings_report(const struct findings *findings, bool as_json,
		    size_t node_count);

#endif
