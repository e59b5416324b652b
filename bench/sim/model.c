/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A message passes four queues: thread, link out, link in, thread. */
#include "model.h"

#include <stdbool.h>

#include "coll/message.h"
#include "link/frame.h"
#include "util/mem.h"

struct flight {
	double when;
	size_t order;
	/* Whether `when` is its last byte's arrival, rather than its first's.
	 */
	bool is_in;
	uint32_t from, to, depth;
	double transfer;
	void *message;
};

struct station {
	/* When each is next free. */
	double thread, link_out, link_in;
	uint32_t *peers;
	uint32_t peer_count;
};

struct network {
	const struct model *model;
	network_receive_f *receive;
	void *arg;
	uint32_t node_count;
	struct station *stations;
	/* A binary heap. */
	struct flight *flights;
	size_t count, capacity;
	/* Of the message being received. */
	uint32_t depth;
	struct outcome outcome;
};

double model_transfer_time(const struct model *model, size_t payload)
{
	size_t len = COLL_HEADER_BYTES + payload;

	len += howmany(len, FRAME_PAYLOAD_MAX) * FRAME_HEADER_BYTES;
	return (double) len / model->bytes_per_usec;
}

double model_hop_time(const struct model *model, size_t payload)
{
	return 2 * model->message_cost + model->latency +
	       model_transfer_time(model, payload);
}

static bool is_before(const struct flight *a, const struct flight *b)
{
	return a->when < b->when || (a->when <= b->when && a->order < b->order);
}

static void flight_push(struct network *network, struct flight flight)
{
	size_t at = network->count++;

	if (network->count > network->capacity) {
		network->capacity = 2 * network->count;
		network->flights = mem_resize(
			network->flights, network->capacity, sizeof(flight));
	}
	while (at && is_before(&flight, &network->flights[(at - 1) / 2])) {
		network->flights[at] = network->flights[(at - 1) / 2];
		at = (at - 1) / 2;
	}
	network->flights[at] = flight;
}

static struct flight flight_pop(struct network *network)
{
	struct flight *heap = network->flights;
	struct flight first = heap[0], last = heap[--network->count];
	size_t at = 0, child;

	while ((child = 2 * at + 1) < network->count) {
		child += child + 1 < network->count &&
			 is_before(&heap[child + 1], &heap[child]);
		if (!is_before(&heap[child], &last))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = last;
	return first;
}

struct network *network_create(const struct model *model, uint32_t node_count,
			       network_receive_f *receive, void *arg)
{
	struct network *network = mem_new(struct network);

	*network = (struct network){
		.model = model,
		.receive = receive,
		.arg = arg,
		.node_count = node_count,
		.stations = mem_alloc(node_count, sizeof(struct station)),
	};
	return network;
}

static void note_peer(struct network *network, uint32_t node, uint32_t peer)
{
	struct station *station = &network->stations[node];

	for (uint32_t i = station->peer_count; i--;)
		if (station->peers[i] == peer)
			return;
	station->peers = mem_resize(station->peers, station->peer_count + 1,
				    sizeof(peer));
	station->peers[station->peer_count++] = peer;
	network->outcome.peers =
		MAX(network->outcome.peers, station->peer_count);
}

void network_send(struct network *network, uint32_t from, uint32_t to,
		  size_t payload, void *message)
{
	struct station *sender = &network->stations[from];
	double transfer = model_transfer_time(network->model, payload);
	double start;

	sender->thread += network->model->message_cost;
	start = MAX(sender->thread, sender->link_out);
	sender->link_out = start + transfer;
	note_peer(network, from, to);
	note_peer(network, to, from);
	flight_push(network, (struct flight){
				     .when = start + network->model->latency,
				     .order = network->outcome.messages++,
				     .from = from,
				     .to = to,
				     .depth = network->depth + 1,
				     .transfer = transfer,
				     .message = message,
			     });
}

static void advance(struct network *network, struct flight flight)
{
	struct station *receiver = &network->stations[flight.to];
	struct outcome *outcome = &network->outcome;

	if (!flight.is_in) {
		receiver->link_in =
			MAX(receiver->link_in, flight.when) + flight.transfer;
		flight.when = receiver->link_in;
		flight.is_in = true;
		flight_push(network, flight);
		return;
	}
	receiver->thread = MAX(receiver->thread, flight.when) +
			   network->model->message_cost;
	outcome->time = MAX(outcome->time, receiver->thread);
	outcome->depth = MAX(outcome->depth, flight.depth);
	network->depth = flight.depth;
	network->receive(network->arg, flight.to, flight.from, flight.message);
}

struct outcome network_finish(struct network *network)
{
	struct outcome outcome;

	while (network->count)
		advance(network, flight_pop(network));
	outcome = network->outcome;
	for (uint32_t i = 0; i < network->node_count; i++)
		free(network->stations[i].peers);
	free(network->stations);
	free(network->flights);
	free(network);
	return outcome;
}
