/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/json.h"

#include <stdio.h>

#include "util/text.h"

#define TEXT_BYTES 2048
#define FORMAT (JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

static struct json_object *add(struct json_object *to, const char *key,
			       struct json_object *value)
{
	if (key ? json_object_object_add(to, key, value) :
		  json_object_array_add(to, value))
		mem_exhausted();
	return value;
}

struct json_object *json_start(void)
{
	return mem_check(json_object_new_object());
}

struct json_object *json_add_object(struct json_object *to, const char *key)
{
	return add(to, key, json_start());
}

struct json_object *json_add_array(struct json_object *to, const char *key)
{
	return add(to, key, mem_check(json_object_new_array()));
}

void json_add_text(struct json_object *to, const char *key, const char *text)
{
	char shown[TEXT_BYTES];

	text_escape(shown, sizeof(shown), text ? text : "");
	add(to, key, text ? mem_check(json_object_new_string(shown)) : NULL);
}

void json_add_step(struct json_object *to, const char *key, uint32_t job_id,
		   uint32_t step_id)
{
	char *text = mem_printf("%u.%u", job_id, step_id);

	json_add_text(to, key, text);
	free(text);
}

void json_add_number(struct json_object *to, const char *key, int64_t number)
{
	add(to, key, mem_check(json_object_new_int64(number)));
}

void json_add_known(struct json_object *to, const char *key, int64_t number)
{
	add(to, key, number ? mem_check(json_object_new_int64(number)) : NULL);
}

void json_add_bool(struct json_object *to, const char *key, bool value)
{
	add(to, key, mem_check(json_object_new_boolean(value)));
}

void json_add_milliseconds(struct json_object *to, const char *key, usec_t span)
{
	double milliseconds = (double) span / 1000;
	char *text = mem_printf("%.1f", milliseconds);

	add(to, key, mem_check(json_object_new_double_s(milliseconds, text)));
	free(text);
}

void json_print(struct json_object *object)
{
	puts(json_object_to_json_string_ext(object,
					    FORMAT | JSON_C_TO_STRING_PRETTY));
	json_object_put(object);
}

char *json_to_line(struct json_object *object)
{
	char *line = mem_strdup(json_object_to_json_string_ext(object, FORMAT));

	json_object_put(object);
	return line;
}
