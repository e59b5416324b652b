/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * register_job NODES RANKS-PER-NODE: what one agent spends on describing and
 * registering a job of that size with the real OpenPMIx, in CPU time. The
 * linker wraps the registering call, so that OpenPMIx's share can be told from
 * ours.
 */
#include <pmix_server.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "host/host.h"

static struct step step;
static struct node node;
static struct event_base *base;
static double describing, attached_at, library, call_made_at;
static pmix_op_cbfunc_t caller_done;

static double cpu_milliseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
	return (double) now.tv_sec * 1e3 + (double) now.tv_nsec / 1e6;
}

static void library_done(pmix_status_t status, void *arg)
{
	library += cpu_milliseconds() - call_made_at;
	caller_done(status, arg);
}

typedef pmix_status_t register_f(const pmix_nspace_t nspace, int local_count,
				 pmix_info_t info[], size_t count,
				 pmix_op_cbfunc_t done, void *arg);
register_f real_register __asm__("__real_PMIx_server_register_nspace");
register_f timed_register __asm__("__wrap_PMIx_server_register_nspace");

/* The host has one such call open at a time. */
pmix_status_t timed_register(const pmix_nspace_t nspace, int local_count,
			     pmix_info_t info[], size_t count,
			     pmix_op_cbfunc_t done, void *arg)
{
	caller_done = done;
	call_made_at = cpu_milliseconds();
	return real_register(nspace, local_count, info, count, library_done,
			     arg);
}

static void on_registered(void *arg)
{
	double registering = cpu_milliseconds() - attached_at - library;
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("%u ranks on %u nodes: describing %.1f ms, registering %.0f ms in our code and %.0f ms in OpenPMIx; %ld MiB at most\n",
	       step.rank_count, step.node_count, describing, registering,
	       library, usage.ru_maxrss >> 10);
	(void) fflush(stdout);
	_exit(EXIT_SUCCESS);
}

static void on_failure(void *arg, enum failure_kind kind, struct rank *rank,
		       int code, const char *text)
{
	(void) fprintf(stderr, "register_job: %s\n", text);
	_exit(EXIT_FAILURE);
}

static void on_loop(evutil_socket_t fd, short events, void *job)
{
	static const struct node_ops ops = { .failure = on_failure };

	attached_at = cpu_milliseconds();
	node_init(&node, base, &step, job, &ops, NULL);
	node.headless = true;
	host_attach(&node);
	host_place_ranks(on_registered, NULL);
}

/* As the plugin hands it to the agent. */
static struct job *describe(uint32_t node_count, uint32_t per_node)
{
	struct step given = {
		.node_count = node_count,
		.rank_count = node_count * per_node,
		.node_names = mem_alloc(node_count, sizeof(char *)),
		.rank_node = mem_alloc((size_t) node_count * per_node,
				       sizeof(uint32_t)),
		.uid = getuid(),
		.gid = getgid(),
		.server_dir = P_tmpdir,
		.tmp_base = P_tmpdir,
		.client_dir = P_tmpdir,
	};
	static struct writer encoded;
	struct reader in;

	for (uint32_t i = 0; i < node_count; i++)
		given.node_names[i] = mem_printf("node%05u", i);
	for (uint32_t rank = 0; rank < given.rank_count; rank++)
		given.rank_node[rank] = rank / per_node;
	step_encode(&given, &encoded);
	step_free(&given);
	in = reader_of(encoded.data, encoded.len);
	return step_decode(&step, &in) ? job_create(&step, NULL, 0) : NULL;
}

int main(int argc, char **argv)
{
	unsigned long nodes = argc == 3 ? strtoul(argv[1], NULL, 10) : 0;
	unsigned long per_node = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
	static struct topology topology;
	double start = cpu_milliseconds();
	struct job *job;

	if (!nodes || !per_node || nodes > STEP_RANKS_MAX / per_node) {
		(void) fprintf(stderr,
			       "usage: register_job NODES RANKS-PER-NODE\n");
		return EXIT_FAILURE;
	}
	job = describe((uint32_t) nodes, (uint32_t) per_node);
	describing = cpu_milliseconds() - start;

	host_prepare_environment();
	if (!job || !topology_fetch(&topology, "bench") ||
	    !topology_load(&topology) ||
	    !(base = host_start(&step, step.server_dir, &topology)) ||
	    event_base_once(base, -1, EV_TIMEOUT, on_loop, job, NULL))
		_exit(EXIT_FAILURE);
	for (;;)
		pause();
}
