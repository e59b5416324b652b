/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/step_list.h"

#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/status_fetch.h"
#include "proto/status_request.h"
#include "status/print.h"
#include "util/identity.h"
#include "util/json.h"
#include "util/output.h"

/* Each takes a port of SrunPortRange. */
#define ASKED_AT_ONCE 16

typedef char summary[256];

/* A user's processes have written the report, so root must not read it. */
static _Noreturn void summarise(const struct running_step *step,
				const char *config, char *text)
{
	struct status_report report = { .rank_count = 0 };
	const char *why = "its report makes no sense";
	const char *unanswered = NULL;
	struct blob *bytes = status_fetch(step, config, false, &unanswered);

	if (bytes && (getuid() || identity_assume(NOBODY, NOBODY, NULL, 0)) &&
	    report_read(blob_reader(bytes), &report))
		(void) snprintf(text, sizeof(summary), "%s",
				report_summarise(&report));
	else
		(void) snprintf(text, sizeof(summary), "unknown: %s",
				bytes ? why : unanswered);
	_exit(EXIT_SUCCESS);
}

/* Each child can write only its own. */
static char *ask(const struct running_step *step, const char *config,
		 unsigned *running)
{
	char *text = mmap(NULL, sizeof(summary), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child;

	if (text == MAP_FAILED)
		mem_exhausted();
	(void) snprintf(text, sizeof(summary),
			"unknown: it could not be asked");
	if (*running == ASKED_AT_ONCE && wait(NULL) > 0)
		--*running;
	if (!(child = fork()))
		summarise(step, config, text);
	*running += child > 0;
	madvise(text, sizeof(summary), MADV_DONTFORK);
	return text;
}

static char **ask_all(const struct steps *steps, const char *config)
{
	char **texts = mem_alloc(steps->count, sizeof(*texts));
	unsigned running = 0;

	(void) fflush(stdout);
	for (size_t i = 0; i < steps->count; i++)
		texts[i] = ask(&steps->list[i], config, &running);
	while (wait(NULL) > 0)
		continue;
	for (size_t i = 0; i < steps->count; i++) {
		char *shared = texts[i];

		texts[i] = mem_check(strndup(shared, sizeof(summary)));
		munmap(shared, sizeof(summary));
	}
	return texts;
}

static char *name_user(uid_t uid)
{
	const struct passwd *user = getpwuid(uid);

	return user ? mem_strdup(user->pw_name) : mem_printf("%u", uid);
}

/* `state` may be NULL, and `list` is for JSON. */
static void show_step(const struct running_step *step, const char *state,
		      struct json_object *list)
{
	char *id = mem_printf("%u.%u ", step->job_id, step->step_id);
	char *user = state ? name_user(step->uid) : NULL;
	struct json_object *item = list ? json_add_object(list, NULL) : NULL;

	if (item) {
		json_add_step(item, "step", step->job_id, step->step_id);
		json_add_text(item, "time", step->age);
		json_add_text(item, "name", step->name);
		json_add_text(item, "nodes", step->nodes);
	}
	if (item && state) {
		json_add_text(item, "user", user);
		json_add_text(item, "state", state);
	} else if (state) {
		print_row(id, "%-11s %-12s%-16s %-12s %s", user, step->age,
			  step->name, step->nodes, state);
	} else if (!item) {
		print_row(id, "%-12s%-20s %s", step->age, step->name,
			  step->nodes);
	}
	free(user);
	free(id);
}

void step_list_print(const struct steps *steps, const char *config,
		     bool as_json)
{
	struct json_object *all = as_json ? json_start() : NULL;
	struct json_object *list = all ? json_add_array(all, "steps") : NULL;
	char **states = config ? ask_all(steps, config) : NULL;

	if (!all && steps->count && states)
		print_row("STEP", "%-11s %-12s%-16s %-12s %s", "USER", "TIME",
			  "NAME", "NODES", "STATE");
	else if (!all && steps->count)
		print_row("STEP", "%-12s%-20s %s", "TIME", "NAME", "NODES");
	else if (!all)
		puts(steps->leaves_out_users ?
			     "No step of root's is running; --all lists those of all users." :
			     "No step is running.");
	for (size_t i = 0; i < steps->count; i++) {
		show_step(&steps->list[i], states ? states[i] : NULL, list);
		if (states)
			free(states[i]);
	}
	if (all)
		json_print(all);
	free(states);
}
