/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "cli/steps.h"

#include <ctype.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/slurm.h"
#include "util/mem.h"
#include "util/text.h"

enum column {
	JOB,
	STEP,
	USER,
	NODES,
	AGE,
	NAME,
	COLUMN_COUNT
};

#define FORMAT "--Format=JobID:|,StepID:|,UserID:|,Nodes:|,TimeUsed:|,StepName:"
#define END_BYTES sizeof("|0123456789abcdef")

static struct running_step *find_or_add(struct steps *steps, uint32_t job_id,
					uint32_t step_id)
{
	/* The components of one step need not follow each other. */
	for (size_t i = steps->count; i; i--)
		if (steps->list[i - 1].job_id == job_id &&
		    steps->list[i - 1].step_id == step_id)
			return &steps->list[i - 1];
	steps->list =
		mem_resize(steps->list, steps->count + 1, sizeof(*steps->list));
	steps->list[steps->count] =
		(struct running_step){ .job_id = job_id, .step_id = step_id };
	return &steps->list[steps->count++];
}

/* A step is JOB.N, JOB+COMPONENT.N, JOB.N+COMPONENT, ARRAY_INDEX.N or
 * JOB.batch. */
static void take_line(struct steps *steps, char *line)
{
	char *columns[COLUMN_COUNT], *number, *nodes;
	struct running_step *step;

	for (size_t i = 0; i < COLUMN_COUNT; i++)
		columns[i] = i == NAME ? line : strsep(&line, "|");
	if (!line || !(number = strchr(columns[STEP], '.')) ||
	    !isdigit((unsigned char) *++number))
		return;
	step = find_or_add(
		steps,
		(uint32_t) strtoul(
			columns[strchr(columns[STEP], '_') ? JOB : STEP], NULL,
			10),
		(uint32_t) strtoul(number, NULL, 10));
	if ((nodes = step->nodes)) {
		step->nodes = mem_printf("%s,%s", nodes, columns[NODES]);
		free(nodes);
		return;
	}
	step->uid = (uid_t) strtoul(columns[USER], NULL, 10);
	step->nodes = mem_strdup(columns[NODES]);
	step->age = mem_strdup(columns[AGE]);
	step->name = mem_strdup(text_trim(columns[NAME]));
}

/* They would narrow the list, or change its form. */
static void forget_squeue_variables(void)
{
	size_t kept = 0;

	for (char **variable = environ; *variable; variable++)
		if (!text_starts_with(*variable, "SQUEUE_"))
			environ[kept++] = *variable;
	environ[kept] = NULL;
}

char *steps_find(struct steps *steps, const char *job, bool of_all_users)
{
	char *whose = job	   ? mem_printf("--jobs=%s", job) :
		      of_all_users ? NULL :
				     mem_printf("--user=%u", getuid());
	char end[END_BYTES], *format, *output, *line, *next;
	bool answered;

	*steps = (struct steps){ .leaves_out_users =
					 !job && !of_all_users && !getuid() };
	forget_squeue_variables();
	/* A name may hold a newline, so each line ends with what none can. */
	(void) snprintf(end, sizeof(end), "|%08x%08x", randombytes_random(),
			randombytes_random());
	format = mem_printf(FORMAT "%s", end);
	answered =
		slurm_ask((const char *[]){ "squeue", "--steps", "--all",
					    "--noheader", format, whose, NULL },
			  &output);
	free(format);
	free(whose);
	if (!answered)
		return output;
	for (line = output; (next = strstr(line, end));
	     line = next + strlen(end)) {
		*next = '\0';
		take_line(steps, line + strspn(line, "\n"));
	}
	free(output);
	return NULL;
}

void steps_free(struct steps *steps)
{
	for (size_t i = 0; i < steps->count; i++) {
		free(steps->list[i].nodes);
		free(steps->list[i].age);
		free(steps->list[i].name);
	}
	free(steps->list);
}
