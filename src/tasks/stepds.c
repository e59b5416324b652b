/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/stepds.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tasks/shared_node.h"
#include "util/descriptor.h"
#include "util/watch.h"

#define HANDOVER_WAIT SECONDS(10)

struct stepd {
	TAILQ_ENTRY(stepd) entry;
	struct stepds *stepds;
	uint32_t own_rank;
	struct event *control, *hooks;
	/* It has finished or died. */
	bool over;
};

struct stepds {
	struct node *node;
	TAILQ_HEAD(, stepd) all;
	struct event *fellows;
	int listeners[AGENT_LISTENERS_MAX];
	const struct stepds_ops *ops;
	void *arg;
};

static void say(const struct stepd *stepd, enum control_type type,
		uint32_t rank, int value)
{
	if (stepd->control)
		control_say(event_get_fd(stepd->control), type, rank, value);
}

static void say_to_all(const struct stepds *stepds, enum control_type type,
		       uint32_t rank, int value)
{
	const struct stepd *stepd;

	TAILQ_FOREACH (stepd, &stepds->all, entry)
		say(stepd, type, rank, value);
}

static const struct stepd *first_running(const struct stepds *stepds)
{
	const struct stepd *stepd;

	TAILQ_FOREACH (stepd, &stepds->all, entry)
		if (!stepd->over)
			break;
	return stepd;
}

/* The allocator speaks on CONTROL_FD, so that is kept on one that stays. */
static void dismiss(struct stepd *stepd)
{
	dup3(event_get_fd(first_running(stepd->stepds)->control), CONTROL_FD,
	     O_CLOEXEC);
	say(stepd, CONTROL_BYE, 0, 0);
	watch_close(&stepd->control);
	watch_close(&stepd->hooks);
}

static void end_ranks(struct stepd *stepd)
{
	struct stepds *stepds = stepd->stepds;
	struct node *node = stepds->node;
	const uint32_t *component = node->step->rank_component;
	bool last;

	stepd->over = true;
	/* With the last, so are the ranks of any that never came. */
	last = !first_running(stepds);
	for (uint32_t i = 0; i < node->rank_count; i++)
		if (last || !component ||
		    component[node->ranks[i].rank] ==
			    component[stepd->own_rank])
			stepds->ops->rank_over(stepds->arg, &node->ranks[i]);
	if (!last)
		dismiss(stepd);
}

static void on_control(evutil_socket_t fd, short events, void *arg)
{
	struct stepd *stepd = arg;
	struct stepds *stepds = stepd->stepds;
	struct control message;
	int error = control_read(fd, &message, NULL);

	if (error == -EAGAIN)
		return;
	if (error) {
		watch_close(&stepd->control);
		if (!stepd->over) {
			stepds->ops->died(stepds->arg);
			end_ranks(stepd);
		}
	} else if (message.type == CONTROL_FINISH) {
		end_ranks(stepd);
	} else {
		stepds->ops->exit_told(stepds->arg, &message);
	}
}

static void on_hook(evutil_socket_t fd, short events, void *arg)
{
	struct stepd *stepd = arg;
	struct hook_request request = { 0 };
	int fds[HOOK_FD_COUNT];
	ssize_t len = datagram_receive(fd, &request, sizeof(request), fds,
				       HOOK_FD_COUNT);

	if (len >= 0)
		stepd->stepds->ops->hook(stepd->stepds->arg, &request, fds);
	else if (len != -EAGAIN)
		watch_close(&stepd->hooks);
}

static void share_listeners(const struct stepd *stepd)
{
	const struct control serving = { .type = CONTROL_SERVING };

	for (size_t i = 0; i < AGENT_LISTENERS_MAX; i++)
		control_write(event_get_fd(stepd->control), &serving,
			      stepd->stepds->listeners[i]);
}

void stepds_serve(struct stepds *stepds,
		  const int listeners[AGENT_LISTENERS_MAX])
{
	memcpy(stepds->listeners, listeners, sizeof(stepds->listeners));
	share_listeners(TAILQ_FIRST(&stepds->all));
}

static struct stepd *add(struct stepds *stepds,
			 const struct share_handover *handover)
{
	struct stepd *stepd = mem_new(struct stepd);

	stepd->stepds = stepds;
	stepd->own_rank = handover->own_rank;
	stepd->control = watch_open(stepds->node->base, handover->control,
				    on_control, stepd);
	stepd->hooks =
		watch_open(stepds->node->base, handover->hooks, on_hook, stepd);
	TAILQ_INSERT_TAIL(&stepds->all, stepd, entry);
	return stepd;
}

static void on_handover(evutil_socket_t fd, short events, void *arg)
{
	struct share_handover handover;

	if (share_receive(fd, &handover))
		share_listeners(add(arg, &handover));
	close(fd);
}

static void on_other_agent(evutil_socket_t listener, short events, void *arg)
{
	struct timeval wait = clock_timeval(HANDOVER_WAIT);
	struct stepds *stepds = arg;
	int fd = share_accept(listener);

	if (fd >= 0)
		event_base_once(stepds->node->base, fd, EV_READ, on_handover,
				stepds, &wait);
}

struct stepds *stepds_create(struct node *node, int listener,
			     const struct stepds_ops *ops, void *arg)
{
	struct stepds *stepds = mem_new(struct stepds);

	*stepds = (struct stepds){ .node = node, .ops = ops, .arg = arg };
	TAILQ_INIT(&stepds->all);
	add(stepds, &(struct share_handover){
			    node->step->own_rank,
			    fcntl(CONTROL_FD, F_DUPFD_CLOEXEC, 0), HOOKS_FD });
	if (listener >= 0)
		stepds->fellows = watch_open(node->base, listener,
					     on_other_agent, stepds);
	return stepds;
}

/* Only the one that has the rank answers. */
void stepds_ask_exit(struct stepds *stepds, uint32_t rank)
{
	say_to_all(stepds, CONTROL_ASK_EXIT, rank, 0);
}

bool stepds_take_stacks(struct stepds *stepds, int socket)
{
	const struct stepd *stepd = first_running(stepds);

	return stepd &&
	       !control_write(event_get_fd(stepd->control),
			      &(struct control){ .type = CONTROL_TAKE_STACKS },
			      socket);
}

void stepds_signal(struct stepds *stepds, uint32_t rank, int signal)
{
	say_to_all(stepds, CONTROL_SIGNAL, rank, signal);
}

/* After a bye the sockets stay open, so that we are killed if stopped. */
void stepds_tell(struct stepds *stepds, enum control_type news)
{
	say_to_all(stepds, news, 0, 0);
}
