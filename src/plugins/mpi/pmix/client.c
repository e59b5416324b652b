/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * It starts the head, and a thread does for the head what only srun can: print
 * in order with the step's end, and have slurmctld kill the step.
 */
#include "plugins/mpi/pmix/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/control.h"
#include "common/util.h"
#include "plugins/mpi/pmix/describe.h"
#include "plugins/mpi/pmix/process.h"

/* In seconds, counted one by one so that a stopped srun uses up none. */
#define HEAD_PATIENCE 10
/* srun would wait half a minute for a node that will never answer. */
#define ABANDON_WAIT MILLISECONDS(1000)

struct client {
	LIST_ENTRY(client) entry;
	uint32_t job_id, step_id;
	pid_t head;
	int control;
	pthread_t thread;
	char *head_text;

	/* Under the lock. */
	slurm_step_id_t *components;
	size_t component_count, running_count;
	bool killed;
	uint64_t messages_heard;

	/* The thread's. */
	int exit_code;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, client) clients = LIST_HEAD_INITIALIZER(clients);
static char **first_env;

void client_init(void)
{
	client_cleanup();
	first_env = env_array_copy((const char **) environ);
}

void client_cleanup(void)
{
	env_array_free(first_env);
	first_env = NULL;
}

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

static void kill_step(struct client *client, int exit_code)
{
	pthread_mutex_lock(&lock);
	if (!client->killed) {
		client->killed = true;
		client->exit_code = exit_code;
		/* It fails for a component that has ended, which is as good. */
		for (size_t i = 0;
		     client->running_count && i < client->component_count; i++)
			compat_kill_step(client->components[i], exit_code != 0);
	}
	pthread_mutex_unlock(&lock);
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

static void *listen_to_head(void *arg)
{
	struct client *client = arg;
	usec_t abandon_at = UINT64_MAX;
	struct control message;

	for (;;) {
		bool readable =
			wait_for_fd(client->control, POLLIN, abandon_at);
		int error = control_read(client->control, &message, NULL);

		if (note_message(client) && !readable &&
		    clock_now() >= abandon_at)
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
		} else if (message.type == CONTROL_KILL) {
			kill_step(client, message.value);
		} else if (message.type == CONTROL_ABANDON) {
			kill_step(client, message.value);
			abandon_at = clock_now() + ABANDON_WAIT;
		} else if (message.type == CONTROL_BYE) {
			client->exit_code = message.value;
			return NULL;
		}
	}
	tell_user(
		"the step's head, process %d beside srun, died: look for a crash or the out-of-memory killer in this host's logs",
		client->head);
	kill_step(client, EXIT_FAILURE);
	return NULL;
}

/* The head has told the user if it could not get ready. */
static bool await_head(struct client *client)
{
	struct control message;

	for (int seconds = 0; seconds < HEAD_PATIENCE;) {
		if (!wait_for_fd(client->control, POLLIN,
				 clock_now() + SECONDS(1))) {
			seconds++;
			continue;
		}
		if (control_read(client->control, &message, NULL) ||
		    message.type != CONTROL_READY)
			return false;
		client->head_text = xstrdup(message.text);
		return true;
	}
	tell_user("%s did not start within %d s", HEAD_PATH, HEAD_PATIENCE);
	return false;
}

static bool start_head(struct client *client, const struct step *step)
{
	int theirs;

	if (!socket_pair(SOCK_SEQPACKET, &client->control, &theirs)) {
		tell_user("srun cannot open a socket: %s", strerror(errno));
		return false;
	}
	client->head = process_start(&(struct process_plan){
		.path = HEAD_PATH,
		.step = step,
		.env = environ,
		.control_fd = theirs,
		.hooks_fd = -1,
		.inherit_output = true,
	});
	close(theirs);
	if (client->head < 0) {
		tell_user(
			"cannot run %s: %s; install pmix_fab where srun runs too",
			HEAD_PATH, strerror(-client->head));
		return false;
	}
	if (await_head(client) &&
	    !thread_start(&client->thread, listen_to_head, client))
		return true;
	kill(client->head, SIGKILL);
	return false;
}

static void client_destroy(struct client *client)
{
	/* It may stay for other sruns of its session. */
	if (client->head > 0)
		waitpid(client->head, NULL, WNOHANG);
	fd_close(&client->control);
	xfree(client->head_text);
	xfree(client->components);
	xfree(client);
}

static struct client *client_create(const mpi_step_info_t *info)
{
	struct client *client = xmalloc(sizeof(*client));
	struct description description;
	bool started = false;

	client->control = -1;
	if (describe_for_head(&description, info, first_env))
		started = start_head(client, &description.step);
	else
		tell_user("%s", description.error);
	client->job_id = description.step.job_id;
	client->step_id = description.step.step_id;
	description_free(&description);

	/* Fail the tasks: after a failed launch, srun waits half a minute. */
	if (!started) {
		fd_close(&client->control);
		xfree(client->head_text);
		client->head_text = xstrdup(HEAD_FAILED);
		client->exit_code = EXIT_FAILURE;
	}
	LIST_INSERT_HEAD(&clients, client, entry);
	return client;
}

struct client *client_start(const mpi_step_info_t *info, char ***env)
{
	uint32_t job_id =
		describe_job_id(info->het_job_id, info->step_id.job_id);
	struct client *client;

	pthread_mutex_lock(&lock);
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
			    client->killed ? HEAD_FAILED : client->head_text);
	pthread_mutex_unlock(&lock);
	return client;
}

/* The head says each second that it still waits, as for spawned steps. */
static void join_thread(struct client *client)
{
	uint64_t heard = 0;
	struct timespec until;

	for (int quiet = 1;; quiet++) {
		clock_gettime(CLOCK_REALTIME, &until);
		until.tv_sec++;
		if (pthread_timedjoin_np(client->thread, NULL, &until) !=
		    ETIMEDOUT)
			return;

		pthread_mutex_lock(&lock);
		/* Unread messages mean that our output is blocked, not it. */
		if (heard != client->messages_heard ||
		    wait_for_fd(client->control, POLLIN, 0))
			quiet = 0;
		heard = client->messages_heard;
		pthread_mutex_unlock(&lock);
		if (quiet == HEAD_PATIENCE)
			kill(client->head, SIGKILL);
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

	if (client->control >= 0) {
		control_say(client->control, CONTROL_FINISH, 0, 0);
		join_thread(client);
	}
	exit_code = client->exit_code;
	client_destroy(client);
	return exit_code;
}
