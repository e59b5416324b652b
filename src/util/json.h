/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writing JSON with json-c. Each function adds a member to an object or, if
 * `key` is NULL, an item to an array.
 */
#ifndef PMIX_FAB_UTIL_JSON_H
#define PMIX_FAB_UTIL_JSON_H

#include <json.h>
#include <stdbool.h>

#include "util/clock.h"
#include "util/mem.h"

struct json_object *json_start(void) NEVER_NULL;

/* They return what they have added. */
struct json_object *json_add_object(struct json_object *to,
				    const char *key) NEVER_NULL;
struct json_object *json_add_array(struct json_object *to,
				   const char *key) NEVER_NULL;

/* With control characters spelt out, as for a terminal. NULL becomes null. */
void json_add_text(struct json_object *to, const char *key, const char *text);
void json_add_step(struct json_object *to, const char *key, uint32_t job_id,
		   uint32_t step_id);
void json_add_number(struct json_object *to, const char *key, int64_t number);
/* 0 becomes null. */
void json_add_known(struct json_object *to, const char *key, int64_t number);
void json_add_bool(struct json_object *to, const char *key, bool value);
void json_add_milliseconds(struct json_object *to, const char *key,
			   usec_t span);

/* Both free the object. The caller frees the line. */
void json_print(struct json_object *object);
char *json_to_line(struct json_object *object) NEVER_NULL;

#endif
