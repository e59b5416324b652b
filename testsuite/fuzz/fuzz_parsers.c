/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The small parsers, chosen by the first byte. What one accepts must be fit for
 * use. Those of deep formats can also
 * take the input as changes to a valid encoding.
 */
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conf/conf_file.h"
#include "fuzz.h"
#include "job/layout.h"
#include "job/multi_prog.h"
#include "job/proc_set.h"
#include "job/spawn_plan.h"
#include "proto/head_address.h"
#include "proto/messages.h"
#include "proto/status_request.h"
#include "sample.h"
#include "session/hub_address.h"
#include "status/print.h"
#include "status/report_draft.h"
#include "util/text.h"

#define TEXT_ROOM_MIN 8

/* Takes over `valid`. The input is pairs of an offset and a byte. */
static struct blob *changed(struct writer *valid, const struct blob *input)
{
	struct blob *blob = blob_from_writer(valid);
	struct reader in = blob_reader(input);

	while (in.left >= sizeof(uint16_t) + 1) {
		size_t offset = get_u16(&in) % blob->len;

		blob->data[offset] = get_u8(&in);
	}
	return blob;
}

static struct job *decode_job(const struct blob *input)
{
	struct job decoded, *job = NULL;

	if (record_decode(blob_reader(input), TYPE_OF(job), &decoded,
			  NO_BOUNDS))
		job = job_adopt(&decoded);
	record_free(TYPE_OF(job), &decoded);
	return job;
}

static void check_job(struct blob *input)
{
	struct job *job = decode_job(input);
	uint32_t count;

	for (uint32_t rank = 0; job && rank < job->rank_count; rank++) {
		const uint32_t *ranks =
			job_node_ranks(job, job->rank_node[rank], &count);

		assert(job->local_rank[rank] < count &&
		       ranks[job->local_rank[rank]] == rank);
	}
	job_destroy(job);
}

static void check_step(struct blob *input)
{
	struct reader in = blob_reader(input);
	struct step step;

	if (step_decode(&step, &in)) {
		struct job *job = job_create(&step, NULL, 0);
		struct blob *encoded = blob_from_record(TYPE_OF(job), job);

		job_destroy(job);
		job = decode_job(encoded);
		assert(job && job->rank_count == step.rank_count);
		job_destroy(job);
		blob_unref(encoded);
	}
	record_free(TYPE_OF(step), &step);
}

static void check_changed_step(struct blob *input)
{
	struct writer out = { 0 };

	step_encode(sample_step(), &out);
	input = changed(&out, input);
	check_step(input);
	blob_unref(input);
}

static void check_changed_job(struct blob *input)
{
	struct job *job = job_create(sample_step(), NULL, 0);
	struct writer out = { 0 };

	put_record(&out, TYPE_OF(job), job);
	job_destroy(job);
	input = changed(&out, input);
	check_job(input);
	blob_unref(input);
}

static void check_proc_set(struct blob *input)
{
	struct job *job = job_create(sample_step(), NULL, 0);
	struct proc_set proc_set;
	uint32_t count;

	if (record_decode(blob_reader(input), TYPE_OF(proc_set), &proc_set,
			  job_bounds(job)) &&
	    proc_set_restore(&proc_set, job)) {
		for (uint32_t i = 0; i < proc_set.rank_count; i++)
			assert(proc_set_rank(&proc_set, i) < job->rank_count &&
			       proc_set_has(&proc_set,
					    proc_set_rank(&proc_set, i)));
		free(proc_set_nodes(&proc_set, job, &count));
		assert(count && count <= job->node_count);
	}
	proc_set_free(&proc_set);
	job_destroy(job);
}

static void check_spawn_plan(struct blob *input)
{
	struct spawn_plan *plan = mem_new(struct spawn_plan), *again;
	char *text = record_decode(blob_reader(input), TYPE_OF(spawn_plan),
				   plan, NO_BOUNDS) &&
				     spawn_plan_is_sound(plan) ?
			     spawn_plan_to_text(plan) :
			     NULL;

	if (text) {
		again = spawn_plan_from_text(text);
		assert(again &&
		       spawn_plan_size(again) == spawn_plan_size(plan));
		job_destroy(job_create(sample_step(), again, 0));
		spawn_plan_destroy(again);
	}
	free(text);
	spawn_plan_destroy(plan);
}

static void check_status_request(struct blob *input)
{
	struct status_request status_request = { .address.ss_family = AF_INET };
	struct blob *body =
		blob_from_record(TYPE_OF(status_request), &status_request);
	struct writer out = { 0 };
	uint32_t uid;

	put_u32(&out, 0);
	put_bytes(&out, body->data, body->len);
	blob_unref(body);
	status_request_read(blob_reader(input), &uid, &status_request);
	input = changed(&out, input);
	assert(!status_request_read(blob_reader(input), &uid,
				    &status_request) ||
	       status_request.address.ss_family != AF_UNIX);
	blob_unref(input);
}

static void check_changed_report(struct blob *input)
{
	struct job *job = job_create(sample_step(), NULL, 0);
	struct report_draft *report_draft = report_draft_create(job);
	struct status_report report = { 0 };
	struct writer out = { 0 };
	struct blob *valid;

	report_draft_take_snapshot(
		report_draft, 0,
		&(struct msg_snapshot){
			.waits = &(struct node_wait){ .subject = "" },
			.wait_count = 1 });
	report_draft_take_stacks(report_draft, 0, NULL);
	valid = report_draft_finish(report_draft, report);
	put_raw(&out, valid->data, valid->len);
	input = changed(&out, input);
	if (report_read(blob_reader(input), &report)) {
		report_print(&report, false);
		report_print_json(&report);
		report_print_stacks(&report);
	}
	report_free(&report);
	blob_unref(input);
	blob_unref(valid);
	report_draft_destroy(report_draft);
	job_destroy(job);
}

static void check_name_value(struct blob *input)
{
	const char *text = name_value_text(&(struct name){
		.value = input->data, .value_len = input->len });

	assert(!text || strlen(text) < input->len);
}

static void check_conf_file(struct blob *input)
{
	char path[sizeof("/proc/self/fd/2147483647")];
	char error[SETTING_ERROR_BYTES];
	int fd = memfd_create("mpi.conf", MFD_CLOEXEC);
	struct setting_value value;
	struct conf_file conf;
	ssize_t written;

	/* It would read whatever file the input names. */
	for (size_t i = 0; i + strlen("include") <= input->len; i++)
		if (!strncasecmp((char *) input->data + i, "include",
				 strlen("include")))
			input->data[i] = '_';
	written = write(fd, input->data, input->len);
	assert(written == (ssize_t) input->len);
	(void) snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	conf_file_read(&conf, path);
	for (enum setting_id id = 0; id < SETTING_COUNT; id++)
		conf_file_resolve(&conf, id, &value, error);
	conf_file_free(&conf);
	close(fd);
}

static void check_head_address(const char *text)
{
	struct head_address first, second;
	char again[HEAD_ADDRESS_BYTES];

	if (!head_address_parse(&first, text) ||
	    !head_address_is_compatible(&first))
		return;
	head_address_format(&first, again);
	assert(head_address_parse(&second, again) &&
	       second.port == first.port && !strcmp(second.key, first.key));
}

static void check_hub_address(const char *text)
{
	struct hub_address first, second;
	char again[HUB_ADDRESS_BYTES];

	if (!hub_address_parse(&first, text))
		return;
	hub_address_format(&first, again);
	assert(hub_address_parse(&second, again) && second.port == first.port &&
	       !strcmp(second.host, first.host) &&
	       !memcmp(second.key, first.key, sizeof(first.key)));
}

static void check_spawn_text(const char *text)
{
	spawn_plan_destroy(spawn_plan_from_text(text));
}

static void check_settings(const char *text)
{
	char error[SETTING_ERROR_BYTES];
	struct setting_value value;

	for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
		const struct setting *setting = &setting_table[id];
		char *cursor = value.text;
		const char *variable;

		if (!setting_parse(id, "Key", text, &value, error))
			assert(strstr(error, "Key") && is_harmless(error));
		else if (!*value.text)
			assert(!value.number && !setting->fallback);
		else if (setting->type == SETTING_IS_NUMBER)
			assert(value.number >= setting->least &&
			       value.number <= setting->most);
		else if (setting->type == SETTING_IS_VARIABLES)
			while ((variable = setting_next_variable(&cursor)))
				assert(*variable && !strchr(variable, ';'));
	}
}

static void check_multi_prog(const char *text)
{
	uint32_t rank_app[SAMPLE_RANKS] = { 0 }, count;
	char **commands = multi_prog_read(text, SAMPLE_RANKS, rank_app, &count);

	for (uint32_t rank = 0; rank < SAMPLE_RANKS; rank++)
		assert(rank_app[rank] < MAX(count, 1));
	for (uint32_t i = 0; i < count; i++)
		free(commands[i]);
	free(commands);
}

static void check_layout(const char *text)
{
	struct layout layout = { 0 };
	unsigned line;
	char *hosts = layout_read_hostfile(text, "*", &line);

	assert(hosts || line);
	free(hosts);
	layout_read_mapping(&layout, text);
	layout_read_ranking(&layout, text);
	layout_read_binding(&layout, text);
	assert(layout.binding < LEVEL_COUNT && layout.width <= UINT16_MAX &&
	       layout_level_of_cpu_bind(text) < LEVEL_COUNT);
}

static void check_escape(const char *text)
{
	size_t size = TEXT_ROOM_MIN + (uint8_t) *text;
	char *shown = mem_resize(NULL, size, 1);

	text_escape(shown, size, text);
	assert(is_harmless(shown));
	free(shown);
}

static void (*const of_bytes[])(struct blob *input) = {
	check_job,
	check_changed_job,
	check_step,
	check_proc_set,
	check_changed_step,
	check_spawn_plan,
	check_name_value,
	check_conf_file,
	check_status_request,
	check_changed_report,
};

static void (*const of_text[])(const char *text) = {
	check_head_address, check_hub_address, check_spawn_text, check_settings,
	check_multi_prog,   check_escape,      check_layout,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	size_t choice;

	if (!len)
		return 0;
	choice = data[0] % (ARRAY_SIZE(of_bytes) + ARRAY_SIZE(of_text));
	if (choice < ARRAY_SIZE(of_text)) {
		char *text = mem_check(strndup((char *) data + 1, len - 1));

		of_text[choice](text);
		free(text);
	} else {
		struct blob *input = blob_copy(data + 1, len - 1);

		of_bytes[choice - ARRAY_SIZE(of_text)](input);
		blob_unref(input);
	}
	return 0;
}
