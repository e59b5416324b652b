/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Jobs, their applications and parties, and where spawned ranks go. */
#include <string.h>

#include "host/cpus.h"
#include "job/layout.h"
#include "job/proc_set.h"
#include "job/spawn_plan.h"
#include "spawn/placement.h"
#include "unit.h"

#define RANKS 6

static const char *node_names[] = { "n1", "n2", "n3" };
static uint32_t rank_node[RANKS] = { 0, 1, 2, 0, 1, 0 };
static const char *program[] = { "a.out", "two words", "$(x)", NULL };

static struct step sample_step(void)
{
	return (struct step){
		.job_id = 7,
		.node_count = ARRAY_SIZE(node_names),
		.rank_count = RANKS,
		.node_names = node_names,
		.rank_node = rank_node,
		.cwd = "/",
		.multi_prog = "",
	};
}

static struct spawn_app app_on(const char *hosts, uint32_t size)
{
	return (struct spawn_app){ size, "a.out",    program,
				   3,	 .cwd = "/", .hosts = hosts };
}

/* Each digit of `want` is one number. */
static void expect_digits(const uint32_t *numbers, const char *want)
{
	char got[32] = "";

	for (size_t i = 0; want[i]; i++)
		got[i] = (char) ('0' + numbers[i]);
	ck_assert_str_eq(got, want);
}

static const struct {
	const char *text, *apps, *app_ranks, *last_command;
} multi_progs[] = {
	{ "0-2 a\n3-5 b x\n", "000111", "012012", "b x" },
	{ "0-2 a\r\n\r\n  # why\r\n\t3-5\t b x \r\n", "000111", "012012",
	  "b x" },
	{ "1,3-4 a\n* b", "101001", "001122", "b" },
	/* The first line to name a rank counts, and a line needs a rank. */
	{ "0-3 a\n2 never\n9 never\n2-4294967296 b\n", "000011", "012301",
	  "b" },
	{ "0 a \\\n1 x\n* b\n", "011111", "001234", "b" },
};

START_TEST(each_line_of_multi_prog_is_an_application)
{
	struct step step = sample_step();
	struct job *job;

	step.multi_prog = multi_progs[_i].text;
	job = job_create(&step, NULL, 0);
	ck_assert_uint_eq(job->app_count, 2);
	expect_digits(job->rank_app, multi_progs[_i].apps);
	expect_digits(job->app_rank, multi_progs[_i].app_ranks);
	ck_assert_str_eq(job->apps[1].command, multi_progs[_i].last_command);
	job_destroy(job);
}
END_TEST

START_TEST(a_job_survives_encoding_but_no_truncation)
{
	struct step step = sample_step();
	struct job *job = job_create(&step, NULL, 9), *copy;
	struct writer out = { 0 };
	struct job decoded;
	uint32_t count;

	put_record(&out, TYPE_OF(job), job);
	for (size_t len = 0; len < out.len; len++) {
		ck_assert(!record_decode(reader_of(out.data, len), TYPE_OF(job),
					 &decoded, NO_BOUNDS));
		record_free(TYPE_OF(job), &decoded);
	}
	ck_assert(record_decode(reader_of(out.data, out.len), TYPE_OF(job),
				&decoded, NO_BOUNDS));
	copy = job_adopt(&decoded);
	ck_assert_str_eq(copy->nspace, "slurm.pmix.7@0");
	ck_assert_uint_eq(copy->universe_size, 9);
	expect_digits(copy->local_rank, "000112");
	expect_digits(job_node_ranks(copy, 0, &count), "035");
	ck_assert_uint_eq(count, 3);
	job_destroy(copy);
	job_destroy(job);
	free(out.data);
}
END_TEST

/* `ranks` has a digit for each member, or * for all. */
static bool name_proc_set(const struct job *job, enum proc_set_kind kind,
			  const char *label, const char *ranks,
			  uint8_t name[PROC_SET_NAME_BYTES])
{
	struct member members[16];
	struct proc_set proc_set;

	for (size_t i = 0; ranks[i]; i++)
		members[i] = (struct member){
			job->nspace,
			ranks[i] == '*' ? RANK_ALL : (uint32_t) (ranks[i] - '0')
		};
	if (!proc_set_init(&proc_set, job, kind, label, members, strlen(ranks)))
		return false;
	memcpy(name, proc_set.name, PROC_SET_NAME_BYTES);
	proc_set_free(&proc_set);
	return true;
}

static const struct {
	const char *ranks, *other_ranks, *other_label;
	enum proc_set_kind other_kind;
	bool same;
} proc_sets[] = {
	{ "135", "5313", NULL, PROC_SET_FENCE, true },
	{ "*", "2*", NULL, PROC_SET_FENCE, true },
	{ "135", "134", NULL, PROC_SET_FENCE, false },
	{ "135", "135", NULL, PROC_SET_CONNECT, false },
	{ "135", "135", "group", PROC_SET_FENCE, false },
};

START_TEST(a_proc_set_is_named_by_what_it_is)
{
	struct step step = sample_step();
	struct job *job = job_create(&step, NULL, 0);
	uint8_t one[PROC_SET_NAME_BYTES], other[PROC_SET_NAME_BYTES];

	ck_assert(name_proc_set(job, PROC_SET_FENCE, NULL, proc_sets[_i].ranks,
				one));
	ck_assert(name_proc_set(job, proc_sets[_i].other_kind,
				proc_sets[_i].other_label,
				proc_sets[_i].other_ranks, other));
	ck_assert_int_eq(!memcmp(one, other, sizeof(one)), proc_sets[_i].same);
	ck_assert(!name_proc_set(job, PROC_SET_FENCE, NULL, "16", one));
	job_destroy(job);
}
END_TEST

START_TEST(a_plan_travels_as_text_up_to_its_limit)
{
	struct spawn_app app = app_on("n2", 3);
	struct spawn_plan plan = { .parent = "p",
				   .app_count = 1,
				   .apps = &app };
	char *text = spawn_plan_to_text(&plan), *long_text;
	struct spawn_plan *copy = spawn_plan_from_text(text);

	ck_assert_uint_eq(spawn_plan_size(copy), 3);
	ck_assert_str_eq(copy->apps[0].argv[1], "two words");
	ck_assert_str_eq(copy->apps[0].argv[2], "$(x)");
	ck_assert_ptr_null(copy->apps[0].argv[3]);
	ck_assert_ptr_null(spawn_plan_from_text(text + 4));

	app.cwd = long_text = mem_printf("%*s", SPAWN_PLAN_MAX, "");
	ck_assert_ptr_null(spawn_plan_to_text(&plan));
	spawn_plan_destroy(copy);
	free(long_text);
	free(text);
}
END_TEST

/* The job leaves no slot free on n1, two on n2 and one on n3. */
static const struct {
	const char *hosts, *nodes, *free_after, *problem, *map_by, *rank_by;
} spawns[] = {
	{ "", "11", .free_after = "0(x2),1(x1)" },
	{ "", "11201", .free_after = "0(x3)" },
	{ " N3.example.org:2 , n2,", "221", .free_after = "0(x1),1(x1),0(x1)" },
	{ "n3:1,n2:2", "211", .free_after = "0(x3)" },
	{ "n3:*,n2:*", "2112", .free_after = "0(x3)" },
	{ "localhost", "00", .free_after = "0(x1),2(x1),1(x1)" },
	{ "", "121", "0(x3)", .map_by = "node" },
	{ "", "112", "0(x3)", .map_by = "NODE", .rank_by = "slot" },
	{ "", "0011", "0(x2),1(x1)", .map_by = "ppr:2:node" },
	{ "", "1111", "0(x1),2(x1),1(x1)", "only 3 of its 4",
	  .map_by = ":nooversubscribe" },
	{ "n2,n", "1", "0(x1),2(x1),1(x1)", .problem = "the host n is not in" },
	{ "n2:two", "1", "0(x1),2(x1),1(x1)",
	  .problem = "n2:two makes no sense" },
};

START_TEST(spawned_ranks_fill_free_slots_first)
{
	struct allocated_node allocated[] = { { "n1", 3, NO_HET_GROUP },
					      { "n2", 4, NO_HET_GROUP },
					      { "n3", 2, NO_HET_GROUP } };
	struct spawn_app app =
		app_on(spawns[_i].hosts, (uint32_t) strlen(spawns[_i].nodes));
	struct spawn_plan plan = { .app_count = 1, .apps = &app };
	struct step step = sample_step();
	struct job *job = job_create(&step, NULL, 0);
	struct placement *placement;
	char *problem, *free_slots;
	struct rank_slot *rank_slots;

	if (spawns[_i].map_by)
		ck_assert(layout_read_mapping(&app.layout, spawns[_i].map_by));
	if (spawns[_i].rank_by)
		ck_assert(layout_read_ranking(&app.layout, spawns[_i].rank_by));
	step.allocated = allocated;
	step.allocated_count = ARRAY_SIZE(allocated);
	ck_assert_uint_eq(step_slot_count(&step), 9);
	placement = placement_create(&step, job, NULL);
	rank_slots = placement_take(placement, &plan, "n1", &problem);
	if (spawns[_i].problem)
		ck_assert_ptr_nonnull(strstr(problem, spawns[_i].problem));
	for (uint32_t i = 0; !spawns[_i].problem && i < app.size; i++)
		ck_assert_uint_eq(rank_slots[i].node,
				  (uint32_t) spawns[_i].nodes[i] - '0');
	free_slots = placement_free_slots(placement);
	ck_assert_str_eq(free_slots, spawns[_i].free_after);

	free(free_slots);
	free(problem);
	free(rank_slots);
	placement_destroy(placement);
	job_destroy(job);
}
END_TEST

static const struct {
	const char *text, *hosts;
	unsigned bad_line;
} hostfiles[] = {
	{ "a\nb slots=2\n", .hosts = "a:*,b:2" },
	{ "\xef\xbb\xbf# ours\r\n a  SLOTS = 3 \r\n\r\nb:4 # four",
	  .hosts = "a:3,b:4" },
	{ "a max_slots=5\rb\r", .hosts = "a:5,b:*" },
	{ "\n", .hosts = "" },
	{ "a\nb slots=many\n", .bad_line = 2 },
	{ "a,b\n", .bad_line = 1 },
};

START_TEST(a_host_file_is_read_as_people_type_it)
{
	unsigned line;
	char *hosts = layout_read_hostfile(hostfiles[_i].text, "*", &line);

	ck_assert_pstr_eq(hosts, hostfiles[_i].hosts);
	if (!hosts)
		ck_assert_uint_eq(line, hostfiles[_i].bad_line);
	free(hosts);
}
END_TEST

/* On two packages of four cores with two threads each. */
static const struct {
	const char *map_by, *bind_to;
	uint32_t slot;
	const char *cpus;
} bindings[] = {
	{ "slot", "hwthread", 3, "3" },	 { "slot", "core", 1, "2-3" },
	{ "slot", "core", 9, "2-3" },	 { "slot:pe=2", "core", 1, "4-7" },
	{ "slot", "package", 3, "0-7" }, { "slot", "package", 4, "8-15" },
	{ "package", "core", 1, "8-9" }, { "package", "core", 2, "2-3" },
	{ "slot", "l3cache", 1, "2-3" },
};

START_TEST(a_slot_has_its_own_cpus)
{
	struct layout layout = { 0 };
	hwloc_topology_t topology;
	hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
	char list[32];

	ck_assert(layout_read_mapping(&layout, bindings[_i].map_by) &&
		  layout_read_binding(&layout, bindings[_i].bind_to));
	ck_assert(
		!hwloc_topology_init(&topology) &&
		!hwloc_topology_set_synthetic(topology, "pack:2 core:4 pu:2") &&
		!hwloc_topology_load(topology));
	hwloc_bitmap_set_range(cpus, 0, 15);
	cpus_of_slot(topology, &layout, bindings[_i].slot, cpus);
	hwloc_bitmap_list_snprintf(list, sizeof(list), cpus);
	ck_assert_str_eq(list, bindings[_i].cpus);
	hwloc_bitmap_free(cpus);
	hwloc_topology_destroy(topology);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_line_of_multi_prog_is_an_application, 0,
			    ARRAY_SIZE(multi_progs));
	tcase_add_test(tests, a_job_survives_encoding_but_no_truncation);
	tcase_add_loop_test(tests, a_proc_set_is_named_by_what_it_is, 0,
			    ARRAY_SIZE(proc_sets));
	tcase_add_test(tests, a_plan_travels_as_text_up_to_its_limit);
	tcase_add_loop_test(tests, spawned_ranks_fill_free_slots_first, 0,
			    ARRAY_SIZE(spawns));
	tcase_add_loop_test(tests, a_host_file_is_read_as_people_type_it, 0,
			    ARRAY_SIZE(hostfiles));
	tcase_add_loop_test(tests, a_slot_has_its_own_cpus, 0,
			    ARRAY_SIZE(bindings));
}
