/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * mpi_dynamic CHECK...: names, connect and spawn, for any MPI. A spawned rank
 * prints "child N ok".
 */
#include <limits.h>
#include <mpi.h>
#include <sched.h>

#include "modes.h"
#include "mpi_finish.h"

#define SERVICE "test-service"

static char self[PATH_MAX];
static int rank, size;

static int rank_in(MPI_Comm comm)
{
	int result;

	MPI_Comm_rank(comm, &result);
	return result;
}

static void expect_sum(MPI_Comm comm)
{
	int own = rank_in(comm) + 1, count, sum;

	MPI_Comm_size(comm, &count);
	MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, comm);
	expect_equal("the sum", sum, count * (count + 1) / 2);
}

/* Each side gets the sum of the other's numbers. */
static void work_across(MPI_Comm other, bool high)
{
	int own = rank_in(other) + 1, count, sum;
	MPI_Comm merged;

	MPI_Comm_remote_size(other, &count);
	MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, other);
	expect_equal("the other side's sum", sum, count * (count + 1) / 2);
	MPI_Intercomm_merge(other, high, &merged);
	expect_sum(merged);
	MPI_Comm_free(&merged);
	MPI_Comm_disconnect(&other);
}

static int attribute(int key)
{
	int *value, found;

	MPI_Comm_get_attr(MPI_COMM_WORLD, key, (void *) &value, &found);
	REQUIRE(found, "the attribute %d is not set", key);
	return *value;
}

static void check_world(void)
{
	REQUIRE(size > 1, "this rank is a job of its own");
	expect_sum(MPI_COMM_WORLD);
}

static void print_attributes(void)
{
	MPI_Comm node;

	MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0,
			    MPI_INFO_NULL, &node);
	printf("%d: application %d, universe %d, local rank %d\n", rank,
	       attribute(MPI_APPNUM), attribute(MPI_UNIVERSE_SIZE),
	       rank_in(node));
	MPI_Comm_free(&node);
}

static bool find_service(char port[MPI_MAX_PORT_NAME])
{
	return MPI_Lookup_name(SERVICE, MPI_INFO_NULL, port) == MPI_SUCCESS;
}

static void check_names(void)
{
	char port[MPI_MAX_PORT_NAME] = "";

	if (!rank)
		REQUIRE(!MPI_Publish_name(SERVICE, MPI_INFO_NULL, "a-port"),
			"cannot publish");
	MPI_Barrier(MPI_COMM_WORLD);
	REQUIRE(find_service(port), "the name is not found");
	expect_same("the port", port, "a-port");
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		REQUIRE(!MPI_Unpublish_name(SERVICE, MPI_INFO_NULL, port),
			"cannot unpublish");
	MPI_Barrier(MPI_COMM_WORLD);
	REQUIRE(!find_service(port), "the name is still there");
	MPI_Barrier(MPI_COMM_WORLD);
}

static void serve(MPI_Comm comm)
{
	char port[MPI_MAX_PORT_NAME] = "";
	MPI_Comm clients;

	if (!rank_in(comm))
		REQUIRE(!MPI_Open_port(MPI_INFO_NULL, port) &&
				!MPI_Publish_name(SERVICE, MPI_INFO_NULL, port),
			"cannot publish a port");
	REQUIRE(!MPI_Comm_accept(port, MPI_INFO_NULL, 0, comm, &clients),
		"cannot accept");
	if (!rank_in(comm))
		MPI_Unpublish_name(SERVICE, MPI_INFO_NULL, port);
	work_across(clients, false);
}

static void visit(MPI_Comm comm)
{
	char port[MPI_MAX_PORT_NAME] = "";
	MPI_Comm server;

	for (int tries = 0; !rank_in(comm) && !find_service(port); tries++) {
		REQUIRE(tries < 600, "the server never came");
		sleep_ms(50);
	}
	REQUIRE(!MPI_Comm_connect(port, MPI_INFO_NULL, 0, comm, &server),
		"cannot connect");
	work_across(server, true);
}

static void be_server(void)
{
	serve(MPI_COMM_WORLD);
}

static void be_client(void)
{
	visit(MPI_COMM_WORLD);
}

static void check_connect(void)
{
	MPI_Comm half;

	MPI_Comm_split(MPI_COMM_WORLD, rank < size / 2, rank, &half);
	(rank < size / 2 ? serve : visit)(half);
	MPI_Comm_free(&half);
}

static void spawn(int count, const char *check)
{
	char *argv[] = { (char *) check, NULL };
	MPI_Comm children;

	REQUIRE(!MPI_Comm_spawn(self, argv, count, MPI_INFO_NULL, 0,
				MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE),
		"cannot spawn");
	work_across(children, false);
}

static void await_go(void)
{
	counter_raise("ready");
	counter_await("go", 1);
}

static void check_spawn(void)
{
	spawn(2, "world");
}

static void check_nested(void)
{
	spawn(1, "spawn");
}

static void check_multiple(void)
{
	char *first[] = { (char *) "first", NULL };
	char *second[] = { (char *) "second", NULL };
	char *programs[] = { self, self }, **argvs[] = { first, second };
	MPI_Info infos[] = { MPI_INFO_NULL, MPI_INFO_NULL };
	int counts[] = { 1, 1 };
	MPI_Comm children;

	MPI_Info_create(&infos[1]);
	MPI_Info_set(infos[1], "host", "n2");
	MPI_Info_set(infos[1], "wdir", "/usr");
	REQUIRE(!MPI_Comm_spawn_multiple(2, programs, argvs, counts, infos, 0,
					 MPI_COMM_WORLD, &children,
					 MPI_ERRCODES_IGNORE),
		"cannot spawn");
	work_across(children, false);
	MPI_Info_free(&infos[1]);
}

static void be_first(void)
{
	expect_equal("the application", attribute(MPI_APPNUM), 0);
}

static void be_second(void)
{
	char cwd[PATH_MAX];

	expect_equal("the application", attribute(MPI_APPNUM), 1);
	expect_same("the host", host_name(), "n2");
	expect_same("the directory", getcwd(cwd, sizeof(cwd)), "/usr");
}

/* TEST_INFO has lines of KEY=VALUE. */
static void check_directed(void)
{
	char *argv[] = { (char *) "place", NULL };
	char *lines = strdupa(env_text("TEST_INFO")), *value;
	MPI_Comm children;
	MPI_Info info;
	int error;

	MPI_Info_create(&info);
	while ((value = strsep(&lines, "\n"))) {
		const char *key = strsep(&value, "=");

		MPI_Info_set(info, key, value);
	}
	error = MPI_Comm_spawn(self, argv, (int) env_number("TEST_CHILDREN"),
			       info, 0, MPI_COMM_WORLD, &children,
			       MPI_ERRCODES_IGNORE);
	if (error)
		puts("refused");
	else
		work_across(children, false);
	MPI_Info_free(&info);
}

static void print_place(void)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	printf("place %d %s %d\n", rank, host_name(), CPU_COUNT(&cpus));
}

static void check_refusal(void)
{
	static const char *const programs[] = { "/no/such/program", "false",
						"true" };
	MPI_Comm children;

	for (size_t i = 0; i < COUNT(programs); i++)
		REQUIRE(MPI_Comm_spawn(programs[i], MPI_ARGV_NULL, 1,
				       MPI_INFO_NULL, 0, MPI_COMM_SELF,
				       &children,
				       MPI_ERRCODES_IGNORE) != MPI_SUCCESS,
			"%s was spawned", programs[i]);
}

int main(int argc, char **argv)
{
	static const struct mode modes[] = {
		{ "world", check_world },
		{ "attributes", print_attributes },
		{ "names", check_names },
		{ "connect", check_connect },
		{ "server", be_server },
		{ "client", be_client },
		{ "spawn", check_spawn },
		{ "pause", await_go },
		{ "nested", check_nested },
		{ "multiple", check_multiple },
		{ "first", be_first },
		{ "second", be_second },
		{ "directed", check_directed },
		{ "place", print_place },
		{ "refusal", check_refusal },
		{ 0 },
	};
	MPI_Comm parent;
	bool spawned;

	REQUIRE(realpath("/proc/self/exe", self), "no path to this program");
	MPI_Init(&argc, &argv);
	MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Comm_get_parent(&parent);
	if ((spawned = parent != MPI_COMM_NULL))
		work_across(parent, true);
	run_modes(modes, argv + 1);
	mpi_finish();
	if (!spawned)
		return pass((uint32_t) rank);
	printf("child %d ok\n", rank);
	return EXIT_SUCCESS;
}
