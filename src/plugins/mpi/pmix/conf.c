/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A value that fails Slurm's type check stops the daemon. So our own keys are
 * plain text to Slurm, and are checked when a step starts; keys that we share
 * with stock mpi/pmix keep its types.
 */
#include "plugins/mpi/pmix/conf.h"

/* What mpi.conf says, as text; NULL where it says nothing. */
static char *configured[SETTING_COUNT];

static slurm_parser_enum_t slurm_type(const struct setting *setting)
{
	if (setting->stock && setting->type == SETTING_IS_SWITCH)
		return S_P_BOOLEAN;
	if (setting->stock && setting->type == SETTING_IS_NUMBER)
		return S_P_UINT32;
	return S_P_STRING;
}

static void list_options(s_p_options_t options[SETTING_COUNT + 1])
{
	size_t count = 0;

	for (size_t id = 0; id < SETTING_COUNT; id++)
		if (setting_table[id].key)
			options[count++] = (s_p_options_t){
				.key = (char *) setting_table[id].key,
				.type = slurm_type(&setting_table[id]),
			};
	options[count] = (s_p_options_t){ 0 };
}

void conf_declare(s_p_options_t **options, int *count)
{
	s_p_options_t ours[SETTING_COUNT + 1];

	list_options(ours);
	transfer_s_p_options(options, ours, count);
}

static char *read_key(const struct setting *setting, s_p_hashtbl_t *table)
{
	char *text = NULL;
	uint32_t number;
	bool on;

	switch (slurm_type(setting)) {
	case S_P_BOOLEAN:
		if (s_p_get_boolean(&on, setting->key, table))
			text = xstrdup(on ? "yes" : "no");
		break;
	case S_P_UINT32:
		if (s_p_get_uint32(&number, setting->key, table))
			text = xstrdup_printf("%u", number);
		break;
	default:
		s_p_get_string(&text, setting->key, table);
	}
	return text;
}

void conf_store(s_p_hashtbl_t *table)
{
	conf_clear();
	for (size_t id = 0; table && id < SETTING_COUNT; id++)
		if (setting_table[id].key)
			configured[id] = read_key(&setting_table[id], table);
}

s_p_hashtbl_t *conf_export(void)
{
	s_p_options_t options[SETTING_COUNT + 1];
	s_p_hashtbl_t *table;

	list_options(options);
	table = s_p_hashtbl_create(options);
	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		char problem[SETTING_ERROR_BYTES], *quoted;
		const char *key = setting_table[id].key;
		struct setting_value value;

		if (!configured[id])
			continue;
		/* Only the daemons export, so this is said once at start. */
		if (!setting_parse(id, key, configured[id], &value, problem))
			error("mpi/pmix_fab: mpi.conf: %s", problem);

		/* Slurm parses it again, and would stop at a space. */
		quoted = strchr(configured[id], '"') ?
				 xstrdup(configured[id]) :
				 xstrdup_printf("\"%s\"", configured[id]);
		s_p_parse_pair(table, key, quoted);
		xfree(quoted);
	}
	return table;
}

conf_list_t conf_printable(void)
{
	conf_list_t pairs = list_create(destroy_config_key_pair);

	for (size_t id = 0; id < SETTING_FIRST_IGNORED; id++) {
		const struct setting *setting = &setting_table[id];
		config_key_pair_t *pair;

		if (!setting->key)
			continue;
		pair = xmalloc(sizeof(*pair));
		pair->name = xstrdup(setting->key);
		pair->value = xstrdup(configured[id] ? configured[id] :
						       setting->fallback);
		list_append(pairs, pair);
	}
	return pairs;
}

void conf_clear(void)
{
	for (size_t id = 0; id < SETTING_COUNT; id++)
		xfree(configured[id]);
}

bool conf_switch(enum setting_id id)
{
	char problem[SETTING_ERROR_BYTES];
	struct setting_value value;

	return setting_resolve(id, configured[id], NULL, &value, problem) &&
	       value.number;
}

bool conf_resolve(struct settings *settings, char **env,
		  char error[SETTING_ERROR_BYTES])
{
	struct setting_value value;

	*settings = (struct settings){ 0 };
	for (enum setting_id id = 0; id < SETTING_FIRST_IGNORED; id++) {
		const char *variable = setting_table[id].variable;

		if (!setting_resolve(id, configured[id],
				     variable ? getenvp(env, variable) : NULL,
				     &value, error))
			return false;
		settings->text[id] = value.text[0] ? xstrdup(value.text) : NULL;
		settings->number[id] = value.number;
	}
	return true;
}

void conf_release(struct settings *settings)
{
	for (size_t id = 0; id < SETTING_COUNT; id++)
		xfree(settings->text[id]);
}
