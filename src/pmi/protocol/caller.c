/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "pmi/protocol/caller.h"

#include <string.h>

struct reply caller_begin(const struct caller *caller, const char *why)
{
	struct reply reply = reply_begin(caller->is_pmi2, caller->reply_name);

	if (caller->thread_id[0])
		reply_add(&reply, "thrid", caller->thread_id);
	reply_add_outcome(&reply, why);
	return reply;
}

void caller_send(const struct caller *caller, struct reply *reply)
{
	const struct client *client = caller->client;
	const struct pmi_server *server = client->server;

	reply_end(reply);
	if (!client->closed)
		server->ops.write(server->arg, client->local, reply->text.data,
				  reply->text.len);
	free(reply->text.data);
}

void caller_refuse(const struct caller *caller, const char *why)
{
	struct caller refused = *caller;
	struct reply reply;

	/* MPICH 4.0 reads no code in this answer, but does check its name. */
	if (!strcmp(caller->reply_name, "barrier_out"))
		refused.reply_name = "barrier_failed";
	reply = caller_begin(&refused, why);
	caller_send(&refused, &reply);
}

void caller_answer(const struct caller *caller, const char *value)
{
	enum answer_kind kind = caller->kind;
	struct reply reply;

	if (value && !reply_can_carry(caller->is_pmi2, value)) {
		caller_refuse(caller, "the value does not fit this protocol");
		return;
	}
	if (!value && (kind == ANSWER_PORT ||
		       (kind == ANSWER_VALUE && !caller->is_pmi2))) {
		caller_refuse(caller, "not found");
		return;
	}

	reply = caller_begin(caller, NULL);
	if (caller->is_pmi2 && (kind == ANSWER_VALUE || kind == ANSWER_PORT))
		reply_add(&reply, "found", value ? "TRUE" : "FALSE");
	/* libpmi2 looks for a port under "value", and MPICH under "port". */
	if (value &&
	    (kind == ANSWER_VALUE || (kind == ANSWER_PORT && caller->is_pmi2)))
		reply_add(&reply, "value", value);
	if (kind == ANSWER_PORT)
		reply_add(&reply, "port", value);
	if (value && kind == ANSWER_JOB && caller->is_pmi2)
		reply_add(&reply, "jobid", value);
	caller_send(caller, &reply);
}

void caller_fail(const struct caller *caller, const char *format, ...)
{
	struct client *client = caller->client;
	struct pmi_server *server = client->server;
	va_list args;
	char *why;

	va_start(args, format);
	why = mem_vprintf(format, args);
	va_end(args);
	caller_refuse(caller, why);
	pmi_client_close(client);
	server->ops.failed(server->arg, client->local, why);
	free(why);
}

uint64_t caller_defer(const struct caller *caller, const char *attribute)
{
	struct client *client = caller->client;
	struct ticket *ticket;

	if (client->ticket_count == PMI_WAITING_MAX) {
		caller_fail(caller, "more than %d requests wait for an answer",
			    PMI_WAITING_MAX);
		return 0;
	}
	ticket = mem_new(struct ticket);
	ticket->number = ++client->server->last_ticket;
	ticket->caller = *caller;
	ticket->attribute = attribute ? mem_strdup(attribute) : NULL;
	TAILQ_INSERT_TAIL(&client->server->tickets, ticket, link);
	client->ticket_count++;
	return ticket->number;
}

static void ticket_destroy(struct ticket *ticket)
{
	struct client *client = ticket->caller.client;

	TAILQ_REMOVE(&client->server->tickets, ticket, link);
	client->ticket_count--;
	free(ticket->attribute);
	free(ticket);
}

static struct ticket *ticket_find(const struct pmi_server *server,
				  uint64_t number)
{
	struct ticket *ticket;

	TAILQ_FOREACH (ticket, &server->tickets, link)
		if (ticket->number == number)
			return ticket;
	return NULL;
}

bool tickets_answer(struct pmi_server *server, uint64_t ticket,
		    const char *value)
{
	struct ticket *open = ticket_find(server, ticket);

	if (!open)
		return false;
	caller_answer(&open->caller, value);
	ticket_destroy(open);
	return true;
}

bool tickets_refuse(struct pmi_server *server, uint64_t ticket, const char *why)
{
	struct ticket *open = ticket_find(server, ticket);

	if (!open)
		return false;
	caller_refuse(&open->caller, why);
	ticket_destroy(open);
	return true;
}

void tickets_answer_attribute(struct pmi_server *server, const char *key,
			      const char *value)
{
	struct ticket *ticket, *next;

	TAILQ_FOREACH_SAFE (ticket, &server->tickets, link, next)
		if (ticket->attribute && !strcmp(ticket->attribute, key)) {
			caller_answer(&ticket->caller, value);
			ticket_destroy(ticket);
		}
}

void pmi_client_close(struct client *client)
{
	struct ticket *ticket, *next;

	client->closed = true;
	framer_clear(&client->framer);
	TAILQ_FOREACH_SAFE (ticket, &client->server->tickets, link, next)
		if (ticket->caller.client == client)
			ticket_destroy(ticket);
}
