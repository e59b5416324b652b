/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/findings.h"

#include <stdio.h>
#include <string.h>

#include "util/builder.h"
#include "util/output.h"

#define NAMES_SHOWN 8

struct finding {
	TAILQ_ENTRY(finding) entry;
	enum grade grade;
	char *topic, *text, *remedy;
	struct names nodes;
};

struct findings {
	TAILQ_HEAD(finding_list, finding) list;
	struct map by_content;
	size_t counts[GRADE_COUNT];
	const char *topic, *node;
};

static const char *const grade_names[] = { "ok", "warning", "failure" };

void names_add(struct names *names, const char *name)
{
	/* The room doubles whenever the count reaches a power of two. */
	if (powerof2(names->count))
		names->list = mem_resize(names->list, 2 * names->count + 1,
					 sizeof(*names->list));
	names->list[names->count++] = name;
}

char *names_format(const struct names *names)
{
	struct writer out = { 0 };

	for (size_t i = 0; i < MIN(names->count, NAMES_SHOWN); i++)
		builder_add(&out, "%s%s", i ? "," : "", names->list[i]);
	if (names->count > NAMES_SHOWN)
		builder_add(&out, " and %zu more", names->count - NAMES_SHOWN);
	return builder_finish(&out);
}

struct findings *findings_create(void)
{
	struct findings *findings = mem_new(struct findings);

	TAILQ_INIT(&findings->list);
	return findings;
}

static void finding_destroy(void *arg)
{
	struct finding *finding = arg;

	free(finding->topic);
	free(finding->text);
	free(finding->remedy);
	free(finding->nodes.list);
	free(finding);
}

void findings_destroy(struct findings *findings)
{
	map_clear(&findings->by_content, finding_destroy);
	free(findings);
}

void findings_set_topic(struct findings *findings, const char *topic)
{
	findings->topic = topic;
}

void findings_set_node(struct findings *findings, const char *node)
{
	findings->node = node;
}

/* After the last one on its topic. */
static void insert(struct findings *findings, struct finding *finding)
{
	struct finding *before;

	findings->counts[finding->grade]++;
	TAILQ_FOREACH_REVERSE (before, &findings->list, finding_list, entry) {
		if (!strcmp(before->topic, finding->topic)) {
			TAILQ_INSERT_AFTER(&findings->list, before, finding,
					   entry);
			return;
		}
	}
	TAILQ_INSERT_TAIL(&findings->list, finding, entry);
}

static void add(struct findings *findings, enum grade grade, const char *topic,
		const char *text, const char *remedy)
{
	char *key = mem_printf("%d %s %s", grade, topic, text);
	struct finding *finding =
		map_get(&findings->by_content, key, strlen(key));

	if (!finding) {
		finding = mem_new(struct finding);
		finding->grade = grade;
		finding->topic = mem_strdup(topic);
		finding->text = mem_strdup(text);
		finding->remedy = remedy && *remedy ? mem_strdup(remedy) : NULL;
		map_put(&findings->by_content, key, strlen(key), finding);
		insert(findings, finding);
	}
	if (findings->node)
		names_add(&finding->nodes, findings->node);
	free(key);
}

void found(struct findings *findings, enum grade grade, const char *remedy,
	   const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = mem_vprintf(format, args);
	va_end(args);
	add(findings, grade, findings->topic, text, remedy);
	free(text);
}

void findings_encode(const struct findings *findings, struct writer *out)
{
	const struct finding *finding;

	put_u32(out, (uint32_t) findings->by_content.count);
	TAILQ_FOREACH (finding, &findings->list, entry) {
		put_u32(out, finding->grade);
		put_text(out, finding->topic);
		put_text(out, finding->text);
		put_text(out, finding->remedy);
	}
}

bool findings_decode(struct findings *findings, struct reader *in)
{
	for (uint32_t left = get_count(in, 3 * WIRE_TEXT_MIN); left; left--) {
		enum grade grade = get_below(in, GRADE_COUNT);
		const char *topic = get_text(in);
		const char *text = get_text(in);
		const char *remedy = get_text(in);

		if (!in->failed)
			add(findings, grade, topic, text, remedy);
	}
	return !in->failed;
}

static void print_one(const struct finding *finding, size_t node_count)
{
	static const char *const marks[] = { "ok", "WARN", "FAIL" };
	bool named = finding->nodes.count && finding->nodes.count < node_count;
	char *nodes = names_format(&finding->nodes);

	printf("%-6s", marks[finding->grade]);
	print_row(finding->topic, "%s%s%s", named ? nodes : "",
		  named ? ": " : "", finding->text);
	if (finding->remedy) {
		printf("%-6s", "");
		print_row("", "To fix: %s.", finding->remedy);
	}
	free(nodes);
}

void findings_print(const struct findings *findings, size_t node_count)
{
	size_t failures = findings->counts[GRADE_FAILURE];
	size_t warnings = findings->counts[GRADE_WARNING];
	const struct finding *finding;

	TAILQ_FOREACH (finding, &findings->list, entry)
		print_one(finding, node_count);
	printf("%s: %zu failure%s, %zu warning%s\n",
	       failures ? "Failed" : "Passed", failures,
	       failures == 1 ? "" : "s", warnings, warnings == 1 ? "" : "s");
}

void findings_add_json(const struct findings *findings, struct json_object *to)
{
	const struct finding *finding;
	struct json_object *list;

	json_add_bool(to, "passed", !findings->counts[GRADE_FAILURE]);
	list = json_add_array(to, "findings");
	TAILQ_FOREACH (finding, &findings->list, entry) {
		struct json_object *item = json_add_object(list, NULL), *nodes;

		json_add_text(item, "grade", grade_names[finding->grade]);
		json_add_text(item, "topic", finding->topic);
		json_add_text(item, "text", finding->text);
		json_add_text(item, "remedy", finding->remedy);
		nodes = json_add_array(item, "nodes");
		for (size_t i = 0; i < finding->nodes.count; i++)
			json_add_text(nodes, NULL, finding->nodes.list[i]);
	}
}

void findings_print_failures(const struct findings *findings)
{
	const struct finding *finding;

	TAILQ_FOREACH (finding, &findings->list, entry)
		if (finding->grade == GRADE_FAILURE)
			print_row(finding->topic, "%s", finding->text);
}

int findings_exit_status(const struct findings *findings)
{
	return findings->counts[GRADE_FAILURE] ? EXIT_FAILURE : EXIT_SUCCESS;
}

int findings_report(const struct findings *findings, bool as_json,
		    size_t node_count)
{
	struct json_object *all;

	if (as_json) {
		findings_add_json(findings, all = json_start());
		json_print(all);
	} else {
		findings_print(findings, node_count);
	}
	return findings_exit_status(findings);
}
