/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMI server, fed with requests in the forms that real clients write. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "pmi/protocol/greeting.h"
#include "pmi/protocol/pmi_server.h"
#include "unit.h"
#include "util/text.h"

#define LOCAL_COUNT 2
#define TEXT_SIZE 4096

/* One of two nodes, each with two ranks of job "j". */
struct node {
	struct pmi_server *server;
	char written[LOCAL_COUNT][TEXT_SIZE];
	/* The callbacks, as text. */
	char events[TEXT_SIZE];
	uint64_t ticket;
	struct blob *pairs;
	/* How many bytes to feed at a time. */
	size_t stride;
};

static struct node nodes[2];
static struct node *const here = &nodes[0];

static void note(struct node *node, const char *format, ...) PRINTF_LIKE(2, 3);
static void note(struct node *node, const char *format, ...)
{
	size_t len = strlen(node->events);
	va_list args;

	va_start(args, format);
	vsnprintf(node->events + len, TEXT_SIZE - len, format, args);
	va_end(args);
}

static void on_write(void *arg, uint32_t local, const void *bytes, size_t len)
{
	char *written = ((struct node *) arg)->written[local];
	size_t used = strlen(written);

	snprintf(written + used, TEXT_SIZE - used, "%.*s", (int) len,
		 (const char *) bytes);
}

static uint32_t on_node_of(void *arg, uint32_t rank)
{
	return rank / LOCAL_COUNT;
}

static void on_finalised(void *arg, uint32_t local)
{
	note(arg, "[fini %u]", local);
}

static void on_aborted(void *arg, uint32_t local, const int *code,
		       const char *text)
{
	if (code)
		note(arg, "[abort %u code %d: %s]", local, *code, text);
	else
		note(arg, "[abort %u: %s]", local, text);
}

static void on_failed(void *arg, uint32_t local, const char *why)
{
	note(arg, "[failed %u: %s]", local, why);
}

static void on_barrier_opened(void *arg)
{
	note(arg, "[opened]");
}

static void on_fence(void *arg, struct blob *pairs)
{
	struct node *node = arg;

	note(node, "[fence]");
	blob_unref(node->pairs);
	node->pairs = blob_ref(pairs);
}

static void on_question(void *arg, uint32_t local, uint64_t ticket,
			const char *about)
{
	((struct node *) arg)->ticket = ticket;
	note(arg, "[%u asks %s]", local, about);
}

static void on_publish(void *arg, uint32_t local, uint64_t ticket,
		       const char *service, const char *port)
{
	((struct node *) arg)->ticket = ticket;
	note(arg, "[%u publishes %s: %s]", local, service, port);
}

static void on_unpublish(void *arg, uint32_t local, uint64_t ticket,
			 const char *service)
{
	note(arg, "[%u withdraws %s]", local, service);
	pmi_server_answer(((struct node *) arg)->server, ticket, NULL);
}

static void on_spawn(void *arg, uint32_t local, uint64_t ticket,
		     const struct pmi_spawn *spawn)
{
	((struct node *) arg)->ticket = ticket;
	for (size_t i = 0; i < spawn->preset_count; i++)
		note(arg, "{%s=%s}", spawn->preset[i].key,
		     spawn->preset[i].value);
	for (size_t i = 0; i < spawn->app_count; i++) {
		const struct pmi_app *app = &spawn->apps[i];

		note(arg, "[%u %s", app->process_count, app->command);
		for (size_t j = 0; j < app->arg_count; j++)
			note(arg, "<%s>", app->args[j]);
		for (size_t j = 0; j < app->info_count; j++)
			note(arg, "{%s=%s}", app->info[j].key,
			     app->info[j].value);
		note(arg, "]");
	}
}

static void start(void)
{
	static const struct pmi_ops ops = {
		.write = on_write,
		.node_of = on_node_of,
		.finalised = on_finalised,
		.aborted = on_aborted,
		.failed = on_failed,
		.barrier_opened = on_barrier_opened,
		.fence = on_fence,
		.attribute_awaited = on_question,
		.publish = on_publish,
		.lookup = on_question,
		.unpublish = on_unpublish,
		.spawn = on_spawn,
	};

	for (uint32_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		const uint32_t ranks[] = { i * 2, i * 2 + 1 },
			       apps[] = { 0, 1 };
		const struct pmi_config config = {
			.job_name = "j",
			.parent_name = i ? "parent" : NULL,
			.size = 4,
			.universe_size = 16,
			.local_count = LOCAL_COUNT,
			.ranks = ranks,
			.app_numbers = apps,
			.store_max = 8192,
		};

		nodes[i] = (struct node){ .stride = SIZE_MAX };
		nodes[i].server = pmi_server_create(&config, &ops, &nodes[i]);
	}
}

static void stop(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++) {
		pmi_server_destroy(nodes[i].server);
		blob_unref(nodes[i].pairs);
	}
}

static void feed(uint32_t rank, const char *text)
{
	struct node *node = &nodes[rank / LOCAL_COUNT];

	for (size_t left = strlen(text), len; left; left -= len, text += len) {
		len = MIN(left, node->stride);
		pmi_server_receive(node->server, rank % LOCAL_COUNT, text, len);
	}
}

/* Text that ends in ';' is PMI-2, and gets its length put in front. */
static char *framed(const char *text, bool is_request)
{
	size_t len = strlen(text);

	if (!len || text[len - 1] != ';')
		return mem_strdup(text);
	return is_request ? mem_printf("%6zu%s", len, text) :
			    mem_printf("%-6zu%s", len, text);
}

static void say(uint32_t rank, const char *request)
{
	char *text = framed(request, true);

	feed(rank, text);
	free(text);
}

static char *written_to(uint32_t rank)
{
	return nodes[rank / LOCAL_COUNT].written[rank % LOCAL_COUNT];
}

static void hear(uint32_t rank, const char *answer)
{
	char *text = framed(answer, false);

	ck_assert_str_eq(written_to(rank), text);
	*written_to(rank) = '\0';
	free(text);
}

static void ask(uint32_t rank, const char *request, const char *answer)
{
	say(rank, request);
	hear(rank, answer);
}

static void expect(const char *events)
{
	ck_assert_str_eq(here->events, events);
	here->events[0] = '\0';
}

static void init_all(void)
{
	for (uint32_t rank = 0; rank < 4; rank++)
		ask(rank, "cmd=init pmi_version=1 pmi_subversion=1\n",
		    "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
	expect("");
}

static void finish_fence(void)
{
	struct writer out = { 0 };
	struct blob *all;

	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		put_raw(&out, nodes[i].pairs->data, nodes[i].pairs->len);
	all = blob_from_writer(&out);
	for (size_t i = 0; i < ARRAY_SIZE(nodes); i++)
		ck_assert_int_eq(pmi_server_fence_done(nodes[i].server, all),
				 0);
	blob_unref(all);
}

static void barrier_all(void)
{
	for (uint32_t rank = 0; rank < 4; rank++)
		ask(rank, "cmd=barrier_in\n", "");
	finish_fence();
	for (uint32_t rank = 0; rank < 4; rank++)
		hear(rank, "cmd=barrier_out rc=0\n");
}

START_TEST(pmi1_describes_the_job)
{
	here->stride = _i;
	init_all();
	ask(1, "cmd=get_maxes\n",
	    "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=928\n");
	ask(1, "cmd=get_appnum \n", "cmd=appnum rc=0 appnum=1\n");
	ask(1, "cmd=get_my_kvsname\ncmd=get_universe_size\n",
	    "cmd=my_kvsname rc=0 kvsname=j\ncmd=universe_size rc=0 size=16\n");
	ask(1, "cmd=get kvsname=j key=PMI_process_mapping\n",
	    "cmd=get_result rc=0 value=(vector,(0,2,2))\n");
	ask(1, "cmd=get kvsname=j key=PMI_dead_processes\n",
	    "cmd=get_result rc=-1 msg=not_found\n");
	ask(1, "cmd=get kvsname=other key=universeSize\n",
	    "cmd=get_result rc=-1 msg=that_is_another_job\n");
	ask(1, "cmd=finalize\n", "cmd=finalize_ack rc=0\n");
	say(1, "cmd=init pmi_version=1\ncmd=init pmi_version=1\n");
	expect("[fini 1]");
}
END_TEST

START_TEST(pmi2_describes_the_job)
{
	nodes[1].stride = _i;
	ask(3, "cmd=init pmi_version=2 pmi_subversion=0\n",
	    "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
	feed(3, "38    cmd=fullinit;pmirank=3;threaded=FALSE;");
	hear(3, "cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;"
		"rank=3;size=4;appnum=1;spawner-jobid=parent;debugged=FALSE;"
		"pmiverbose=FALSE;");
	ask(3, "cmd=job-getid;thrid=0x7f;",
	    "cmd=job-getid-response;thrid=0x7f;rc=0;jobid=j;");
	ask(3, "cmd=info-getjobattr;key=universeSize;",
	    "cmd=info-getjobattr-response;rc=0;found=TRUE;value=16;");
	ask(3, "cmd=info-getnodeattr;key=localRanks;wait=FALSE;",
	    "cmd=info-getnodeattr-response;rc=0;found=TRUE;value=2,3;");
	ask(3, "cmd=kvs-get;jobid=;srcid=-1;key=-NONEXIST-KEY;",
	    "cmd=kvs-get-response;rc=0;found=FALSE;");
	ask(3, "cmd=job-connect;jobid=x;",
	    "cmd=job-connect-response;rc=-1;errmsg=not supported;");
	ask(3, "cmd=finalize;", "cmd=finalize-response;rc=0;");
	ck_assert_str_eq(nodes[1].events, "[fini 1]");
}
END_TEST

START_TEST(a_barrier_spreads_new_pairs)
{
	init_all();
	ask(0, "cmd=put kvsname=j key=a value=x=1 y=2\n",
	    "cmd=put_result rc=0\n");
	ask(1, "cmd=kvs-put;key=both;value=first;",
	    "cmd=kvs-put-response;rc=0;");
	ask(2, "cmd=kvs-put;key=both;value=;;b;;c=;;;",
	    "cmd=kvs-put-response;rc=0;");
	ask(3, "cmd=get key=a\n", "cmd=get_result rc=-1 msg=not_found\n");
	barrier_all();
	expect("[opened][fence]");
	ask(3, "cmd=get key=a\n", "cmd=get_result rc=0 value=x=1\\ y=2\n");
	for (uint32_t rank = 0; rank < 4; rank++)
		ask(rank, "cmd=kvs-get;jobid=j;key=both;",
		    "cmd=kvs-get-response;rc=0;found=TRUE;value=;;b;;c=;;;");
	barrier_all();
	ck_assert_uint_eq(here->pairs->len, 0);
}
END_TEST

START_TEST(a_value_cannot_forge_a_line)
{
	init_all();
	ck_assert(pmi_server_set(here->server, "k", "a\ncmd=barrier_out"));
	ask(0, "cmd=get key=k\n",
	    "cmd=get_result rc=-1 msg=the_value_does_not_fit_this_protocol\n");
}
END_TEST

START_TEST(a_failed_barrier_keeps_its_pairs)
{
	init_all();
	ask(0, "cmd=put key=a value=1\n", "cmd=put_result rc=0\n");
	ask(1, "cmd=kvs-fence;", "");
	ck_assert(pmi_server_in_barrier(here->server, 1));
	ck_assert(!pmi_server_in_barrier(here->server, 0));
	if (_i)
		ask(0, "cmd=barrier_in\n", "");
	pmi_server_fence_failed(here->server, "too late;\n");
	ck_assert(!pmi_server_in_barrier(here->server, 1));
	ck_assert(
		strstr(written_to(1), "kvs-fence-response;rc=-1;errmsg=too "));
	ck_assert(!strchr(written_to(1), '\n'));
	ck_assert_int_eq(
		text_starts_with(written_to(0), "cmd=barrier_failed rc=-1 "),
		_i);
	*written_to(0) = *written_to(1) = '\0';

	barrier_all();
	ask(3, "cmd=get key=a\n", "cmd=get_result rc=0 value=1\n");
}
END_TEST

START_TEST(a_put_during_a_fence_goes_with_the_next)
{
	init_all();
	for (uint32_t rank = 0; rank < 4; rank++)
		say(rank, "cmd=kvs-fence;");
	say(0, "cmd=kvs-put;key=late;value=1;");
	finish_fence();
	for (uint32_t rank = 0; rank < 4; rank++)
		*written_to(rank) = '\0';
	barrier_all();
	ask(3, "cmd=get key=late\n", "cmd=get_result rc=0 value=1\n");
}
END_TEST

START_TEST(only_an_excused_rank_is_not_waited_for)
{
	init_all();
	say(0, "cmd=barrier_in\n");
	pmi_server_close(here->server, 1);
	expect("[opened]");
	for (int round = 0; round < 2; round++) {
		pmi_server_excuse(here->server, 1);
		ck_assert_int_eq(
			pmi_server_fence_done(here->server, here->pairs), 0);
		hear(0, "cmd=barrier_out rc=0\n");
		say(0, "cmd=barrier_in\n");
	}
	expect("[fence][opened][fence][opened][fence]");
	hear(1, "");
}
END_TEST

START_TEST(unsound_or_too_many_pairs_fail_the_barrier)
{
	struct writer out = { 0 };
	struct blob *all;

	init_all();
	for (int i = 0; i < 100; i++) {
		put_text(&out, (char[]){ (char) (i + 1), 0 });
		put_text(&out, "value");
	}
	all = blob_from_writer(&out);
	if (_i)
		all->len = 9;
	say(0, "cmd=barrier_in\n");
	say(1, "cmd=barrier_in\n");
	ck_assert_int_eq(pmi_server_fence_done(here->server, all),
			 _i ? -EPROTO : -ENOSPC);
	ck_assert(strstr(written_to(0), "cmd=barrier_failed rc=-1"));
	blob_unref(all);
}
END_TEST

START_TEST(a_ring_tells_each_its_neighbours)
{
	init_all();
	for (uint32_t rank = 0; rank < 4; rank++) {
		char *request = mem_printf(
			"cmd=ring;ring-count=1;ring-left=l%u;ring-right=r%u;",
			rank, rank);

		ask(rank, request, "");
		free(request);
	}
	finish_fence();
	hear(0,
	     "cmd=ring-response;rc=0;ring-count=0;ring-left=r3;ring-right=l1;");
	hear(3,
	     "cmd=ring-response;rc=0;ring-count=3;ring-left=r2;ring-right=l0;");
}
END_TEST

START_TEST(a_node_attribute_can_be_awaited)
{
	init_all();
	ask(0, "cmd=info-getnodeattr;thrid=1;key=a;wait=TRUE;", "");
	ask(2, "cmd=info-putnodeattr;key=a;value=far;",
	    "cmd=info-putnodeattr-response;rc=0;");
	ask(0, "cmd=info-getnodeattr;thrid=2;key=a;wait=FALSE;",
	    "cmd=info-getnodeattr-response;thrid=2;rc=0;found=FALSE;");
	say(1, "cmd=info-putnodeattr;key=a;value=near;");
	hear(0,
	     "cmd=info-getnodeattr-response;thrid=1;rc=0;found=TRUE;value=near;");
	ck_assert(!pmi_server_refuse(here->server, here->ticket, "too late"));

	ask(0, "cmd=info-getnodeattr;key=b;wait=TRUE;", "");
	ck_assert(pmi_server_refuse(here->server, here->ticket, "too late"));
	hear(0, "cmd=info-getnodeattr-response;rc=-1;errmsg=too late;");
	expect("[0 asks a][0 asks b]");
}
END_TEST

START_TEST(names_are_answered_later)
{
	init_all();
	ask(0, "cmd=publish_name service=my service port=tag#0$a=b$\n", "");
	ck_assert(pmi_server_answer(here->server, here->ticket, NULL));
	hear(0, "cmd=publish_result rc=0\n");
	ask(1, "cmd=lookup_name service=s\n", "");
	pmi_server_answer(here->server, here->ticket, "p");
	hear(1, "cmd=lookup_result rc=0 port=p\n");
	ask(1, "cmd=name-lookup;name=t;infokeycount=0;", "");
	pmi_server_answer(here->server, here->ticket, "q");
	hear(1, "cmd=name-lookup-response;rc=0;found=TRUE;value=q;port=q;");
	ask(0, "cmd=unpublish_name service=s\n", "cmd=unpublish_result rc=0\n");
	ask(0, "cmd=name-publish;name=u;port=v;", "");
	pmi_server_close(here->server, 0);
	ck_assert(!pmi_server_answer(here->server, here->ticket, NULL));
	expect("[0 publishes my service: tag#0$a=b$][1 asks s][1 asks t]"
	       "[0 withdraws s][0 publishes u: v]");
}
END_TEST

static const struct {
	const char *request, *answer;
} spawns[] = {
	/* MPICH 4.0 */
	{ "mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\n"
	  "arg1=x y=z\narg2=\narg3=1\n2\nargcnt=3\npreput_num=1\n"
	  "preput_key_0=PORT\npreput_val_0=p\ninfo_num=0\nendcmd\n"
	  "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\n"
	  "argcnt=0\npreput_num=1\npreput_key_0=PORT\npreput_val_0=p\n"
	  "info_num=1\ninfo_key_0=wdir\ninfo_val_0=/w\nendcmd\n",
	  "cmd=spawn_result rc=0\n" },
	/* MPICH 4.1 and later */
	{ "mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\n"
	  "argcnt=3\narg1=x y=z\narg2=\narg3=1\n2\npreput_num=1\n"
	  "preput_key_0=PORT\npreput_val_0=p\ninfo_num=0\nendcmd\n"
	  "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\n"
	  "argcnt=0\ninfo_num=1\ninfo_key_0=wdir\ninfo_val_0=/w\nendcmd\n",
	  "cmd=spawn_result rc=0\n" },
	{ "cmd=spawn;ncmds=2;preputcount=1;ppkey0=PORT;ppval0=p;subcmd=./a b;"
	  "maxprocs=2;argc=3;argv0=x y=z;argv1=;argv2=1\n2;infokeycount=0;"
	  "subcmd=c;maxprocs=1;argc=0;infokeycount=1;infokey0=wdir;infoval0=/w;",
	  "cmd=spawn-response;rc=0;jobid=child;" },
};

START_TEST(spawn_passes_its_arguments_whole)
{
	init_all();
	for (here->stride = 1; here->stride < 1000; here->stride *= 3) {
		ask(0, spawns[_i].request, "");
		expect("{PORT=p}[2 ./a b<x y=z><><1\n2>][1 c{wdir=/w}]");
		pmi_server_answer(here->server, here->ticket, "child");
		hear(0, spawns[_i].answer);
	}
}
END_TEST

static const struct {
	const char *request, *events;
} endings[] = {
	{ "cmd=abort exitcode=7\n", "[abort 0 code 7: ]" },
	{ "cmd=abort exitcode=-3 message=a b=%n\nmore\n",
	  "[abort 0 code -3: a b=%n]" },
	{ "cmd=abort;isworld=TRUE;msg=a;;b;", "[abort 0: a;b]" },
	{ "cmd=abort;exitcode=-1;message=it called MPI_Abort(comm=0x4, 9); so;",
	  "[abort 0 code 9: it called MPI_Abort(comm=0x4, 9); so]" },
	{ "GET /\n", "[failed 0: a message is neither PMI-1 nor PMI-2]" },
	{ "cat\n", "[failed 0: a message does not begin with its command]" },
	{ "cmd=\n", "[failed 0: \"\" is no command of PMI-1]" },
	{ "cmd=get;", "[failed 0: \"get\" is no command of PMI-2]" },
	{ "cmd=put key=a\n", "[failed 0: \"put\" has no \"value\"]" },
	{ "cmd=init pmi_version=3\n",
	  "[failed 0: it asks for PMI version 3; we speak 1 and 2]" },
	{ "cmd=finalize\ncmd=get key=a\n",
	  "[fini 0][failed 0: \"get\" came before \"init\"]" },
	{ "cmd=barrier_in\ncmd=barrier_in\n",
	  "[opened][failed 0: it entered a barrier that it was in]" },
	{ "cmd=barrier_in group=0,1:5\n",
	  "[failed 0: barriers on groups are not part of PMI-1.1]" },
	{ "1 2   ", "[failed 0: a message has no valid length]" },
	{ "    -1", "[failed 0: a message has no valid length]" },
	{ "999999", "[failed 0: a message is longer than 512 KiB]" },
	{ "mcmd=spawn\nendcmd\n",
	  "[failed 0: a spawn request names no command]" },
	{ "cmd=spawn;ncmds=1;subcmd=a;maxprocs=0;argc=0;",
	  "[failed 0: a spawn request has no valid number of processes]" },
	{ "cmd=spawn;ncmds=1;subcmd=a;maxprocs=1;argc=2;argv0=b;",
	  "[failed 0: a spawn request miscounts its arguments]" },
	{ "cmd=spawn;ncmds=2;subcmd=a;maxprocs=1;argc=0;",
	  "[failed 0: a spawn request miscounts its commands]" },
	{ "cmd=spawn;ncmds=1;ppkey0=k;subcmd=a;maxprocs=1;argc=0;",
	  "[failed 0: a spawn request has a key without a value]" },
};

START_TEST(a_rank_is_ignored_after_an_abort_or_an_error)
{
	init_all();
	say(0, endings[_i].request);
	ck_assert(!strstr(written_to(0), "rc=-1") ==
		  !strstr(endings[_i].events, "[failed"));
	*written_to(0) = '\0';
	ask(0, "cmd=init pmi_version=1\n", "");
	expect(endings[_i].events);
	ask(1, "cmd=get_appnum\n", "cmd=appnum rc=0 appnum=1\n");
}
END_TEST

/* `unit` is repeated `count` times between `start` and `end`. */
static const struct {
	const char *start, *unit, *end;
	size_t count;
	const char *why;
} limits[] = {
	{ "cmd=get key=", "k", "\n", PMI_KEY_MAX, "longer than 256 bytes" },
	{ "cmd=put key=k value=", "v", "\n", PMI_VALUE_MAX,
	  "longer than 1024 bytes" },
	{ "cmd=job-getid;thrid=", "1", ";", 32, "longer than 32 bytes" },
	{ "cmd=get_maxes", " ", "\n", PMI_LINE_MAX - 14, "longer than 64 KiB" },
	{ "mcmd=spa", "a=b\n", "", PMI_MESSAGE_MAX / 4 - 2,
	  "longer than 512 KiB" },
	{ "", "cmd=lookup_name service=s\n", "", PMI_WAITING_MAX,
	  "more than 64 requests" },
};

START_TEST(each_limit_is_exact)
{
	init_all();
	for (uint32_t extra = 0; extra < 2; extra++) {
		struct writer out = { 0 };

		put_raw(&out, limits[_i].start, strlen(limits[_i].start));
		for (size_t i = 0; i < limits[_i].count + extra; i++)
			put_raw(&out, limits[_i].unit, strlen(limits[_i].unit));
		put_raw(&out, limits[_i].end, strlen(limits[_i].end) + 1);
		say(extra, (char *) out.data);
		free(out.data);
		ck_assert(!strstr(here->events, "[failed") == !extra);
	}
	ck_assert(strstr(here->events, limits[_i].why));
}
END_TEST

START_TEST(a_nul_is_refused)
{
	pmi_server_receive(here->server, 0, "cmd=init\0 \n", 11);
	expect("[failed 0: a message holds a NUL byte]");
}
END_TEST

START_TEST(a_full_store_is_reported)
{
	init_all();
	for (int i = 0; i < 100; i++)
		say(0, "cmd=put key=same value=replaces\n");
	expect("");
	for (int i = 0; i < 100; i++) {
		char *put = mem_printf("cmd=put key=%d value=v\n", i);
		char *attribute =
			mem_printf("cmd=info-putnodeattr;key=%d;value=v;", i);

		say(0, put);
		say(1, attribute);
		free(put);
		free(attribute);
	}
	expect("[failed 0: the key-value space is full at 8192 bytes]"
	       "[failed 1: this node's attributes are full at 8192 bytes]");
}
END_TEST

START_TEST(the_handshake_tells_rank_and_size)
{
	ask(3, "cmd=initack pmiid=0\n",
	    "cmd=initack rc=0\ncmd=set size=4\ncmd=set rank=3\ncmd=set debug=0\n");
}
END_TEST

START_TEST(a_later_job_knows_nothing_of_the_last)
{
	init_all();
	ask(0, "cmd=put kvsname=j key=k value=v\n", "cmd=put_result rc=0\n");
	say(0, "cmd=barrier_in\n");
	expect("[opened]");
	pmi_server_restart(here->server, "next");
	ck_assert(!pmi_server_in_barrier(here->server, 0));

	init_all();
	say(0, "cmd=get_my_kvsname\n");
	ck_assert_ptr_nonnull(strstr(written_to(0), "kvsname=next"));
	say(1, "cmd=get kvsname=next key=k\n");
	ck_assert_ptr_null(strstr(written_to(1), "value=v"));
}
END_TEST

START_TEST(a_greeting_names_the_task_or_wants_an_answer)
{
	const char *pmi2 = "cmd=init pmi_version=2 pmi_subversion=0\n";

	ck_assert_uint_eq(greeting_read("cmd=initack pmiid=12\n").id, 12);
	ck_assert_uint_eq(greeting_read("23    cmd=fullinit;srcid=7;").id, 7);
	ck_assert_uint_eq(greeting_read("cmd=initack pmiid=-1\n").id,
			  GREETING_NO_ID);
	ck_assert_ptr_null(greeting_read("nonsense").answer);
	ck_assert_ptr_nonnull(greeting_read(pmi2).answer);
	ck_assert_uint_eq(greeting_read(pmi2).len, strlen(pmi2));
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, start, stop);
	tcase_add_loop_test(tests, pmi1_describes_the_job, 1, 8);
	tcase_add_loop_test(tests, pmi2_describes_the_job, 1, 8);
	tcase_add_test(tests, a_barrier_spreads_new_pairs);
	tcase_add_test(tests, a_value_cannot_forge_a_line);
	tcase_add_loop_test(tests, a_failed_barrier_keeps_its_pairs, 0, 2);
	tcase_add_test(tests, a_put_during_a_fence_goes_with_the_next);
	tcase_add_test(tests, only_an_excused_rank_is_not_waited_for);
	tcase_add_loop_test(tests, unsound_or_too_many_pairs_fail_the_barrier,
			    0, 2);
	tcase_add_test(tests, a_ring_tells_each_its_neighbours);
	tcase_add_test(tests, a_node_attribute_can_be_awaited);
	tcase_add_test(tests, names_are_answered_later);
	tcase_add_loop_test(tests, spawn_passes_its_arguments_whole, 0,
			    ARRAY_SIZE(spawns));
	tcase_add_loop_test(tests, a_rank_is_ignored_after_an_abort_or_an_error,
			    0, ARRAY_SIZE(endings));
	tcase_add_loop_test(tests, each_limit_is_exact, 0, ARRAY_SIZE(limits));
	tcase_add_test(tests, a_nul_is_refused);
	tcase_add_test(tests, a_full_store_is_reported);
	tcase_add_test(tests, the_handshake_tells_rank_and_size);
	tcase_add_test(tests, a_later_job_knows_nothing_of_the_last);
	tcase_add_test(tests, a_greeting_names_the_task_or_wants_an_answer);
}
