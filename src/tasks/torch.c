/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tasks/torch.h"

#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include "io/listen.h"
#include "proto/hook.h"
#include "util/timer.h"

/* slurmstepd gives an agent 60 s to start, and a task waits 90 s for us. */
#define MASTER_WAIT SECONDS(70)

struct torch {
	struct node *node;
	char address[NI_MAXHOST];
	/* 0 until it is known. */
	uint16_t port;
	/* NULL once it is ready. */
	struct timer *patience;
	void (*ready)(void *arg);
	void *arg;
};

static void stop_waiting(void *arg)
{
	struct torch *torch = arg;

	if (!torch->patience)
		return;
	timer_free(torch->patience);
	torch->patience = NULL;
	if (!torch->port)
		rpc_tell(
			torch->node->rpc, NODE_HEAD, CALL_WARNING,
			&(struct msg_text){
				"the tasks get no MASTER_ADDR and MASTER_PORT, as rank 0's node has named no port" });
	torch->ready(torch->arg);
}

static void on_master(void *arg, const struct envelope *call)
{
	const struct msg_master *master = call->message;
	struct torch *torch = arg;

	if (!torch->patience)
		return;
	memcpy(torch->address, master->address,
	       strnlen(master->address, sizeof(torch->address) - 1));
	torch->port = master->port;
	stop_waiting(torch);
}

/* The socket stays open for as long as the agent runs. */
static void become_master(struct torch *torch,
			  const struct sockaddr_storage *address)
{
	const struct step *step = torch->node->step;
	/* Not of SrunPortRange, where other steps ask for each by number. */
	int fd = tcp_reserve();

	if (step->node_count == 1 ||
	    getnameinfo((const struct sockaddr *) address, sizeof(*address),
			torch->address, sizeof(torch->address), NULL, 0,
			NI_NUMERICHOST))
		(void) snprintf(torch->address, sizeof(torch->address), "%s",
				step->node_count == 1 ? "127.0.0.1" :
							node_name(torch->node));
	torch->port = tcp_port(fd);
	rpc_tell(torch->node->rpc, NODE_HEAD, CALL_MASTER,
		 &(struct msg_master){ torch->address, torch->port });
}

struct torch *torch_create(struct node *node, void (*ready)(void *arg),
			   void *arg)
{
	struct torch *torch;

	if (!node->step->settings.number[SETTING_TORCH] || node->plan)
		return NULL;
	torch = mem_new(struct torch);
	*torch = (struct torch){ .node = node, .ready = ready, .arg = arg };
	rpc_serve(node->rpc, CALL_MASTER, on_master, torch);
	if (node_rank(node, 0)) {
		become_master(torch, &node->address);
	} else if (!node->headless) {
		torch->patience = timer_new(node->base, stop_waiting, torch);
		timer_start(torch->patience, MASTER_WAIT);
	}
	return torch;
}

bool torch_is_ready(const struct torch *torch)
{
	return !torch || !torch->patience;
}

static void set_number(struct writer *out, const char *name, uint32_t number)
{
	char *text = mem_printf("%s=%u", name, number);

	hook_put_variable(out, HOOK_SET_FOR_STEP, text);
	free(text);
}

void torch_put_environment(const struct torch *torch, const struct rank *rank,
			   struct writer *out)
{
	const struct job *job = torch ? torch->node->job : NULL;
	char *address;

	if (!torch)
		return;
	set_number(out, "RANK", rank->rank);
	set_number(out, "WORLD_SIZE", job->rank_count);
	set_number(out, "LOCAL_RANK", job->local_rank[rank->rank]);
	set_number(out, "LOCAL_WORLD_SIZE", torch->node->rank_count);
	set_number(out, "GROUP_RANK", torch->node->self);
	/* torchrun takes the defaults of its options from these. Each task is
	 * one of its nodes. */
	set_number(out, "PET_NNODES", job->rank_count);
	set_number(out, "PET_NODE_RANK", rank->rank);
	if (!torch->port)
		return;
	address = mem_printf("MASTER_ADDR=%s", torch->address);
	hook_put_variable(out, HOOK_SET_FOR_STEP, address);
	free(address);
	set_number(out, "MASTER_PORT", torch->port);
	hook_put_variable(out, HOOK_COPY_FOR_STEP,
			  "PET_MASTER_ADDR=MASTER_ADDR");
	hook_put_variable(out, HOOK_COPY_FOR_STEP,
			  "PET_MASTER_PORT=MASTER_PORT");
}
