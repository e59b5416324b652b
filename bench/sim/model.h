/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A network in virtual time. Each node has one thread, which pays a fixed cost
 * for each message that it sends or receives, and one full-duplex link, which
 * carries one message at a time each way. Between the links nothing is shared.
 */
#ifndef PMIX_FAB_SIM_MODEL_H
#define PMIX_FAB_SIM_MODEL_H

#include <stddef.h>
#include <stdint.h>

/* Times are in microseconds. */
struct model {
	const char *name;
	double latency;
	double message_cost;
	double bytes_per_usec;
};

struct outcome {
	/* When the last message had been received. */
	double time;
	size_t messages;
	/* The longest chain of messages, each sent on receiving the last. */
	uint32_t depth;
	/* The most other nodes that one exchanged messages with. */
	uint32_t peers;
};

struct network;

typedef void network_receive_f(void *arg, uint32_t to, uint32_t from,
			       void *message);

struct network *network_create(const struct model *model, uint32_t node_count,
			       network_receive_f *receive, void *arg);

/* It takes the time of `payload` bytes and the headers. */
void network_send(struct network *network, uint32_t from, uint32_t to,
		  size_t payload, void *message);

/* Runs until nothing is on its way, and frees the network. */
struct outcome network_finish(struct network *network);

/* The time that a link takes for one message. */
double model_transfer_time(const struct model *model, size_t payload);

/* From the start of a send to the end of its receipt, with nothing in the way.
 */
double model_hop_time(const struct model *model, size_t payload);

#endif
