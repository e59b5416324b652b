/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An EFA device for tests: the part of libibverbs and libefa that libfabric's
 * efa provider calls, carrying reliable, unordered datagrams over UDP. It
 * models behaviour, not timing. doc/developer/efa-emulator.md says how to use
 * it.
 *
 * A node is a directory that make-node has filled, named by SYSFS_PATH. A GID
 * ends in the node's IPv4 address, and a queue pair's number is its UDP port.
 * One lock guards everything.
 */
#ifndef PMIX_FAB_EMULATOR_H
#define PMIX_FAB_EMULATOR_H

#include <errno.h>
#include <infiniband/efadv.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/clock.h"
#include "util/macros.h"

#pragma GCC visibility push(hidden)

#define PACKET_MAX 8928
#define SEND_SGES 2
#define RECEIVE_SGES 3
#define GID_ADDRESS_OFFSET 12

#define OUTER(pointer, type, member) \
	((type *) ((char *) (pointer) -offsetof(type, member)))

/* node.c: the node's directory, and what the other files share. */

void emulator_lock(void);
void emulator_unlock(void);
_Noreturn void emulator_die(const char *format, ...) PRINTF_LIKE(1, 2);
void *emulator_alloc(size_t size);
usec_t emulator_now(void);

/* A path within the node's directory, to be freed. */
char *node_path(const char *format, ...) PRINTF_LIKE(1, 2);

/* The first line of a file there. Empty if there is none. */
void node_read(char *line, size_t size, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* faults.c */

struct faults {
	/* Every packet is held for `delay` and a random part of `reorder`. */
	usec_t delay, reorder;
	/* A send that is not answered within this time fails. */
	usec_t timeout;
	/* How often an arriving packet finds no receive, in percent. */
	unsigned int no_receives;
	bool drop_all;
	struct in_addr dropped[64];
	size_t dropped_count;
	/* The call that fails, after it has succeeded `fail_after` times. */
	char fail[32];
	unsigned int fail_after;
	/* How it fails. */
	enum {
		FAIL_BY_ERROR,
		FAIL_BY_ABORT,
		FAIL_BY_SEGV,
		FAIL_BY_SPIN,
		FAIL_BY_SLEEP
	} fail_by;
	/* The one device whose packets are affected, or empty for all. */
	char device[IBV_SYSFS_NAME_MAX];
	/* None of this holds until the process has received so many bytes. */
	unsigned int after_bytes;
};

/* Both with the lock held. */
const struct faults *faults_of(const struct ibv_qp *qp);
bool faults_drop(const struct ibv_qp *qp, struct in_addr peer);

/* Without it. Sets errno if the call is to fail. */
bool faults_fail(const char *call);

/* counters.c: called with the lock held. */

enum counter {
	COUNT_SENT_PACKETS,
	COUNT_SENT_BYTES,
	COUNT_RECEIVED_PACKETS,
	COUNT_RECEIVED_BYTES,
	COUNT_REORDERED,
	COUNT_NOT_READY,
	COUNT_DROPPED,
	COUNT_FAILED_SENDS,
	COUNT_OPEN_QUEUE_PAIRS,
	COUNT_REGISTERED_BYTES,
	COUNT_OPENED_DEVICES,
	COUNT_POLLS,
	COUNTER_COUNT
};

void counter_add(enum counter counter, int64_t amount);
int64_t counter_get(enum counter counter);

/* device.c */

struct handle {
	struct ibv_ah ah;
	union ibv_gid gid;
	uint16_t number;
	LIST_ENTRY(handle) link;
};

#define NO_HANDLE 0xffff

union ibv_gid device_gid(struct ibv_context *context);
struct in_addr gid_address(const union ibv_gid *gid);
/* With the lock held: the number of an address handle for it, or NO_HANDLE. */
uint16_t handle_find(const struct ibv_pd *pd, const union ibv_gid *gid);

/* memory.c: with the lock held. Aborts unless the memory is registered. */
void *memory_of(const struct ibv_sge *piece);

/* cq.c */

struct completion {
	struct ibv_wc wc;
	union ibv_gid source;
	STAILQ_ENTRY(completion) link;
};

/* Both with the lock held. */
void cq_push(struct ibv_cq *verbs, const struct completion *completion);
void cq_forget(struct ibv_cq *verbs, uint32_t qp_number);

struct ibv_cq_ex *cq_create(struct ibv_context *context,
			    struct ibv_cq_init_attr_ex *attr);
int cq_request_notice(struct ibv_cq *verbs, int solicited_only);

/* qp.c */

struct packet {
	uint64_t request_id;
	union ibv_gid gid;
	uint32_t qp_number, qkey;
	size_t len;
	uint8_t data[PACKET_MAX];
};

/* The device's completion statuses, which are vendor errors to verbs. */
enum status {
	STATUS_OK = 0,
	STATUS_BAD_DESTINATION_QP = 9,
	STATUS_NOT_READY = 10,
	STATUS_BAD_LENGTH = 11,
	STATUS_UNRESPONSIVE = 13,
	STATUS_UNREACHABLE = 15,
};

int qp_post_send(struct ibv_qp *verbs, struct ibv_send_wr *request,
		 struct ibv_send_wr **bad);
int qp_post_receive(struct ibv_qp *verbs, struct ibv_recv_wr *request,
		    struct ibv_recv_wr **bad);

/* For nic.c, with the lock held. Delivered packets name their source. */
enum status qp_deliver(struct ibv_qp *verbs, const struct packet *packet);
void qp_complete_send(struct ibv_qp *verbs, const struct packet *packet,
		      enum status status);

/* nic.c: a queue pair's socket, and the thread that works like a NIC. */

struct nic;

/* Without the lock. Creating returns NULL and sets errno if it fails. */
struct nic *nic_create(struct ibv_qp *qp);
void nic_destroy(struct nic *nic);

/* With the lock. Sent packets name their destination. */
void nic_set_qkey(struct nic *nic, uint32_t qkey);
void nic_set_retries(struct nic *nic, unsigned int when_not_ready);
void nic_send(struct nic *nic, const struct packet *packet);

#pragma GCC visibility pop

#endif
