/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Queue pairs: work requests become packets, and packets completions. */
#include "emulator.h"

struct receive {
	uint64_t request_id;
	struct ibv_sge pieces[RECEIVE_SGES];
	int piece_count;
	STAILQ_ENTRY(receive) link;
};

struct qp {
	struct ibv_qp_ex verbs;
	struct nic *nic;
	STAILQ_HEAD(, receive) receives;
	/* The send that the ibv_wr_ calls are putting together. */
	struct packet draft;
	bool drafting;
};

static struct qp *qp_of(void *verbs)
{
	return verbs;
}

static void append(struct packet *packet, const void *data, size_t len)
{
	if (len > PACKET_MAX - packet->len)
		emulator_die("a send is longer than %d bytes", PACKET_MAX);
	memcpy(packet->data + packet->len, data, len);
	packet->len += len;
}

static void gather(struct packet *packet, const struct ibv_sge *pieces,
		   size_t count, bool is_inline)
{
	for (size_t i = 0; i < count; i++) {
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): verbs' own type */
		const void *data = (const void *) (uintptr_t) pieces[i].addr;

		if (pieces[i].length)
			append(packet, is_inline ? data : memory_of(&pieces[i]),
			       pieces[i].length);
	}
}

static void address(struct packet *packet, struct ibv_ah *ah,
		    uint32_t qp_number, uint32_t qkey)
{
	packet->gid = OUTER(ah, struct handle, ah)->gid;
	packet->qp_number = qp_number;
	packet->qkey = qkey;
}

int qp_post_send(struct ibv_qp *verbs, struct ibv_send_wr *request,
		 struct ibv_send_wr **bad)
{
	struct packet packet;

	emulator_lock();
	for (; request; request = request->next) {
		packet.request_id = request->wr_id;
		packet.len = 0;
		address(&packet, request->wr.ud.ah, request->wr.ud.remote_qpn,
			request->wr.ud.remote_qkey);
		gather(&packet, request->sg_list, (size_t) request->num_sge,
		       request->send_flags & IBV_SEND_INLINE);
		nic_send(qp_of(verbs)->nic, &packet);
	}
	emulator_unlock();
	return 0;
}

static void wr_start(struct ibv_qp_ex *verbs)
{
}

static int wr_complete(struct ibv_qp_ex *verbs)
{
	struct qp *qp = qp_of(verbs);

	emulator_lock();
	if (qp->drafting)
		nic_send(qp->nic, &qp->draft);
	qp->drafting = false;
	emulator_unlock();
	return 0;
}

static void wr_send(struct ibv_qp_ex *verbs)
{
	struct qp *qp = qp_of(verbs);

	wr_complete(verbs);
	qp->drafting = true;
	qp->draft.request_id = verbs->wr_id;
	qp->draft.len = 0;
}

static void wr_set_sge_list(struct ibv_qp_ex *verbs, size_t count,
			    const struct ibv_sge *pieces)
{
	emulator_lock();
	gather(&qp_of(verbs)->draft, pieces, count, false);
	emulator_unlock();
}

static void wr_set_inline_data_list(struct ibv_qp_ex *verbs, size_t count,
				    const struct ibv_data_buf *pieces)
{
	for (size_t i = 0; i < count; i++)
		append(&qp_of(verbs)->draft, pieces[i].addr, pieces[i].length);
}

static void wr_set_ud_addr(struct ibv_qp_ex *verbs, struct ibv_ah *ah,
			   uint32_t qp_number, uint32_t qkey)
{
	address(&qp_of(verbs)->draft, ah, qp_number, qkey);
}

int qp_post_receive(struct ibv_qp *verbs, struct ibv_recv_wr *request,
		    struct ibv_recv_wr **bad)
{
	emulator_lock();
	for (; request; request = request->next) {
		struct receive *receive = emulator_alloc(sizeof(*receive));

		if (request->num_sge > RECEIVE_SGES)
			emulator_die("a receive has too many pieces");
		receive->request_id = request->wr_id;
		receive->piece_count = request->num_sge;
		for (int i = 0; i < request->num_sge; i++)
			receive->pieces[i] = request->sg_list[i];
		STAILQ_INSERT_TAIL(&qp_of(verbs)->receives, receive, link);
	}
	emulator_unlock();
	return 0;
}

static bool scatter(const struct receive *receive, const struct packet *packet)
{
	size_t done = 0;

	for (int i = 0; i < receive->piece_count && done < packet->len; i++) {
		size_t len = MIN(receive->pieces[i].length, packet->len - done);

		memcpy(memory_of(&receive->pieces[i]), packet->data + done,
		       len);
		done += len;
	}
	return done == packet->len;
}

enum status qp_deliver(struct ibv_qp *verbs, const struct packet *packet)
{
	struct qp *qp = qp_of(verbs);
	struct receive *receive = STAILQ_FIRST(&qp->receives);
	struct completion completion = {
		.wc = { .opcode = IBV_WC_RECV,
			.byte_len = (uint32_t) packet->len,
			.qp_num = verbs->qp_num,
			.src_qp = packet->qp_number,
			.slid = handle_find(verbs->pd, &packet->gid) },
		.source = packet->gid,
	};

	if (!receive)
		return STATUS_NOT_READY;
	if (!scatter(receive, packet))
		return STATUS_BAD_LENGTH;

	completion.wc.wr_id = receive->request_id;
	STAILQ_REMOVE_HEAD(&qp->receives, link);
	free(receive);
	cq_push(verbs->recv_cq, &completion);
	return STATUS_OK;
}

void qp_complete_send(struct ibv_qp *verbs, const struct packet *packet,
		      enum status status)
{
	static const enum ibv_wc_status in_verbs[] = {
		[STATUS_OK] = IBV_WC_SUCCESS,
		[STATUS_BAD_DESTINATION_QP] = IBV_WC_REM_INV_RD_REQ_ERR,
		[STATUS_NOT_READY] = IBV_WC_RNR_RETRY_EXC_ERR,
		[STATUS_BAD_LENGTH] = IBV_WC_REM_INV_REQ_ERR,
		[STATUS_UNRESPONSIVE] = IBV_WC_RESP_TIMEOUT_ERR,
		[STATUS_UNREACHABLE] = IBV_WC_GENERAL_ERR,
	};
	const struct completion completion = {
		.wc = { .wr_id = packet->request_id,
			.status = in_verbs[status],
			.opcode = IBV_WC_SEND,
			.vendor_err = status,
			.qp_num = verbs->qp_num },
	};

	cq_push(verbs->send_cq, &completion);
}

static void count_queue_pairs(int change)
{
	emulator_lock();
	counter_add(COUNT_OPEN_QUEUE_PAIRS, change);
	emulator_unlock();
}

struct ibv_qp *efadv_create_qp_ex(struct ibv_context *ibvctx,
				  struct ibv_qp_init_attr_ex *attr_ex,
				  struct efadv_qp_init_attr *efa_attr,
				  uint32_t inlen)
{
	struct qp *qp;

	if (faults_fail("create_qp"))
		return NULL;

	qp = emulator_alloc(sizeof(*qp));
	qp->verbs = (struct ibv_qp_ex){
		.qp_base = { .context = ibvctx,
			     .qp_context = attr_ex->qp_context,
			     .pd = attr_ex->pd,
			     .send_cq = attr_ex->send_cq,
			     .recv_cq = attr_ex->recv_cq,
			     .qp_type = attr_ex->qp_type },
		.wr_start = wr_start,
		.wr_send = wr_send,
		.wr_set_sge_list = wr_set_sge_list,
		.wr_set_inline_data_list = wr_set_inline_data_list,
		.wr_set_ud_addr = wr_set_ud_addr,
		.wr_complete = wr_complete,
	};
	STAILQ_INIT(&qp->receives);
	qp->nic = nic_create(&qp->verbs.qp_base);
	if (!qp->nic) {
		free(qp);
		return NULL;
	}
	count_queue_pairs(1);
	return &qp->verbs.qp_base;
}

struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
	return &qp_of(qp)->verbs;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
	if (faults_fail("modify_qp"))
		return errno;

	emulator_lock();
	if (attr_mask & IBV_QP_STATE)
		qp->state = attr->qp_state;
	if (attr_mask & IBV_QP_QKEY)
		nic_set_qkey(qp_of(qp)->nic, attr->qkey);
	if (attr_mask & IBV_QP_RNR_RETRY)
		nic_set_retries(qp_of(qp)->nic, attr->rnr_retry);
	emulator_unlock();
	return 0;
}

int ibv_destroy_qp(struct ibv_qp *qp)
{
	struct receive *receive;

	nic_destroy(qp_of(qp)->nic);
	while ((receive = STAILQ_FIRST(&qp_of(qp)->receives))) {
		STAILQ_REMOVE_HEAD(&qp_of(qp)->receives, link);
		free(receive);
	}

	emulator_lock();
	cq_forget(qp->send_cq, qp->qp_num);
	cq_forget(qp->recv_cq, qp->qp_num);
	emulator_unlock();
	count_queue_pairs(-1);
	free(qp);
	return 0;
}
