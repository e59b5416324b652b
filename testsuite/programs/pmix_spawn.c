/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix_spawn CHECK...: spawn this program and work with it. A child's first
 * argument is "child", and it prints "child N ok".
 */
#include <limits.h>

#include "two_jobs.h"

/* A shell, or srun's own parser, would change each of these. */
#define HOSTILE "$(touch hacked); `touch hacked` 'a \"b\" \\ %t\n*"
#define ODD_DIRECTORY "odd $dir; 'x"

static char self[PATH_MAX];

static pmix_app_t app_of(const char *program, int size, const char **argv)
{
	return (pmix_app_t){ .cmd = (char *) program,
			     .argv = (char **) argv,
			     .maxprocs = size };
}

/* Rank 0 spawns, and all learn the new job's name. It is never freed. */
static const char *spawn_together(const pmix_app_t *apps, size_t count)
{
	static unsigned spawned;
	pmix_nspace_t child;
	pmix_pdata_t found;
	pmix_key_t key;

	snprintf(key, sizeof(key), "%s.child.%u", me.nspace, spawned++);
	if (!me.rank) {
		CHECK(PMIx_Spawn(NULL, 0, apps, count, child));
		CHECK(publish(key, child, PMIX_RANGE_SESSION,
			      PMIX_PERSIST_SESSION));
	}
	CHECK(lookup(key, PMIX_RANGE_SESSION, 60, &found));
	return found.value.data.string;
}

static const char *spawn_self(int size, const char *check)
{
	pmix_app_t app = app_of(self, size,
				(const char *[]){ self, "child", check, NULL });

	return spawn_together(&app, 1);
}

static const char *parent(void)
{
	return get_from(me, PMIX_PARENT_ID, PMIX_PROC)->data.proc->nspace;
}

static void check_basic(void)
{
	const char *child = spawn_self(2, "meet");

	expect_equal("the child's size", size_of_job(child), 2);
	work_with(child, false);
}

static void meet_parent(void)
{
	work_with(parent(), false);
}

static void check_thorough(void)
{
	work_with(spawn_self(3, "meet-thoroughly"), true);
}

static void meet_parent_thoroughly(void)
{
	work_with(parent(), true);
}

static void check_nested(void)
{
	spawn_self(1, "basic");
}

/* Two applications, each with its own host, directory and variables. */
static void check_data(void)
{
	const char *first[] = {
		self, "data", HOSTILE, "", ":", "--help", NULL
	};
	const char *env[] = { "TEST_GIVEN=" HOSTILE, NULL };
	pmix_envar_t variable = { (char *) "TEST_GIVEN", (char *) "set", ':' };
	pmix_info_t first_info[] = {
		info_of(PMIX_HOST, "n3", PMIX_STRING),
		info_of(PMIX_WDIR, ODD_DIRECTORY, PMIX_STRING),
	};
	pmix_info_t second_info[] = {
		info_of(PMIX_HOST, "n1", PMIX_STRING),
		info_of(PMIX_SET_ENVAR, &variable, PMIX_ENVAR),
	};
	pmix_app_t apps[] = {
		app_of(self, 2, first),
		app_of(self, 1, (const char *[]){ self, "data", NULL }),
	};

	REQUIRE(me.rank || !mkdir(ODD_DIRECTORY, 0700), "cannot make it");
	apps[0].env = (char **) env;
	apps[0].info = first_info;
	apps[0].ninfo = COUNT(first_info);
	apps[1].info = second_info;
	apps[1].ninfo = COUNT(second_info);
	work_with(spawn_together(apps, COUNT(apps)), false);
}

static void expect_data(int argc, char **argv)
{
	bool first = me.rank < 2;
	char cwd[PATH_MAX];

	expect_number(me.rank, PMIX_APPNUM, PMIX_UINT32, !first);
	expect_number(me.rank, PMIX_APP_RANK, PMIX_PROC_RANK, me.rank % 2);
	expect_same("the host", host_name(), first ? "n3" : "n1");
	expect_same("the variable", getenv("TEST_GIVEN"),
		    first ? HOSTILE : "set");
	expect_same("an inherited variable", getenv("TEST_INHERITED"), "yes");
	REQUIRE(getcwd(cwd, sizeof(cwd)) &&
			!strcmp(basename(cwd), ODD_DIRECTORY) == first,
		"the directory is %s", cwd);
	expect_equal("the argument count", argc, first ? 6 : 2);
	if (first) {
		expect_same("an argument", argv[2], HOSTILE);
		expect_same("an argument", argv[3], "");
		expect_same("an argument", argv[4], ":");
		expect_same("an argument", argv[5], "--help");
	}
	meet_parent();
}

static void expect_refusal(const char *program, int size, const char *key,
			   const char *text)
{
	pmix_app_t app =
		app_of(program, size, (const char *[]){ program, NULL });
	pmix_info_t info = info_of(key, text, PMIX_STRING);
	pmix_nspace_t child;

	EXPECT(PMIx_Spawn(&info, 1, &app, 1, child),
	       PMIX_ERR_JOB_FAILED_TO_LAUNCH);
}

static void check_refusals(void)
{
	expect_refusal("/no/such/program", 2, PMIX_WDIR, "/");
	expect_refusal("true", 1, PMIX_WDIR, "/no/such/directory");
	expect_refusal("true", 1, PMIX_HOST, "elsewhere");
	expect_refusal("true", 10000000, PMIX_WDIR, "/");
}

static void stay(void)
{
	counter_raise("running");
	for (;;)
		pause();
}

static void spawn_and_stay(void)
{
	spawn_self(2, "stay");
	stay();
}

static void spawn_two_deep_and_stay(void)
{
	spawn_self(1, "spawn-and-stay");
	stay();
}

static void abort_when_told(void)
{
	counter_await("running", 1);
	PMIx_Abort(42, "the child gives up", NULL, 0);
}

static void spawn_aborting(void)
{
	spawn_self(1, "abort");
	stay();
}

static void outlive_parent(void)
{
	sleep_ms(1500);
}

static void spawn_and_leave(void)
{
	spawn_self(1, "outlive");
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "basic", check_basic },
		{ "meet", meet_parent },
		{ "thorough", check_thorough },
		{ "meet-thoroughly", meet_parent_thoroughly },
		{ "nested", check_nested },
		{ "applications", check_data },
		{ "refusals", check_refusals },
		{ "stay", stay },
		{ "spawn-and-stay", spawn_and_stay },
		{ "family", spawn_two_deep_and_stay },
		{ "abort", abort_when_told },
		{ "spawn-aborting", spawn_aborting },
		{ "outlive", outlive_parent },
		{ "spawn-and-leave", spawn_and_leave },
		{ 0 },
	};

	REQUIRE(argc > 1 && realpath("/proc/self/exe", self),
		"usage: pmix_spawn CHECK...");
	client_init();
	if (!strcmp(argv[1], "data")) {
		expect_data(argc, argv);
	} else if (!strcmp(argv[1], "child")) {
		run_modes(modes, argv + 2);
	} else {
		run_modes(modes, argv + 1);
		return client_finish();
	}
	CHECK(PMIx_Finalize(NULL, 0));
	printf("child %u ok\n", me.rank);
	return EXIT_SUCCESS;
}
