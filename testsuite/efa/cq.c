/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completion queues, and the channels that announce their entries. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "emulator.h"

STAILQ_HEAD(completions, completion);

struct cq {
	struct ibv_cq_ex verbs;
	struct efadv_cq efa;
	struct completions queue;
	/* The one that the poller is reading. */
	struct completion current;
	bool armed;
};

/* efa gives each queue a channel of its own. */
struct channel {
	struct ibv_comp_channel verbs;
	struct ibv_cq *cq;
};

static struct cq *cq_of(void *verbs)
{
	return verbs;
}

void cq_push(struct ibv_cq *verbs, const struct completion *completion)
{
	struct completion *copy = emulator_alloc(sizeof(*copy));
	struct cq *cq = cq_of(verbs);

	*copy = *completion;
	STAILQ_INSERT_TAIL(&cq->queue, copy, link);
	if (cq->armed && verbs->channel)
		eventfd_write(verbs->channel->fd, 1);
	cq->armed = false;
}

void cq_forget(struct ibv_cq *verbs, uint32_t qp_number)
{
	struct completions all = STAILQ_HEAD_INITIALIZER(all);
	struct cq *cq = cq_of(verbs);
	struct completion *completion;

	STAILQ_CONCAT(&all, &cq->queue);
	while ((completion = STAILQ_FIRST(&all))) {
		STAILQ_REMOVE_HEAD(&all, link);
		if (completion->wc.qp_num == qp_number)
			free(completion);
		else
			STAILQ_INSERT_TAIL(&cq->queue, completion, link);
	}
}

static int next_poll(struct ibv_cq_ex *verbs)
{
	struct cq *cq = cq_of(verbs);
	struct completion *first;

	emulator_lock();
	first = STAILQ_FIRST(&cq->queue);
	if (first)
		STAILQ_REMOVE_HEAD(&cq->queue, link);
	emulator_unlock();
	if (!first)
		return ENOENT;

	cq->current = *first;
	verbs->status = first->wc.status;
	verbs->wr_id = first->wc.wr_id;
	free(first);
	return 0;
}

static int start_poll(struct ibv_cq_ex *verbs, struct ibv_poll_cq_attr *attr)
{
	emulator_lock();
	counter_add(COUNT_POLLS, 1);
	emulator_unlock();
	return faults_fail("poll_cq") ? errno : next_poll(verbs);
}

static void end_poll(struct ibv_cq_ex *verbs)
{
}

#define READER(type, field)                               \
	static type read_##field(struct ibv_cq_ex *verbs) \
	{                                                 \
		return cq_of(verbs)->current.wc.field;    \
	}

READER(enum ibv_wc_opcode, opcode)
READER(uint32_t, vendor_err)
READER(uint32_t, byte_len)
READER(__be32, imm_data)
READER(uint32_t, qp_num)
READER(uint32_t, src_qp)
READER(unsigned int, wc_flags)
READER(uint32_t, slid)

/* The device reports the GID only of a sender that has no address handle. */
static int read_source(struct efadv_cq *efa, union ibv_gid *gid)
{
	const struct cq *cq = OUTER(efa, struct cq, efa);

	if (cq->current.wc.slid != NO_HANDLE)
		return -ENOENT;
	*gid = cq->current.source;
	return 0;
}

struct ibv_cq_ex *cq_create(struct ibv_context *context,
			    struct ibv_cq_init_attr_ex *attr)
{
	struct cq *cq;

	if (faults_fail("create_cq"))
		return NULL;

	cq = emulator_alloc(sizeof(*cq));
	cq->verbs = (struct ibv_cq_ex){ .context = context,
					.channel = attr->channel,
					.cq_context = attr->cq_context,
					.cqe = (int) attr->cqe,
					.start_poll = start_poll,
					.next_poll = next_poll,
					.end_poll = end_poll,
					.read_opcode = read_opcode,
					.read_vendor_err = read_vendor_err,
					.read_byte_len = read_byte_len,
					.read_imm_data = read_imm_data,
					.read_qp_num = read_qp_num,
					.read_src_qp = read_src_qp,
					.read_wc_flags = read_wc_flags,
					.read_slid = read_slid };
	cq->efa.wc_read_sgid = read_source;
	STAILQ_INIT(&cq->queue);
	if (attr->channel)
		OUTER(attr->channel, struct channel, verbs)->cq =
			ibv_cq_ex_to_cq(&cq->verbs);
	return &cq->verbs;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe,
			     void *cq_context, struct ibv_comp_channel *channel,
			     int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = (uint32_t) cqe,
					    .cq_context = cq_context,
					    .channel = channel };

	return ibv_cq_ex_to_cq(cq_create(context, &attr));
}

struct ibv_cq_ex *efadv_create_cq(struct ibv_context *ibvctx,
				  struct ibv_cq_init_attr_ex *attr_ex,
				  struct efadv_cq_init_attr *efa_attr,
				  uint32_t inlen)
{
	return cq_create(ibvctx, attr_ex);
}

struct efadv_cq *efadv_cq_from_ibv_cq_ex(struct ibv_cq_ex *ibvcqx)
{
	return &cq_of(ibvcqx)->efa;
}

/* Its queue pairs have gone, and taken their completions with them. */
int ibv_destroy_cq(struct ibv_cq *cq)
{
	free(cq);
	return 0;
}

int cq_request_notice(struct ibv_cq *verbs, int solicited_only)
{
	emulator_lock();
	cq_of(verbs)->armed = true;
	emulator_unlock();
	return 0;
}

struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);
	struct channel *channel;

	if (fd < 0)
		return NULL;
	channel = emulator_alloc(sizeof(*channel));
	channel->verbs.context = context;
	channel->verbs.fd = fd;
	return &channel->verbs;
}

int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	close(channel->fd);
	free(channel);
	return 0;
}

int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
		     void **cq_context)
{
	eventfd_t one;

	if (eventfd_read(channel->fd, &one))
		return -1;
	*cq = OUTER(channel, struct channel, verbs)->cq;
	*cq_context = (*cq)->cq_context;
	return 0;
}

void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
}
