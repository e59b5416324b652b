/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-check text|json [EFA]...: what `pmix-fab check` becomes as a rank,
 * with its node's findings on stdin. Each node's first rank tests its network,
 * its devices and its links, all ranks verify and time fences, and a last fence
 * takes the results to rank 0, which prints them.
 */
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "check/efa_test.h"
#include "check/fences.h"
#include "check/paths.h"
#include "conf/own_openpmix.h"
#include "util/output.h"

#define REPORT_KEY "slurm.fab.check.report"
#define STAGES 6

static struct place place;
static bool as_json, is_troubled;
static struct fence_times over_best, over_tcp;

/* A script that asks for JSON may not keep stderr apart. */
static void show_progress(const char *what)
{
	static int stage;

	if (!place.rank && !as_json)
		complain(0, "[%d/%d] %s", ++stage, STAGES, what);
}

static void read_findings(struct findings *findings)
{
	struct writer input = { 0 };
	struct reader in;
	char piece[4096];
	ssize_t len;

	while ((len = read(STDIN_FILENO, piece, sizeof(piece))) > 0)
		put_raw(&input, piece, (size_t) len);
	in = reader_of(input.data, input.len);
	if (!findings_decode(findings, &in))
		exit(complain(EXIT_FAILURE,
			      "this node's findings cannot be read"));
	free(input.data);
}

/* A link's two ends must agree before it is timed. */
static void choose_way(struct own_paths *paths, bool avoids_fabric)
{
	ranks_barrier();
	paths_avoid_fabric(paths, avoids_fabric);
	ranks_barrier();
}

static void measure(struct own_paths *paths, struct findings *findings)
{
	show_progress("waiting for the links to open");
	paths_settle(paths);
	ranks_barrier();
	if (is_troubled)
		return;
	show_progress("verifying data");
	fences_verify(&place, false, findings);
	choose_way(paths, true);
	fences_verify(&place, true, findings);

	show_progress("timing round trips and fences without the fabric");
	paths_time(paths);
	over_tcp = fences_time(&place);
	choose_way(paths, false);
	show_progress("timing them as a job would run");
	paths_time(paths);
	over_best = fences_time(&place);
}

static void share_report(struct efa_test *efa_test, struct findings *findings)
{
	pmix_value_t *name = ranks_get(place.rank, PMIX_HOSTNAME, PMIX_STRING);
	struct own_paths *paths = paths_choose(&place);
	struct network_site site = paths_site(paths);
	struct writer out = { 0 };

	put_u32(&out, place.node);
	put_text(&out, name ? name->data.string : NULL);
	show_progress("testing the network");
	is_troubled = network_measure(&place, &site, &out);
	show_progress("testing the nodes and their devices");
	efa_test_run(efa_test, &place, findings);
	measure(paths, findings);

	paths_finish(paths, &out, findings);
	findings_encode(findings, &out);
	ranks_exchange(REPORT_KEY, out.data, place.leads ? out.len : 0);
	free(out.data);
	if (name)
		PMIX_VALUE_RELEASE(name);
}

/* The paths and findings borrow from the report. */
static bool take_report(const pmix_value_t *report, struct paths *paths,
			struct network *network, struct findings *findings)
{
	struct reader in =
		reader_of(report->data.bo.bytes, report->data.bo.size);
	uint32_t node = get_below(&in, paths->node_count);

	paths->node_names[node] = get_text(&in);
	findings_set_node(findings, paths->node_names[node]);
	return network_decode(network, node, &in) &&
	       paths_decode(paths, node, &in) &&
	       findings_decode(findings, &in) && reader_done(&in);
}

static void judge_and_print(struct paths *paths, struct network *network,
			    struct findings *findings)
{
	const struct fence_times *by_fabric =
		paths_use_fabric(paths) && !is_troubled ? &over_best : NULL;
	const struct fence_times *by_tcp = is_troubled ? NULL : &over_tcp;
	struct json_object *all;

	paths_note_rates(paths, network);
	network_judge(network, findings);
	fences_judge(&place, by_fabric, by_tcp, findings);
	paths_judge(paths, findings);
	if (!as_json) {
		findings_print(findings, paths->node_count);
		return;
	}
	findings_add_json(findings, all = json_start());
	fences_add_json(by_fabric, by_tcp, all);
	paths_add_json(paths, all);
	network_add_json(network, all);
	json_print(all);
}

static int conclude(void)
{
	pmix_value_t **reports =
		mem_alloc(place.node_count, sizeof(pmix_value_t *));
	struct findings *findings = findings_create();
	struct paths paths = {
		.node_names = mem_alloc(place.node_count, sizeof(char *)),
		.node_count = place.node_count,
	};
	struct network network = { paths.node_names, place.node_count,
				   .nodes = mem_alloc(place.node_count,
						      sizeof(*network.nodes)) };
	uint32_t count = 0, rank = 0;
	bool sound = true;
	int status;

	while (count < place.node_count &&
	       (reports[count] =
			ranks_get_next(&rank, place.rank_count, REPORT_KEY)))
		sound &= take_report(reports[count++], &paths, &network,
				     findings);
	ranks_require(sound && count == place.node_count ?
			      PMIX_SUCCESS :
			      PMIX_ERR_UNPACK_FAILURE,
		      "read all nodes' reports");

	judge_and_print(&paths, &network, findings);
	status = findings_exit_status(findings);

	findings_destroy(findings);
	for (uint32_t i = 0; i < count; i++)
		PMIX_VALUE_RELEASE(reports[i]);
	free(reports);
	free(network.nodes);
	free(network.trials);
	free(paths.list);
	free(paths.node_names);
	return status;
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;
	struct findings *findings;
	struct efa_test *efa_test;

	if (argc < 2 || sodium_init() < 0)
		return complain(EXIT_FAILURE,
				"only `pmix-fab check` runs this program");
	own_openpmix_use();
	as_json = !strcmp(argv[1], "json");
	findings = findings_create();
	read_findings(findings);
	efa_test = efa_test_start(argv + 2, (size_t) argc - 2);
	ranks_join(&place);

	share_report(efa_test, findings);
	findings_destroy(findings);
	if (!place.rank)
		status = conclude();
	status = output_finish(status);
	ranks_require(PMIx_Finalize(NULL, 0), "finalise");
	return status;
}
