/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Settings and mpi.conf as people type them, and the manual's list of them. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conf/conf_file.h"
#include "unit.h"
#include "util/file.h"
#include "util/mem.h"

#define REFUSED UINT32_MAX

static const struct {
	enum setting_id id;
	const char *typed;
	uint32_t number;
} values[] = {
	{ SETTING_TRANSPORT, " TCP\r", TRANSPORT_TCP },
	{ SETTING_TRANSPORT, "'Fabric'", TRANSPORT_FABRIC },
	{ SETTING_TRANSPORT, "\" \"", TRANSPORT_AUTO },
	{ SETTING_TRANSPORT, "tcp,fabric", REFUSED },
	{ SETTING_STATS, "Yes", 1 },
	{ SETTING_STATS, "TRUE ", 1 },
	{ SETTING_STATS, "1", 1 },
	{ SETTING_PMI, "off", 0 },
	{ SETTING_PMI, "2", REFUSED },
	{ SETTING_DEBUG, "yes", 1 },
	{ SETTING_TIMEOUT, " 060 ", 60 },
	{ SETTING_TIMEOUT, "0", 300 },
	/* As stock mpi/pmix reads them. */
	{ SETTING_TIMEOUT, "600s", 600 },
	{ SETTING_TIMEOUT, "600.0", 600 },
	{ SETTING_TIMEOUT, "+7", 7 },
	{ SETTING_TIMEOUT, "-1", 300 },
	{ SETTING_TIMEOUT, "soon", 300 },
	{ SETTING_DIRECT_CONN, "perhaps", 1 },
	{ SETTING_DIRECT_CONN, "FALSE", 0 },
	{ SETTING_TMPDIR, "tmp", 0 },
	{ SETTING_ENV, "A=1;B", 0 },
	{ SETTING_NOTICE, "0", 0 },
	{ SETTING_NOTICE, "5m", REFUSED },
	{ SETTING_LIBRARY_PATH, " \"/a b:/c/\"\r", 0 },
	{ SETTING_LIBRARY_PATH, "/a:", REFUSED },
	{ SETTING_LIBRARY_PATH, "/a:lib", REFUSED },
	{ SETTING_LIBRARY_PATH, "/a :/b", REFUSED },
	{ SETTING_LIBRARY_PATH, "/a;lib", REFUSED },
};

START_TEST(a_value_is_understood_or_refused_by_name)
{
	char error[SETTING_ERROR_BYTES];
	struct setting_value value;

	if (setting_parse(values[_i].id, "Name", values[_i].typed, &value,
			  error)) {
		ck_assert_uint_eq(value.number, values[_i].number);
		return;
	}
	ck_assert_uint_eq(values[_i].number, REFUSED);
	ck_assert_ptr_eq(strstr(error, "Name="), error);
	ck_assert_ptr_nonnull(strstr(error, values[_i].typed));
}
END_TEST

static const struct {
	const char *text, *timeout, *problem;
} files[] = {
	{ "PMIxTimeout=60", "60", NULL },
	{ "\r\n# why\r\n  pmixtimeout = \"60\" # long\r\n\r\n", "60", NULL },
	{ "PMIxTimeout=\\\n60\n", "60", NULL },
	{ "PMIxTimeout=1\nPMIxTimeout=1k\n", "1024", NULL },
	{ "PMIxTimeOut\n", NULL, "line 1: Slurm skips \"PMIxTimeOut\"" },
	{ "\nPMIxTimout=60", NULL, "line 2: Slurm skips the unknown key" },
	{ "SLURM_PMIX_TIMEOUT=60", NULL, "did you mean PMIxTimeout?" },
	{ "\xef\xbb\xbfPMIxTimeout=60", NULL, "byte order mark" },
	{ "PMIxTimeout=60s", NULL, "stops slurmd" },
	{ "PMIxDirectConn=on", NULL, "use yes or no" },
	{ "PMIxTimeout=60 PMIxDebug=1", "60", "each key on its own line" },
	{ "include /no/such/file", NULL, "cannot be read" },
};

START_TEST(a_file_is_read_as_slurm_does_and_its_mistakes_named)
{
	int fd = memfd_create("mpi.conf", 0);
	char *path = mem_printf("/proc/self/fd/%d", fd);
	struct conf_file conf;

	dprintf(fd, "%s", files[_i].text);
	conf_file_read(&conf, path);
	ck_assert_pstr_eq(conf.typed[SETTING_TIMEOUT], files[_i].timeout);
	ck_assert_uint_eq(conf.problem_count, files[_i].problem != NULL);
	if (files[_i].problem)
		ck_assert_ptr_nonnull(
			strstr(conf.problems[0], files[_i].problem));
	conf_file_free(&conf);
	free(path);
	close(fd);
}
END_TEST

/* What lies between the two .TP that `name` stands between. */
static char *manual_entry(const char *name)
{
	static char page[1 << 15];
	char *mark = mem_printf("\\fB%s\\fP", name);
	const char *start, *end;

	ck_assert(file_read_start(SETTINGS_PAGE, page, sizeof(page)));
	for (start = page; (start = strstr(start + 1, "\n.TP\n"));) {
		const char *found = strstr(start, mark);

		if (found && found < strchr(start + strlen("\n.TP\n"), '\n'))
			break;
	}
	free(mark);
	ck_assert_msg(start, "the manual lacks %s", name);
	end = strstr(start + 1, "\n.TP\n");
	return mem_check(
		strndup(start, end ? (size_t) (end - start) : SIZE_MAX));
}

START_TEST(the_manual_has_each_setting_as_the_table_does)
{
	const struct setting *setting = &setting_table[_i];
	const char *parts[] = { setting->variable, setting->help,
				setting->fallback };
	char *entry =
		manual_entry(setting->key ? setting->key : setting->variable);

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		ck_assert_msg(!parts[i] || strstr(entry, parts[i]),
			      "'%s' is not in%s", parts[i], entry);
	free(entry);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_value_is_understood_or_refused_by_name, 0,
			    ARRAY_SIZE(values));
	tcase_add_loop_test(tests,
			    a_file_is_read_as_slurm_does_and_its_mistakes_named,
			    0, ARRAY_SIZE(files));
	tcase_add_loop_test(tests,
			    the_manual_has_each_setting_as_the_table_does, 0,
			    SETTING_COUNT);
}
