/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "spawn/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "job/layout.h"
#include "util/file.h"
#include "util/text.h"

#define HOSTFILE_MAX ((size_t) 4 << 20)
#define ENVIRONMENT_MAX ((size_t) 8 << 20)
/* As long as Open MPI's parents wait for their children's MPI_Init. */
#define INITIALISE_SECONDS 600

/* Doubles the room as it fills, and gives the new item. */
#define APPEND(list, count)                                            \
	(*((list) = powerof2(count) ?                                  \
			    mem_resize(list, 2 * (size_t) (count) + 1, \
				       sizeof(*(list))) :              \
			    (list),                                    \
	   &(list)[(count)++]))

struct spawn {
	struct node *node;
	struct spawn_plan plan;
	struct spawn_app *app;
	/* The parent's program, and the variables that it started with. */
	pid_t pid;
	char *environment;
	size_t environment_len;
	char **owned;
	size_t owned_count;
};

static char *own(struct spawn *spawn, char *text)
{
	return APPEND(spawn->owned, spawn->owned_count) = text;
}

static char *copy(struct spawn *spawn, const char *text)
{
	return own(spawn, mem_strdup(text ? text : ""));
}

struct spawn *spawn_create(struct node *node, const struct rank *parent)
{
	struct spawn *spawn = mem_new(struct spawn);

	spawn->node = node;
	spawn->plan.parent = node->job->nspace;
	spawn->plan.parent_rank = parent->rank;
	spawn->pid = parent->program ? parent->program : parent->pid;
	spawn->environment =
		own(spawn,
		    file_read_whole(own(spawn, mem_printf("/proc/%d/environ",
							  spawn->pid)),
				    ENVIRONMENT_MAX, &spawn->environment_len));
	return spawn;
}

static const char *parents_variable(const struct spawn *spawn, const char *name)
{
	size_t len = strlen(name);

	for (const char *entry = spawn->environment;
	     entry && entry < spawn->environment + spawn->environment_len;
	     entry += strlen(entry) + 1)
		if (!strncmp(entry, name, len) && entry[len] == '=')
			return entry + len + 1;
	return NULL;
}

struct spawn_plan *spawn_plan(struct spawn *spawn)
{
	return &spawn->plan;
}

void spawn_refuse(struct spawn *spawn, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!spawn->plan.refusal)
		spawn->plan.refusal = own(spawn, mem_vprintf(format, args));
	va_end(args);
}

struct spawn_app *spawn_add_app(struct spawn *spawn, uint32_t size,
				const char *program, const char *cwd)
{
	spawn->app = &APPEND(spawn->plan.apps, spawn->plan.app_count);
	*spawn->app = (struct spawn_app){ .size = size,
					  .program = copy(spawn, program),
					  .cwd = spawn->node->step->cwd,
					  .hosts = "" };
	if (cwd)
		spawn_direct(spawn, SPAWN_WDIR, "", cwd);
	return spawn->app;
}

void spawn_add_argument(struct spawn *spawn, const char *argument)
{
	APPEND(spawn->app->argv, spawn->app->argc) = copy(spawn, argument);
}

/* A parent may pass on its whole environment, which describes its own task. */
static bool is_from_slurm(const struct spawn *spawn,
			  const struct spawn_variable *variable)
{
	static const char *const starts[] = {
		"SLURM",
		"SRUN_",
		"CUDA_VISIBLE_DEVICES",
		"GPU_DEVICE_ORDINAL",
		"ROCR_VISIBLE_DEVICES",
		"ZE_AFFINITY_MASK",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		if (text_starts_with(variable->name, starts[i])) {
			const char *had =
				parents_variable(spawn, variable->name);

			/* One that hides its variables has them all from Slurm.
			 */
			return had ? !strcmp(had, variable->value) :
				     !spawn->environment;
		}
	}
	return false;
}

void spawn_add_variable(struct spawn *spawn, struct spawn_variable variable)
{
	variable.name = copy(spawn, variable.name);
	variable.value = copy(spawn, variable.value);
	if (variable.edit != EDIT_SET || !is_from_slurm(spawn, &variable))
		APPEND(spawn->app->env, spawn->app->env_count) = variable;
}

static void add_hosts(struct spawn *spawn, const char *hosts)
{
	spawn->app->hosts =
		own(spawn, mem_printf("%s,%s", spawn->app->hosts, hosts));
}

/* As the parent sees it, which may be in a container. */
static void add_hostfile(struct spawn *spawn, const char *path,
			 const char *usual_slots)
{
	char *seen = mem_printf("/proc/%d/%s/%s", spawn->pid,
				*path == '/' ? "root" : "cwd", path);
	size_t len;
	char *text = file_read_whole(own(spawn, seen), HOSTFILE_MAX, &len);
	const char *hosts;
	unsigned line;

	if (!text && *path == '/' && errno == EACCES)
		text = file_read_whole(path, HOSTFILE_MAX, &len);
	if (!text)
		spawn_refuse(spawn, "the host file %s cannot be read: %s", path,
			     errno == EINVAL ? "it is no plain file" :
					       strerror(errno));
	else if (strlen(text) != len)
		spawn_refuse(
			spawn,
			"the host file %s is not plain text: save it as UTF-8",
			path);
	else if (!(hosts = own(spawn,
			       layout_read_hostfile(text, usual_slots, &line))))
		spawn_refuse(
			spawn,
			"line %u of the host file %s makes no sense: write a host, and perhaps slots=N",
			line, path);
	else if (!*hosts)
		spawn_refuse(spawn, "the host file %s names no host", path);
	else
		add_hosts(spawn, hosts);
	free(text);
}

static void add_installation(struct spawn *spawn, const char *root)
{
	spawn_add_variable(
		spawn, (struct spawn_variable){
			       EDIT_PREPEND, "PATH",
			       own(spawn, mem_printf("%s/bin", root)), ':' });
	spawn_add_variable(
		spawn, (struct spawn_variable){
			       EDIT_PREPEND, "LD_LIBRARY_PATH",
			       own(spawn, mem_printf("%s/lib", root)), ':' });
}

void spawn_direct(struct spawn *spawn, enum spawn_key key, const char *name,
		  const char *value)
{
	static const struct {
		bool (*read)(struct layout *layout, const char *text);
		const char *choices;
	} layouts[] = {
		[SPAWN_MAP_BY] = { layout_read_mapping,
				   "slot, node, ppr:N:node or a part of a node, with pe=N, hwtcpus or nooversubscribe" },
		[SPAWN_RANK_BY] = { layout_read_ranking, "slot or node" },
		[SPAWN_BIND_TO] = { layout_read_binding,
				    "none, hwthread, core, l1cache, l2cache, l3cache, numa or package" },
		[SPAWN_PATTERN] = { layout_read_pattern, "N:node" },
		[SPAWN_WIDTH] = { layout_read_width, "a number" },
	};
	struct spawn_app *app = spawn->app;

	if (key == SPAWN_HOST)
		add_hosts(spawn, value);
	else if (key == SPAWN_HOSTFILE || key == SPAWN_MACHINEFILE)
		add_hostfile(spawn, value, key == SPAWN_HOSTFILE ? "*" : "1");
	else if (key == SPAWN_WDIR && *value)
		app->cwd = *value == '/' ?
				   copy(spawn, value) :
				   own(spawn,
				       mem_printf("%s/%s", app->cwd, value));
	else if (key == SPAWN_PATH)
		app->path = copy(spawn, value);
	else if (key == SPAWN_INSTALLATION)
		add_installation(spawn, value);
	else if (key == SPAWN_PSET)
		app->pset = copy(spawn, value);
	else if (layouts[key].read && !layouts[key].read(&app->layout, value))
		spawn_refuse(spawn, "%s=%s is not supported: use %s", name,
			     value, layouts[key].choices);
}

/* How many of the step's arguments lead into the parent's image, or 0. */
static uint32_t count_apptainer_words(const struct spawn *spawn)
{
	const struct step *step = spawn->node->step;
	const char *image = parents_variable(spawn, "SINGULARITY_NAME");
	const char *tool = step->argc ? basename(step->argv[0]) : "";

	if (!image || (strcmp(tool, "apptainer") != 0 &&
		       strcmp(tool, "singularity") != 0))
		return 0;
	for (uint32_t i = 1; i < step->argc; i++) {
		const char *word = step->argv[i], *found = strstr(word, image);

		if (strstr(word, "://") ||
		    (found && (found == word || found[-1] == '/') &&
		     !found[strlen(image) +
			    strspn(found + strlen(image), "/")]))
			return i + 1;
	}
	return 0;
}

static void choose_prefix(struct spawn *spawn)
{
	const struct node *node = spawn->node;
	const char *setting = node->step->settings.text[SETTING_SPAWN_PREFIX];
	const char *const *words =
		node->plan ? node->plan->prefix : node->step->argv;
	uint32_t count = node->plan ? node->plan->prefix_count :
				      count_apptainer_words(spawn);
	struct spawn_plan *plan = &spawn->plan;

	for (uint32_t i = 0; !setting && i < count; i++)
		APPEND(plan->prefix, plan->prefix_count) =
			!node->plan && !strcmp(words[i], "run") ? "exec" :
								  words[i];
	if (!setting || !strcasecmp(setting, "none"))
		return;
	for (char *cursor = copy(spawn, setting), *word;
	     (word = strsep(&cursor, " \t"));)
		if (*word)
			APPEND(plan->prefix, plan->prefix_count) = word;
}

void spawn_send(struct spawn *spawn, uint32_t timeout,
		envelope_handler_f *reply, void *arg)
{
	if (!timeout && spawn->plan.must_initialise)
		timeout = MAX(node_timeout(spawn->node, 0), INITIALISE_SECONDS);
	choose_prefix(spawn);
	rpc_call(spawn->node->rpc,
		 &(struct rpc_request){ .node = NODE_HEAD,
					REQUEST(CALL_SPAWN, &spawn->plan),
					.timeout = timeout,
					.reply = reply,
					.arg = arg });
	record_free(TYPE_OF(spawn_plan), &spawn->plan);
	while (spawn->owned_count)
		free(spawn->owned[--spawn->owned_count]);
	free(spawn->owned);
	free(spawn);
}
