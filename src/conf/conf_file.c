/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * It takes each line as Slurm does, and notes where that is not what the
 * writer meant: Slurm skips what it does not know without a word.
 */
#include "conf/conf_file.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "util/builder.h"
#include "util/mem.h"
#include "util/text.h"

#define INCLUDE_DEPTH_MAX 8
#define PROBLEMS_MAX 100
#define SHOWN_BYTES 128
#define KEY_MAX 63
#define TYPO_DISTANCE_MAX 3
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACES " \t"

struct place {
	struct conf_file *conf;
	const char *path;
	unsigned line;
	unsigned depth;
};

static void read_file(struct conf_file *conf, const char *path, unsigned depth);

static PRINTF_LIKE(2, 3) void note(const struct place *at, const char *format,
				   ...)
{
	struct conf_file *conf = at->conf;
	char shown[SETTING_ERROR_BYTES];
	va_list args;
	char *text;

	if (conf->problem_count == PROBLEMS_MAX)
		return;
	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	text_escape(shown, sizeof(shown), text);
	free(text);

	conf->problems = mem_resize(conf->problems, conf->problem_count + 1,
				    sizeof(*conf->problems));
	conf->problems[conf->problem_count++] =
		at->line ? mem_printf("%s line %u: %s", at->path, at->line,
				      shown) :
			   mem_printf("%s: %s", at->path, shown);
}

static size_t edit_distance(const char *typed, const char *key)
{
	size_t row[KEY_MAX + 1], len = strnlen(key, KEY_MAX);

	for (size_t j = 0; j <= len; j++)
		row[j] = j;
	for (size_t i = 0; typed[i]; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= len; j++) {
			size_t above = row[j];
			size_t swap =
				strncasecmp(typed + i, key + j - 1, 1) != 0;

			row[j] = MIN(MIN(above, row[j - 1]) + 1,
				     diagonal + swap);
			diagonal = above;
		}
	}
	return row[len];
}

/* The setting with the key, or else variable, that is most like `typed`. */
static enum setting_id find_nearest(const char *typed, bool is_key)
{
	enum setting_id nearest = SETTING_COUNT;
	size_t best = TYPO_DISTANCE_MAX + 1;

	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		const struct setting *setting = &setting_table[id];
		const char *name = is_key ? setting->key : setting->variable;
		size_t distance = name ? edit_distance(typed, name) : SIZE_MAX;

		if (name && setting->variable &&
		    !strcasecmp(typed, setting->variable))
			distance = 0;
		if (distance < best) {
			best = distance;
			nearest = id;
		}
	}
	return nearest;
}

const char *conf_nearest_variable(const char *name)
{
	enum setting_id id = find_nearest(name, false);

	return id == SETTING_COUNT ? NULL : setting_table[id].variable;
}

/* The setting that `key` names, or SETTING_COUNT after noting a problem. */
static enum setting_id find_key(const struct place *at, const char *key)
{
	enum setting_id id = find_nearest(key, true);

	if (id == SETTING_COUNT)
		note(at, "Slurm skips the unknown key %s", key);
	else if (strcasecmp(key, setting_table[id].key) != 0)
		note(at, "Slurm skips the unknown key %s: did you mean %s?",
		     key, setting_table[id].key);
	else
		return id;
	return SETTING_COUNT;
}

/* Slurm's numbers are C's, with k for 1,024 and two words for the largest. */
static char *slurm_number(const char *value)
{
	char *end;
	unsigned long long number = strtoull(value, &end, 0);

	if (number <= UINT32_MAX && (*end == 'k' || *end == 'K')) {
		number *= 1024;
		end++;
	}
	if (!strcasecmp(value, "unlimited") || !strcasecmp(value, "infinite"))
		number = UINT32_MAX;
	else if (*end || *value == '-' || number > UINT32_MAX)
		return NULL;
	return mem_printf("%llu", number);
}

/* What the plugin gets. NULL if Slurm refuses it, which ends the daemon. */
static char *slurm_value(const struct setting *setting, const char *value)
{
	static const char *const words[] = { "yes", "no",   "true", "false",
					     "up",  "down", "1",    "0" };

	if (setting->stock && setting->type == SETTING_IS_NUMBER)
		return slurm_number(value);
	if (!setting->stock || setting->type != SETTING_IS_SWITCH)
		return mem_strdup(value);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return mem_strdup(value);
	return NULL;
}

static void read_value(const struct place *at, enum setting_id id, char *value)
{
	const struct setting *setting = &setting_table[id];
	char error[SETTING_ERROR_BYTES];
	struct setting_value parsed;
	char *rest, *taken;

	if (!*value)
		return;
	if (*value == '"' && (rest = strchr(value + 1, '"')) &&
	    strchr(SPACES, rest[1]))
		value++;
	else
		rest = value + strcspn(value, SPACES);
	if (*rest)
		*rest++ = '\0';
	if (*(rest = text_trim(rest)))
		note(at,
		     "Slurm skips \"%s\": put each key on its own line, and a value with spaces in double quotes",
		     rest);

	if (!(taken = slurm_value(setting, value))) {
		note(at, "%s=%s stops slurmd and slurmctld: use %s",
		     setting->key, value,
		     setting->type == SETTING_IS_SWITCH ? "yes or no" :
							  "a whole number");
		return;
	}
	if (!setting_parse(id, setting->key, taken, &parsed, error))
		note(at, "%s", error);
	free(at->conf->typed[id]);
	at->conf->typed[id] = taken;
}

static char *path_beside(const char *file, const char *name)
{
	char *copy = mem_strdup(file);
	char *path = *name == '/' ? mem_strdup(name) :
				    mem_printf("%s/%s", dirname(copy), name);

	free(copy);
	return path;
}

/* NOLINTNEXTLINE(misc-no-recursion): INCLUDE_DEPTH_MAX bounds it */
static void read_line(const struct place *at, char *line)
{
	enum setting_id id;
	char *value;

	if (text_starts_with(line, BYTE_ORDER_MARK)) {
		if (*text_trim(line + strlen(BYTE_ORDER_MARK)))
			note(at,
			     "Slurm skips this line, as it starts with a byte order mark: save the file without one");
		return;
	}
	if (!*(line = text_trim(line)))
		return;

	if (strcspn(line, SPACES) == strlen("include") &&
	    !strncasecmp(line, "include", strlen("include"))) {
		char *path = path_beside(at->path,
					 text_trim(line + strlen("include")));

		if (at->depth < INCLUDE_DEPTH_MAX)
			read_file(at->conf, path, at->depth + 1);
		else
			note(at, "files include each other too deeply");
		free(path);
	} else if ((value = strchr(line, '='))) {
		*value++ = '\0';
		if ((id = find_key(at, text_trim(line))) != SETTING_COUNT)
			read_value(at, id, text_trim(value));
	} else {
		note(at, "Slurm skips \"%s\": write Key=value", line);
	}
}

static bool is_blank(const char *rest)
{
	rest += strspn(rest, SPACES "\r\n");
	return !*rest || *rest == '#';
}

/*
 * Adds a line without its comment and escapes. Returns whether it ends in a
 * backslash, so that the next one continues it.
 */
static bool add_line(struct writer *whole, const char *line)
{
	for (; *line && *line != '#'; line++) {
		if (*line == '\\' && line[1] != '#' && is_blank(line + 1))
			return true;
		if (*line == '\\')
			line++;
		put_raw(whole, line, 1);
	}
	return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static void end_line(const struct place *at, struct writer *whole)
{
	char *line = builder_finish(whole);

	*whole = (struct writer){ 0 };
	read_line(at, line);
	free(line);
}

/* NOLINTNEXTLINE(misc-no-recursion): as above */
static void read_file(struct conf_file *conf, const char *path, unsigned depth)
{
	struct place at = { .conf = conf, .path = path, .depth = depth };
	FILE *file = fopen(path, "re");
	struct writer whole = { 0 };
	char *line = NULL;
	size_t size = 0;
	ssize_t len;

	if (!file) {
		if (errno != ENOENT || depth)
			note(&at, "cannot be read: %s", strerror(errno));
		return;
	}
	conf->exists = true;
	while ((len = getline(&line, &size, file)) >= 0) {
		at.line++;
		if (strlen(line) != (size_t) len) {
			note(&at,
			     "this is not plain text: save the file as ASCII or UTF-8");
			break;
		}
		if (!add_line(&whole, line))
			end_line(&at, &whole);
	}
	if (ferror(file))
		note(&at, "cannot be read: %s", strerror(errno));
	end_line(&at, &whole);
	free(line);
	(void) fclose(file);
}

static char *default_path(void)
{
	/* The last is where slurmd keeps what it got from slurmctld. */
	static const char *const usual[] = {
		"/etc/slurm/slurm.conf",
		(SLURM_PREFIX "/etc/slurm.conf"),
		"/run/slurm/conf/slurm.conf",
	};
	const char *slurm_conf = getenv("SLURM_CONF");

	for (size_t i = 0; !slurm_conf && i < ARRAY_SIZE(usual); i++)
		if (!access(usual[i], F_OK))
			slurm_conf = usual[i];
	return path_beside(slurm_conf ? slurm_conf : usual[0], "mpi.conf");
}

void conf_file_read(struct conf_file *conf, const char *path)
{
	*conf = (struct conf_file){ .path = path ? mem_strdup(path) :
						   default_path() };
	read_file(conf, conf->path, 0);
}

void conf_file_free(struct conf_file *conf)
{
	for (size_t i = 0; i < SETTING_COUNT; i++)
		free(conf->typed[i]);
	for (size_t i = 0; i < conf->problem_count; i++)
		free(conf->problems[i]);
	free(conf->problems);
	free(conf->path);
}

bool conf_file_resolve(const struct conf_file *conf, enum setting_id id,
		       struct setting_value *value,
		       char error[SETTING_ERROR_BYTES])
{
	const char *variable = setting_table[id].variable;

	return setting_resolve(id, conf->typed[id],
			       variable ? getenv(variable) : NULL, value,
			       error);
}
