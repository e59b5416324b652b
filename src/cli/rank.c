/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmix-fab-rank: what `pmix-fab check` becomes as a rank, with its node's
 * findings on stdin. All ranks verify a fence, each node's first rank measures
 * its links, and a second fence takes the results to rank 0, which prints them.
 */
#include <pmix.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/output.h"
#include "cli/paths.h"

#define SAMPLE_KEY "slurm.fab.check.sample"
#define REPORT_KEY "slurm.fab.check.report"
#define SAMPLE_BYTES_MIN 16
#define SAMPLE_BYTES_MAX 16384
#define ALL_SAMPLES_BYTES (16U << 20)

static pmix_proc_t self;

/* A step that cannot do this has no way to bring findings together. */
static void require(pmix_status_t status, const char *what)
{
	if (status != PMIX_SUCCESS)
		exit(complain(
			EXIT_FAILURE,
			"rank %u cannot %s: %s; run `pmix-fab check` on its node without srun",
			self.rank, what, PMIx_Error_string(status)));
}

/* NULL unless it is there, and of that type. Nothing is fetched from afar. */
static pmix_value_t *get(pmix_rank_t rank, const char *key,
			 pmix_data_type_t type)
{
	const pmix_info_t here = {
		.key = PMIX_IMMEDIATE,
		.value = { .type = PMIX_BOOL, .data.flag = true },
	};
	pmix_value_t *value = NULL;
	pmix_proc_t proc = self;

	proc.rank = rank;
	if (PMIx_Get(&proc, key, &here, 1, &value) != PMIX_SUCCESS)
		return NULL;
	if (value->type == type)
		return value;
	PMIX_VALUE_RELEASE(value);
	return NULL;
}

static uint32_t get_number(pmix_rank_t rank, const char *key,
			   pmix_data_type_t type)
{
	pmix_value_t *value = get(rank, key, type);
	uint32_t number;

	require(value ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND,
		"read its job's data");
	number = type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
	PMIX_VALUE_RELEASE(value);
	return number;
}

/* Puts nothing if `len` is 0. */
static void exchange(const char *key, void *data, size_t len)
{
	const pmix_info_t collect = {
		.key = PMIX_COLLECT_DATA,
		.value = { .type = PMIX_BOOL, .data.flag = true },
	};
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { data, len } };

	if (len)
		require(PMIx_Put(PMIX_GLOBAL, key, &value), "put a value");
	require(PMIx_Commit(), "commit");
	require(PMIx_Fence(NULL, 0, &collect, 1), "complete a fence");
}

static void make_sample(uint32_t rank, uint8_t *sample, size_t len)
{
	uint8_t seed[randombytes_SEEDBYTES] = { 0 };

	for (size_t i = 0; i < sizeof(rank); i++)
		seed[i] = (uint8_t) (rank >> 8 * i);
	randombytes_buf_deterministic(sample, len, seed);
}

static void verify_fence(uint32_t rank_count, bool leads,
			 struct findings *findings)
{
	size_t len = MAX(MIN(ALL_SAMPLES_BYTES / rank_count, SAMPLE_BYTES_MAX),
			 SAMPLE_BYTES_MIN);
	uint8_t sample[SAMPLE_BYTES_MAX];
	uint32_t wrong = 0;

	make_sample(self.rank, sample, len);
	exchange(SAMPLE_KEY, sample, len);
	for (uint32_t rank = 0; leads && rank < rank_count; rank++) {
		pmix_value_t *value = get(rank, SAMPLE_KEY, PMIX_BYTE_OBJECT);

		make_sample(rank, sample, len);
		wrong += !value || value->data.bo.size != len ||
			 memcmp(value->data.bo.bytes, sample, len) != 0;
		if (value)
			PMIX_VALUE_RELEASE(value);
	}

	findings_set_topic(findings, "fence");
	if (wrong)
		found(findings, GRADE_FAILURE,
		      "install the same OpenPMIx and pmix_fab on all nodes",
		      "the data of %u of %u ranks is missing or wrong", wrong,
		      rank_count);
	else
		found_ok(findings,
			 "%zu bytes from each of %u ranks arrived intact", len,
			 rank_count);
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

static void share_report(uint32_t rank_count, uint32_t node_count)
{
	bool leads = !get_number(self.rank, PMIX_LOCAL_RANK, PMIX_UINT16);
	uint32_t node = get_number(self.rank, PMIX_NODEID, PMIX_UINT32);
	pmix_value_t *name = get(self.rank, PMIX_HOSTNAME, PMIX_STRING);
	struct findings *findings = findings_create();
	struct writer out = { 0 };

	read_findings(findings);
	verify_fence(rank_count, leads, findings);
	if (leads) {
		put_u32(&out, node);
		put_text(&out, name ? name->data.string : NULL);
		paths_measure(node, node_count, &out, findings);
		findings_encode(findings, &out);
	}
	exchange(REPORT_KEY, out.data, out.len);
	free(out.data);
	findings_destroy(findings);
	if (name)
		PMIX_VALUE_RELEASE(name);
}

/* The paths and findings borrow from the report. */
static bool take_report(const pmix_value_t *report, struct paths *paths,
			struct findings *findings)
{
	struct reader in =
		reader_of(report->data.bo.bytes, report->data.bo.size);
	uint32_t node = get_below(&in, paths->node_count);

	paths->node_names[node] = get_text(&in);
	findings_set_node(findings, paths->node_names[node]);
	return paths_decode(paths, node, &in) &&
	       findings_decode(findings, &in) && reader_done(&in);
}

static void print(const struct paths *paths, const struct findings *findings,
		  bool as_json)
{
	if (!as_json) {
		findings_print(findings, paths->node_count);
		return;
	}
	puts("{");
	findings_print_json(findings);
	puts(",");
	paths_print_json(paths);
	puts("\n}");
}

static int conclude(uint32_t rank_count, uint32_t node_count, bool as_json)
{
	pmix_value_t **reports = mem_alloc(node_count, sizeof(pmix_value_t *));
	struct findings *findings = findings_create();
	struct paths paths = {
		.node_names = mem_alloc(node_count, sizeof(char *)),
		.node_count = node_count,
	};
	uint32_t count = 0;
	bool sound = true;
	int status;

	for (uint32_t rank = 0; rank < rank_count && count < node_count; rank++)
		if (!get_number(rank, PMIX_LOCAL_RANK, PMIX_UINT16) &&
		    (reports[count] = get(rank, REPORT_KEY, PMIX_BYTE_OBJECT)))
			sound &=
				take_report(reports[count++], &paths, findings);
	require(sound && count == node_count ? PMIX_SUCCESS :
					       PMIX_ERR_UNPACK_FAILURE,
		"read all nodes' reports");

	paths_judge(&paths, findings);
	print(&paths, findings, as_json);
	status = findings_exit_status(findings);

	findings_destroy(findings);
	for (uint32_t i = 0; i < count; i++)
		PMIX_VALUE_RELEASE(reports[i]);
	free(reports);
	free(paths.list);
	free(paths.node_names);
	return status;
}

int main(int argc, char **argv)
{
	uint32_t rank_count, node_count;
	int status = EXIT_SUCCESS;

	if (argc != 2 || sodium_init() < 0)
		return complain(EXIT_FAILURE,
				"only `pmix-fab check` runs this program");
	require(PMIx_Init(&self, NULL, 0), "reach its agent");
	rank_count = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32);
	node_count =
		get_number(PMIX_RANK_WILDCARD, PMIX_NUM_NODES, PMIX_UINT32);

	share_report(rank_count, node_count);
	if (!self.rank)
		status = conclude(rank_count, node_count,
				  !strcmp(argv[1], "json"));
	status = output_finish(status);
	require(PMIx_Finalize(NULL, 0), "finalise");
	return status;
}
