/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * It starts the head, and a thread does for the head what only srun can: print
 * in order with the step's end, and have slurmctld signal the step.
 */
#include "plugins/mpi/pmix/client.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "conf/names.h"
#include "plugins/mpi/pmix/allocation.h"
#include "plugins/mpi/pmix/describe.h"
#include "plugins/mpi/pmix/head_start.h"
#include "plugins/mpi/pmix/process.h"
#include "proto/control.h"
#include "proto/tool_file.h"
#include "util/descriptor.h"
#include "util/macros.h"

/* In seconds, counted one by one so that a stopped srun uses up none. */
#define HEAD_PATIENCE 10
/* srun would wait half a minute for a node that will never answer. */
#define ABANDON_WAIT MILLISECONDS(1000)
/* If a batch job is being killed, srun dies within this time of its head. */
#define MOURNING SECONDS(1)
#define END_CHECK_INTERVAL MILLISECONDS(20)

struct client {
	LIST_ENTRY(client) entry;
	uint32_t job_id, step_id, allocation_id;
	slurm_step_id_t first;
	/* Its `control` is -1 if there is none. */
	struct head_process head;
	pthread_t thread;

	/* Under the lock. */
	slurm_step_id_t *components;
	size_t component_count, running_count;
	bool killed, head_was_stuck;
	uint64_t messages_heard;

	/* The thread's. */
	int exit_code;
	bool in_use;
	atomic_bool has_children;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, client) clients = LIST_HEAD_INITIALIZER(clients);
static char **first_env;

static PRINTF_LIKE(1, 2) void tell_user(const char *format, ...)
{
	char line[CONTROL_TEXT_MAX];
	va_list args;

	va_start(args, format);
	(void) vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	dprintf(STDERR_FILENO, MESSAGE_PREFIX "%s\n", line);
}

static void print_text(int fd, const struct control *message)
{
	for (size_t done = 0; done < message->text_len;) {
		ssize_t len = write(fd, message->text + done,
				    message->text_len - done);
		struct pollfd room = { .fd = fd, .events = POLLOUT };

		if (len >= 0)
			done += (size_t) len;
		else if (errno != EAGAIN || poll(&room, 1, -1) < 0)
			return;
	}
}

static void signal_step(struct client *client, uint16_t signal, int exit_code)
{
	pthread_mutex_lock(&lock);
	client->killed = true;
	client->exit_code = exit_code;
	/* It fails for a component that has ended, which is as good. */
	for (size_t i = 0; client->running_count && i < client->component_count;
	     i++)
		compat_signal_step(client->components[i], signal,
				   exit_code % SRUN_SUCCESS != 0);
	pthread_mutex_unlock(&lock);
}

static bool ends_within(const struct client *client, usec_t span)
{
	for (usec_t deadline = clock_now() + span; clock_now() < deadline;) {
		bool running;

		pthread_mutex_lock(&lock);
		running = client->running_count;
		pthread_mutex_unlock(&lock);
		if (!running)
			return true;
		usleep(END_CHECK_INTERVAL);
	}
	return false;
}

/* Without a head, nobody would end the step if one of its ranks failed. */
static void outlive_head(struct client *client)
{
	bool harms = (!ends_within(client, MOURNING) && client->in_use) ||
		     client->has_children;

	tell_user(
		"%sthe step's head, process %d beside srun, %s",
		harms ? "" : "warning: ", client->head.pid,
		client->head_was_stuck ?
			"stopped answering after the tasks had ended, and was killed: is this host overloaded?" :
			"died: look for a crash or the out-of-memory killer in this host's logs");
	if (!harms)
		return;
	signal_step(client, SIGTERM, EXIT_FAILURE);
	if (!ends_within(client, SECONDS(slurm_conf.kill_wait)))
		signal_step(client, SIGKILL, EXIT_FAILURE);
}

/* Returns whether the tasks are still running, as far as srun knows. */
static bool note_message(struct client *client)
{
	bool running;

	pthread_mutex_lock(&lock);
	client->messages_heard++;
	running = client->running_count;
	pthread_mutex_unlock(&lock);
	return running;
}

static void tell_time_left(const struct client *client)
{
	long seconds = compat_time_left(client->first);

	control_say(client->head.control, CONTROL_TIME_LEFT, 0,
		    (int) MIN(seconds, INT_MAX));
}

/* What slurmctld would tell this srun once SlurmdTimeout has passed. */
static void give_up_on_node(const struct client *client, struct control *asked)
{
	srun_node_fail_msg_t failure = { .nodelist = asked->text,
					 .step_id = client->first };
	char host[] = "localhost";
	slurm_msg_t message;

	if (!asked->value)
		return;
	failure.step_id.job_id = asked->rank;
	slurm_msg_t_init(&message);
	slurm_set_addr(&message.address, (uint16_t) asked->value, host);
	slurm_msg_set_r_uid(&message, getuid());
	message.msg_type = SRUN_NODE_FAIL;
	message.data = &failure;
	slurm_send_only_node_msg(&message);
}

static void *listen_to_head(void *arg)
{
	struct client *client = arg;
	usec_t abandon_at = UINT64_MAX;
	struct control message;

	for (;;) {
		bool readable =
			wait_for_fd(client->head.control, POLLIN, abandon_at);
		int error = control_read(client->head.control, &message, NULL);
		bool running = note_message(client);

		if (running && !readable && clock_now() >= abandon_at)
			_exit(client->exit_code);
		if (!readable)
			abandon_at = UINT64_MAX;
		if (error == -EAGAIN)
			continue;
		if (error)
			break;

		if (message.type == CONTROL_STDOUT) {
			print_text(STDOUT_FILENO, &message);
		} else if (message.type == CONTROL_STDERR) {
			print_text(STDERR_FILENO, &message);
		} else if (message.type == CONTROL_IN_USE) {
			client->in_use = true;
		} else if (message.type == CONTROL_CHILDREN) {
			client->has_children = message.value;
		} else if (message.type == CONTROL_TERMINATE) {
			signal_step(client, SIGTERM, message.value);
		} else if (message.type == CONTROL_KILL) {
			signal_step(client, SIGKILL, message.value);
		} else if (message.type == CONTROL_ABANDON) {
			signal_step(client, SIGKILL, message.value);
			abandon_at = clock_now() + ABANDON_WAIT;
		} else if (message.type == CONTROL_GIVE_UP && running) {
			give_up_on_node(client, &message);
		} else if (message.type == CONTROL_TIME_LEFT) {
			tell_time_left(client);
		} else if (message.type == CONTROL_ALLOCATION) {
			allocation_tell_head(client->allocation_id,
					     client->head.control);
		} else if (message.type == CONTROL_BYE) {
			client->exit_code = message.value;
			return NULL;
		}
	}
	tool_file_withdraw(getpid());
	outlive_head(client);
	return NULL;
}

static void client_destroy(struct client *client)
{
	/* It may stay for other sruns of its session. */
	if (client->head.pid > 0)
		waitpid(client->head.pid, NULL, WNOHANG);
	fd_close(&client->head.control);
	xfree(client->components);
	xfree(client);
}

static bool start_head(struct client *client, const struct step *step,
		       char error[HEAD_ERROR_BYTES])
{
	int failure;

	if (!head_start(&client->head, step, error))
		return false;
	if ((failure = thread_start(&client->thread, listen_to_head, client))) {
		(void) snprintf(
			error, HEAD_ERROR_BYTES,
			"srun cannot start a thread: %s; raise `ulimit -u`",
			strerror(failure));
		head_abandon(&client->head);
	}
	return !failure;
}

static struct client *client_create(const mpi_step_info_t *info)
{
	struct client *client = xmalloc(sizeof(*client));
	struct description description;
	bool described = describe_for_head(&description, info, first_env);
	char error[HEAD_ERROR_BYTES];

	client->head.control = -1;
	client->first = info->step_id;
	client->job_id = description.step.job_id;
	client->step_id = description.step.step_id;
	client->allocation_id = description.step.allocation_id;
	if (!described || !start_head(client, &description.step, error))
		tell_user("warning: %s" UNSERVED_STEP_TEXT,
			  described ? error : description.error);
	description_free(&description);
	LIST_INSERT_HEAD(&clients, client, entry);
	return client;
}

/*
 * A spawned srun's stderr is a file so far, in which its parent's head reads
 * why it failed. A NUL there says that tasks may start, so it must not be run
 * again.
 */
static void restore_stderr(void)
{
	const char *text = getenv(STDERR_FD_VARIABLE);
	int fd = text ? (int) strtol(text, NULL, 10) : -1;

	if (fd <= STDERR_FILENO)
		return;
	(void) fflush(stderr);
	dprintf(STDERR_FILENO, "%c", 0);
	dup2(fd, STDERR_FILENO);
	close(fd);
	unsetenv(STDERR_FD_VARIABLE);
}

void client_init(void)
{
	env_array_free(first_env);
	first_env = env_array_copy((const char **) environ);
}

struct client *client_start(const mpi_step_info_t *info, char ***env)
{
	uint32_t job_id =
		describe_job_id(info->het_job_id, info->step_id.job_id);
	struct client *client;

	pthread_mutex_lock(&lock);
	restore_stderr();
	LIST_FOREACH (client, &clients, entry)
		if (client->job_id == job_id &&
		    client->step_id == info->step_id.step_id)
			break;
	if (!client)
		client = client_create(info);
	xrecalloc(client->components, client->component_count + 1,
		  sizeof(*client->components));
	client->components[client->component_count++] = info->step_id;
	client->running_count++;
	env_array_overwrite(env, HEAD_VARIABLE,
			    client->killed	     ? HEAD_ENDING :
			    client->head.control < 0 ? HEAD_FAILED :
						       client->head.address);
	allocation_export(first_env, env);
	pthread_mutex_unlock(&lock);
	return client;
}

static bool joins_within_a_second(const struct client *client)
{
	struct timespec until;

	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	return pthread_timedjoin_np(client->thread, NULL, &until) != ETIMEDOUT;
}

/*
 * srun's own thread for signals needs a lock that our caller holds. So we take
 * those that end srun, and the head then ends the spawned steps.
 */
static bool joins_or_dies_within_a_second(const struct client *client)
{
	const struct timespec pause = { .tv_nsec = END_CHECK_INTERVAL * 1000 };
	sigset_t endings;
	int signal;

	sigemptyset(&endings);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGHUP);
	for (usec_t waited = 0; waited < SECONDS(1);
	     waited += END_CHECK_INTERVAL) {
		if (!pthread_tryjoin_np(client->thread, NULL))
			return true;
		if ((signal = sigtimedwait(&endings, NULL, &pause)) > 0)
			_exit(128 + signal);
	}
	return false;
}

/* The head says each second that it still waits, as for spawned steps. */
static void join_thread(struct client *client)
{
	uint64_t heard = 0;

	for (int quiet = 1;; quiet++) {
		if (client->has_children ?
			    joins_or_dies_within_a_second(client) :
			    joins_within_a_second(client))
			return;

		pthread_mutex_lock(&lock);
		/* Unread messages mean that our output is blocked, not it. */
		if (heard != client->messages_heard ||
		    wait_for_fd(client->head.control, POLLIN, 0))
			quiet = 0;
		heard = client->messages_heard;
		if (quiet == HEAD_PATIENCE) {
			client->head_was_stuck = true;
			kill(client->head.pid, SIGKILL);
		}
		pthread_mutex_unlock(&lock);
	}
}

int client_finish(struct client *client)
{
	int exit_code;
	bool last;

	if (!client)
		return 0;
	pthread_mutex_lock(&lock);
	if ((last = !--client->running_count))
		LIST_REMOVE(client, entry);
	pthread_mutex_unlock(&lock);
	if (!last)
		return 0;

	if (client->head.control >= 0) {
		control_say(client->head.control, CONTROL_FINISH, 0, 0);
		join_thread(client);
	}
	exit_code = client->exit_code;
	client_destroy(client);
	return exit_code;
}

void client_cleanup(void)
{
	env_array_free(first_env);
	first_env = NULL;
}
