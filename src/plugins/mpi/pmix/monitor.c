/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent runs as the job's user, so nothing that it sends is trusted. */
#include "plugins/mpi/pmix/monitor.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "conf/names.h"
#include "io/owner.h"
#include "plugins/mpi/pmix/job_cgroup.h"
#include "plugins/mpi/pmix/local_tasks.h"
#include "plugins/mpi/pmix/process.h"
#include "plugins/mpi/pmix/report.h"
#include "proto/control.h"
#include "proto/hook.h"
#include "util/descriptor.h"
#include "util/macros.h"
#include "util/process.h"
#include "util/text.h"

#define FINISH_WAIT (AGENT_STAY + SECONDS(2))
#define START_SECONDS_MAX 60
#define KILL_WAIT SECONDS(5)
/* A stopped agent keeps no deadline, so its ranks would wait for ever. */
#define CONTINUE_INTERVAL SECONDS(2)
#define STACKS_INTERVAL MILLISECONDS(200)
#define LOG_LINE_BYTES 1024
#define LOG_LINES_MAX 100
#define DEBUG_LINES_MAX 100000

struct monitor {
	struct local_tasks tasks;
	const struct step *step;
	pthread_t thread;
	struct monitor_fds fds;
	int finish_fd;
	/* Its directory in /proc, which is empty once the pid is free again. */
	int agent_directory;
	pid_t agent;
	/*
	 * Copies of its own, kept open in case it dies. Else a task that came
	 * later would find no server, and take itself for a job of one rank.
	 */
	int listeners[AGENT_LISTENERS_MAX];
	/* The first of the job's programs to connect after that, or -1. */
	int caller;
	struct job_cgroup cgroup;

	usec_t start_by, stacks_at;
	bool serving, greeted, said_bye, unclean, finishing;
	usec_t finish_by;
	unsigned stays;
	/* Once the agent has failed, and whether the user has yet to hear. */
	bool failed, untold;
	char failure[LOG_LINE_BYTES];

	/* The last line from one of its libraries, or from the loader. */
	char last_words[LOG_LINE_BYTES / 2];
	char line[AGENT_LINE_BYTES];
	size_t line_len;
	unsigned lines_left;
};

/* OpenPMIx frames its complaints with rows of dashes. */
static bool is_decoration(const char *line)
{
	return !line[strspn(line, "- ")];
}

static void log_agent_line(struct monitor *monitor)
{
	char shown[AGENT_LINE_BYTES];

	monitor->line[monitor->line_len] = '\0';
	monitor->line_len = 0;
	text_escape(shown, sizeof(shown), monitor->line);
	/* If the agent dies, its last words are likely to say why. */
	if (text_starts_with(shown, AGENT_ERROR_PREFIX))
		text_escape(monitor->failure, sizeof(monitor->failure),
			    shown + strlen(AGENT_ERROR_PREFIX));
	else if (!is_decoration(shown) &&
		 !text_starts_with(shown, AGENT_NOTE_PREFIX) &&
		 !text_starts_with(shown, AGENT_DEBUG_PREFIX))
		text_escape(monitor->last_words, sizeof(monitor->last_words),
			    monitor->line);
	/* Not error(), which slurmstepd copies to the tasks' stderr. */
	if (shown[0] && monitor->lines_left)
		info("%s%s", shown,
		     --monitor->lines_left ? "" : " (no more is logged)");
}

/* Returns whether there may be more. */
static bool read_log(struct monitor *monitor)
{
	char bytes[LOG_LINE_BYTES * 4];
	ssize_t len =
		recv(monitor->fds.log, bytes, sizeof(bytes), MSG_DONTWAIT);

	if (!len || (len < 0 && errno != EAGAIN && errno != EINTR))
		fd_close(&monitor->fds.log);
	for (ssize_t i = 0; i < len; i++) {
		if (bytes[i] == '\n')
			log_agent_line(monitor);
		else if (monitor->line_len < sizeof(monitor->line) - 1)
			monitor->line[monitor->line_len++] = bytes[i];
	}
	return len == sizeof(bytes);
}

static bool signal_agent(const struct monitor *monitor, int signal)
{
	return !faccessat(monitor->agent_directory, "stat", F_OK, 0) &&
	       process_signal(monitor->agent, signal);
}

static void take_failure(struct monitor *monitor)
{
	enum report_answer answer;

	monitor->failed = true;
	info("%s", monitor->failure);
	answer = report_failure(monitor->step, monitor->failure, false);
	monitor->untold = answer == REPORT_UNHEARD;
	/* In recovery, a head that cannot be reached counts the node as lost.
	 */
	if (answer == REPORT_KILL_TASKS ||
	    (monitor->untold && monitor->serving &&
	     monitor->step->settings.number[SETTING_RECOVERY]))
		local_tasks_signal(&monitor->tasks, EVERY_RANK, SIGKILL);
}

/* Another user's probe of the port is no sign that the step needs us. */
static bool accept_caller(struct monitor *monitor, int listener)
{
	struct tcp_owner owner = { .uid = monitor->step->uid };

	monitor->caller = socket_accept(listener);
	if (tcp_owner_of(monitor->caller, &owner) == -ENOTCONN ||
	    owner.uid != monitor->step->uid)
		fd_close(&monitor->caller);
	return monitor->caller >= 0;
}

/* The caller waits until the step is ended. */
static void take_call(struct monitor *monitor)
{
	enum report_answer answer =
		report_failure(monitor->step, monitor->failure, true);

	/* slurmstepd copies this to the tasks' stderr. */
	if (answer == REPORT_UNHEARD)
		error(MESSAGE_PREFIX
		      "ending the tasks, as they need PMIx or PMI: %s",
		      monitor->failure);
	if (answer != REPORT_TAKEN)
		local_tasks_signal(&monitor->tasks, EVERY_RANK, SIGKILL);
}

/* Returns whether it has taken over `fd`. */
static bool keep_listener(struct monitor *monitor, int fd)
{
	socklen_t len = sizeof(int);
	int listens = 0;

	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &len);
	for (size_t i = 0; listens && i < AGENT_LISTENERS_MAX; i++) {
		if (monitor->listeners[i] < 0) {
			monitor->listeners[i] = fd;
			return true;
		}
	}
	return false;
}

static void close_listeners(struct monitor *monitor)
{
	for (size_t i = 0; i < AGENT_LISTENERS_MAX; i++)
		fd_close(&monitor->listeners[i]);
}

static bool agent_is_alive(const struct monitor *monitor)
{
	return monitor->fds.control >= 0 && signal_agent(monitor, 0);
}

static void give_up_on_start(struct monitor *monitor)
{
	signal_agent(monitor, SIGKILL);
	fd_close(&monitor->fds.control);
	(void) snprintf(
		monitor->failure, sizeof(monitor->failure),
		"the agent did not start within %d s: look for a file system that hangs",
		START_SECONDS_MAX);
	take_failure(monitor);
}

static void explain_death(struct monitor *monitor)
{
	const char *words = monitor->last_words;

	if (*words && !monitor->greeted)
		(void) snprintf(monitor->failure, sizeof(monitor->failure),
				"the agent cannot start: %s", words);
	else
		(void) snprintf(monitor->failure, sizeof(monitor->failure),
				AGENT_DIED_TEXT "%s%s",
				*words ? "; it last said: " : "", words);
}

static void agent_closed(struct monitor *monitor)
{
	fd_close(&monitor->fds.control);
	for (int i = 0; i < LOG_LINES_MAX && read_log(monitor); i++)
		continue;
	if (monitor->said_bye)
		return;
	if (!monitor->failure[0])
		explain_death(monitor);
	take_failure(monitor);
}

/* slurmstepd reaps it, as it does any child. */
static void start_stacks(struct monitor *monitor, int fd)
{
	const char *path = getenv("PATH");
	char *env[] = { NULL, NULL };

	if (fd < 0 || clock_now() < monitor->stacks_at + STACKS_INTERVAL)
		return;
	monitor->stacks_at = clock_now();
	env[0] = xstrdup_printf("PATH=%s",
				path ? path : "/usr/local/bin:/usr/bin");
	process_start(&(struct process_plan){ .path = STACKS_PATH,
					      .step = monitor->step,
					      .env = env,
					      .log_fd = -1,
					      .control_fd = fd,
					      .hooks_fd = -1 });
	xfree(env[0]);
}

static void read_control(struct monitor *monitor)
{
	struct control message;
	int fd, error = control_read(monitor->fds.control, &message, &fd);

	if (error) {
		if (error != -EAGAIN)
			agent_closed(monitor);
		return;
	}
	/* Only the first message comes from before it dropped root. */
	if (message.type == CONTROL_HELLO && !monitor->greeted) {
		monitor->agent = message.value;
		monitor->agent_directory = fd;
		fd = -1;
	} else if (message.type == CONTROL_SERVING) {
		monitor->serving = true;
		if (keep_listener(monitor, fd))
			fd = -1;
	} else if (message.type == CONTROL_CHARGE_JOB) {
		if (agent_is_alive(monitor))
			job_cgroup_charge(&monitor->cgroup,
					  monitor->tasks.record,
					  monitor->agent);
	} else if (message.type == CONTROL_TAKE_STACKS) {
		start_stacks(monitor, fd);
	} else if (message.type == CONTROL_ASK_EXIT) {
		local_tasks_answer(&monitor->tasks, monitor->fds.control,
				   message.rank);
	} else if (message.type == CONTROL_EXPECT_EXITS) {
		local_tasks_expect_exits(&monitor->tasks);
	} else if (message.type == CONTROL_SIGNAL) {
		local_tasks_signal(&monitor->tasks, message.rank,
				   message.value);
	} else if (message.type == CONTROL_BUSY) {
		if (++monitor->stays < AGENT_STAYS_MAX)
			monitor->finish_by = clock_now() + FINISH_WAIT;
	} else if (message.type == CONTROL_BYE) {
		monitor->said_bye = true;
		close_listeners(monitor);
	} else if (message.type == CONTROL_UNCLEAN) {
		monitor->unclean = true;
	}
	monitor->greeted = true;
	fd_close(&fd);
}

/* Tasks wait for this, so the step cannot end before the failure is told. */
static void refuse_task(struct monitor *monitor)
{
	struct hook_answer answer = { .refusal = monitor->untold ?
							 monitor->failure :
							 NULL };
	struct hook_request request;
	int fds[HOOK_FD_COUNT];

	if (datagram_receive(monitor->fds.hooks, &request, sizeof(request), fds,
			     HOOK_FD_COUNT) == -EPIPE)
		fd_close(&monitor->fds.hooks);
	if (hook_send_answer(fds[HOOK_FD_STREAM], &answer))
		monitor->untold = false;

	for (size_t i = 0; i < HOOK_FD_COUNT; i++)
		fd_close(&fds[i]);
}

static void serve(struct monitor *monitor, usec_t deadline)
{
	enum {
		LOG,
		CONTROL,
		HOOKS,
		FINISH,
		FIRST_LISTENER
	};
	bool agent_gone = monitor->failed || monitor->said_bye;
	struct pollfd watched[FIRST_LISTENER + AGENT_LISTENERS_MAX] = {
		[LOG] = { monitor->fds.log, POLLIN, 0 },
		[CONTROL] = { monitor->fds.control, POLLIN, 0 },
		[HOOKS] = { agent_gone ? monitor->fds.hooks : -1, POLLIN, 0 },
		[FINISH] = { monitor->finishing ? -1 : monitor->finish_fd,
			     POLLIN, 0 },
	};

	for (size_t i = 0; i < AGENT_LISTENERS_MAX; i++)
		watched[FIRST_LISTENER + i] =
			(struct pollfd){ monitor->failed &&
							 monitor->caller < 0 ?
						 monitor->listeners[i] :
						 -1,
					 POLLIN, 0 };
	if (poll(watched, ARRAY_SIZE(watched), milliseconds_until(deadline)) <
	    0) {
		monitor->finishing |= errno != EINTR;
		return;
	}
	if (watched[LOG].revents)
		read_log(monitor);
	if (watched[CONTROL].revents)
		read_control(monitor);
	if (watched[HOOKS].revents)
		refuse_task(monitor);
	if (watched[FINISH].revents)
		monitor->finishing = true;
	for (size_t i = 0; i < AGENT_LISTENERS_MAX; i++)
		if (watched[FIRST_LISTENER + i].revents &&
		    monitor->caller < 0 &&
		    accept_caller(monitor, watched[FIRST_LISTENER + i].fd))
			take_call(monitor);
}

static void kill_agent(const struct monitor *monitor)
{
	info("the agent did not finish in time, and is being killed");
	/* Its socket hangs up as it exits. */
	if (!signal_agent(monitor, SIGKILL) ||
	    !wait_for_fd(monitor->fds.control, POLLRDHUP,
			 clock_now() + KILL_WAIT))
		error("mpi/pmix_fab: the agent could not be killed");
}

static void *monitor_run(void *arg)
{
	struct monitor *monitor = arg;
	usec_t deadline = 0;

	while (!monitor->finishing) {
		if (!monitor->serving && monitor->fds.control >= 0 &&
		    clock_now() >= monitor->start_by)
			give_up_on_start(monitor);
		if (clock_now() >= deadline) {
			/* The process for libfabric is in its group. */
			if (signal_agent(monitor, 0))
				kill(-monitor->agent, SIGCONT);
			deadline = clock_now() + CONTINUE_INTERVAL;
		}
		serve(monitor,
		      monitor->fds.control < 0 ?
			      deadline :
			      local_tasks_tell_exits(&monitor->tasks,
						     monitor->fds.control));
	}

	monitor->finish_by = clock_now() + FINISH_WAIT;
	/* An agent that the user has stopped can still clean up. */
	if (monitor->fds.control >= 0) {
		signal_agent(monitor, SIGCONT);
		local_tasks_tell_exits(&monitor->tasks, monitor->fds.control);
		if (wait_for_fd(monitor->fds.control, POLLOUT,
				monitor->finish_by))
			control_say(monitor->fds.control, CONTROL_FINISH, 0, 0);
	}
	while (monitor->fds.control >= 0 && clock_now() < monitor->finish_by)
		serve(monitor, monitor->finish_by);
	if (monitor->fds.control >= 0) {
		monitor->said_bye = false;
		kill_agent(monitor);
	}
	return NULL;
}

static void monitor_destroy(struct monitor *monitor)
{
	fd_close(&monitor->fds.control);
	fd_close(&monitor->fds.log);
	fd_close(&monitor->fds.hooks);
	fd_close(&monitor->finish_fd);
	fd_close(&monitor->agent_directory);
	fd_close(&monitor->caller);
	close_listeners(monitor);
	job_cgroup_remove(&monitor->cgroup);
	local_tasks_clear(&monitor->tasks);
	xfree(monitor);
}

struct monitor *monitor_start(const stepd_step_rec_t *record,
			      const struct step *step, struct monitor_fds fds)
{
	struct monitor *monitor = xmalloc(sizeof(*monitor));
	int error;

	local_tasks_init(&monitor->tasks, record);
	monitor->step = step;
	monitor->fds = fds;
	monitor->agent_directory = monitor->caller = -1;
	monitor->lines_left = step->settings.number[SETTING_DEBUG] ?
				      DEBUG_LINES_MAX :
				      LOG_LINES_MAX;
	monitor->start_by = clock_now() + SECONDS(START_SECONDS_MAX);
	for (size_t i = 0; i < AGENT_LISTENERS_MAX; i++)
		monitor->listeners[i] = -1;
	error = (monitor->finish_fd = eventfd(0, EFD_CLOEXEC)) < 0 ?
			errno :
			thread_start(&monitor->thread, monitor_run, monitor);
	if (!error)
		return monitor;
	monitor_destroy(monitor);
	errno = error;
	return NULL;
}

bool monitor_finish(struct monitor *monitor)
{
	bool clean;

	eventfd_write(monitor->finish_fd, 1);
	pthread_join(monitor->thread, NULL);
	clean = (monitor->said_bye && !monitor->unclean) || !monitor->greeted;
	monitor_destroy(monitor);
	return clean;
}
