/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The wire-up that every libfabric program needs, in its smallest form. Each
 * rank opens an RDM endpoint and publishes its name through PMIx. Then a token
 * goes round the ring, and each rank adds its number to it.
 *
 *	cc -o ring ring.c $(pkg-config --cflags --libs pmix libfabric)
 *	srun --mpi=pmix_fab -N4 ./ring efa
 */
#include <inttypes.h>
#include <pmix.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NAME_KEY "ring.name"
#define TIMEOUT_SECONDS 60

struct endpoint {
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_eq *eq;
	struct fid_domain *domain;
	struct fid_cq *cq;
	struct fid_av *av;
	struct fid_ep *ep;
	/* Operations that have been posted, and have yet to complete. */
	int pending;
};

static pmix_proc_t self;
static time_t deadline;

/* Ends the whole step; srun prints the text. */
static _Noreturn void give_up(const char *call, const char *why)
{
	char text[256];

	(void) snprintf(text, sizeof(text), "%s: %s", call, why);
	if (PMIx_Abort(EXIT_FAILURE, text, NULL, 0) != PMIX_SUCCESS)
		(void) fprintf(stderr, "ring: %s\n", text);
	exit(EXIT_FAILURE);
}

static void check_pmix(const char *call, pmix_status_t status)
{
	if (status != PMIX_SUCCESS)
		give_up(call, PMIx_Error_string(status));
}

static void check_fabric(const char *call, ssize_t result)
{
	if (result < 0)
		give_up(call, fi_strerror((int) -result));
}

#define PMIX(function, ...) check_pmix(#function, function(__VA_ARGS__))
#define FABRIC(function, ...) check_fabric(#function, function(__VA_ARGS__))

static struct fi_info *find_provider(const char *provider)
{
	struct fi_info *hints = fi_allocinfo(), *info = NULL;

	if (!hints)
		give_up("fi_allocinfo", "out of memory");
	hints->caps = FI_MSG;
	hints->ep_attr->type = FI_EP_RDM;
	/* Without FI_MR_LOCAL, the provider registers buffers for us. */
	hints->domain_attr->mr_mode =
		FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = provider ? strdup(provider) : NULL;

	FABRIC(fi_getinfo, FI_VERSION(1, 17), NULL, NULL, 0, hints, &info);
	fi_freeinfo(hints);
	return info;
}

static void endpoint_open(struct endpoint *e, const char *provider)
{
	struct fi_eq_attr eq_attr = { .wait_obj = FI_WAIT_NONE };
	struct fi_cq_attr cq_attr = { .format = FI_CQ_FORMAT_CONTEXT };
	struct fi_av_attr av_attr = { .type = FI_AV_TABLE };

	e->info = find_provider(provider);
	FABRIC(fi_fabric, e->info->fabric_attr, &e->fabric, NULL);
	FABRIC(fi_eq_open, e->fabric, &eq_attr, &e->eq, NULL);
	FABRIC(fi_domain, e->fabric, e->info, &e->domain, NULL);
	FABRIC(fi_cq_open, e->domain, &cq_attr, &e->cq, NULL);
	FABRIC(fi_av_open, e->domain, &av_attr, &e->av, NULL);
	FABRIC(fi_endpoint, e->domain, e->info, &e->ep, NULL);
	/* efa aborts on some errors unless it has an event queue for them. */
	FABRIC(fi_ep_bind, e->ep, &e->eq->fid, 0);
	FABRIC(fi_ep_bind, e->ep, &e->av->fid, 0);
	FABRIC(fi_ep_bind, e->ep, &e->cq->fid, FI_TRANSMIT | FI_RECV);
	FABRIC(fi_enable, e->ep);
}

static void endpoint_close(struct endpoint *e)
{
	FABRIC(fi_close, &e->ep->fid);
	FABRIC(fi_close, &e->av->fid);
	FABRIC(fi_close, &e->cq->fid);
	FABRIC(fi_close, &e->domain->fid);
	FABRIC(fi_close, &e->eq->fid);
	FABRIC(fi_close, &e->fabric->fid);
	fi_freeinfo(e->info);
}

/* A provider may do nothing at all unless its completion queue is read. */
static void progress(struct endpoint *e)
{
	struct fi_cq_err_entry error = { 0 };
	struct fi_cq_entry entry;
	ssize_t result = fi_cq_read(e->cq, &entry, 1);

	if (result == -FI_EAVAIL && fi_cq_readerr(e->cq, &error, 0) > 0)
		give_up("a transfer failed", fi_strerror(error.err));
	if (time(NULL) > deadline)
		give_up("the ring is broken", "timed out");

	if (result == -FI_EAGAIN) {
		sched_yield();
		return;
	}
	check_fabric("fi_cq_read", result);
	e->pending--;
}

static void finish_transfer(struct endpoint *e)
{
	for (e->pending++; e->pending > 0;)
		progress(e);
}

static void send_token(struct endpoint *e, fi_addr_t to, uint64_t token)
{
	ssize_t result;

	while ((result = fi_send(e->ep, &token, sizeof(token), NULL, to,
				 NULL)) == -FI_EAGAIN)
		progress(e);
	check_fabric("fi_send", result);
	finish_transfer(e);
}

static uint64_t receive_token(struct endpoint *e)
{
	uint64_t token = 0;

	FABRIC(fi_recv, e->ep, &token, sizeof(token), NULL, FI_ADDR_UNSPEC,
	       NULL);
	finish_transfer(e);
	return token;
}

static uint32_t job_size(void)
{
	pmix_proc_t job = self;
	pmix_value_t *value = NULL;
	uint32_t size;

	job.rank = PMIX_RANK_WILDCARD;
	PMIX(PMIx_Get, &job, PMIX_JOB_SIZE, NULL, 0, &value);
	size = value->data.uint32;
	PMIX_VALUE_RELEASE(value);
	return size;
}

/* Returns once every rank has published its own. */
static void publish_name(struct endpoint *e)
{
	char name[256];
	pmix_value_t value = { .type = PMIX_BYTE_OBJECT,
			       .data.bo = { name, sizeof(name) } };
	pmix_info_t collect = { .key = PMIX_COLLECT_DATA,
				.value = { .type = PMIX_BOOL,
					   .data.flag = true } };

	FABRIC(fi_getname, &e->ep->fid, name, &value.data.bo.size);
	PMIX(PMIx_Put, PMIX_GLOBAL, NAME_KEY, &value);
	check_pmix("PMIx_Commit", PMIx_Commit());
	PMIX(PMIx_Fence, NULL, 0, &collect, 1);
}

static fi_addr_t address_of(struct endpoint *e, pmix_rank_t rank)
{
	pmix_proc_t peer = self;
	pmix_value_t *name = NULL;
	fi_addr_t address;

	peer.rank = rank;
	PMIX(PMIx_Get, &peer, NAME_KEY, NULL, 0, &name);
	if (fi_av_insert(e->av, name->data.bo.bytes, 1, &address, 0, NULL) != 1)
		give_up("fi_av_insert", "the name was refused");
	PMIX_VALUE_RELEASE(name);
	return address;
}

static void on_fence_done(pmix_status_t status, void *outcome)
{
	atomic_store((atomic_int *) outcome, status);
}

/* A neighbour may still need an answer from our provider, so keep it going. */
static void wait_for_all(struct endpoint *e)
{
	const int still_open = 1;
	atomic_int outcome = still_open;
	pmix_status_t status =
		PMIx_Fence_nb(NULL, 0, NULL, 0, on_fence_done, &outcome);

	if (status == PMIX_OPERATION_SUCCEEDED)
		return;
	check_pmix("PMIx_Fence_nb", status);
	while (atomic_load(&outcome) == still_open)
		progress(e);
	check_pmix("PMIx_Fence_nb", atomic_load(&outcome));
}

int main(int argc, char **argv)
{
	struct endpoint e = { 0 };
	uint64_t sum = 0;
	fi_addr_t next;
	uint32_t size;

	PMIX(PMIx_Init, &self, NULL, 0);
	size = job_size();
	endpoint_open(&e, argc > 1 ? argv[1] : NULL);
	publish_name(&e);
	next = address_of(&e, (self.rank + 1) % size);

	deadline = time(NULL) + TIMEOUT_SECONDS;
	if (self.rank == 0) {
		send_token(&e, next, 0);
		sum = receive_token(&e);
	} else {
		send_token(&e, next, receive_token(&e) + self.rank);
	}
	wait_for_all(&e);

	if (self.rank == 0)
		printf("the token passed %" PRIu32
		       " ranks over %s: sum %" PRIu64 "\n",
		       size, e.info->fabric_attr->prov_name, sum);
	endpoint_close(&e);
	PMIX(PMIx_Finalize, NULL, 0);
	return EXIT_SUCCESS;
}
