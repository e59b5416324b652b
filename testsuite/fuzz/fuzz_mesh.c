/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A node or the head, among peers that have the key but no sense. The input is
 * a list of events; its frames get good tags, so that they reach the channel
 * and the parsers of the links' own messages.
 */
#include <assert.h>
#include <errno.h>

#include "fuzz.h"
#include "link/mesh.h"

#define NODES 4
#define CONNS 16
/* A peer with the key may claim 4 GiB, which libFuzzer would call a fault. */
#define TOTAL_MAX 4096

struct world {
	struct mesh *mesh;
	struct mesh_config config;
	usec_t now;
	uint64_t nonce;
	bool is_deferred, has_fabric;
	/* What the sockets and the fabric answer. */
	size_t backlog;
	int fabric_result;
	struct fuzzed_conn {
		struct conn conn;
		bool is_open, is_dialling;
	} conns[CONNS + NODES];
};

static usec_t io_now(void *arg)
{
	return ((struct world *) arg)->now;
}

static void io_set_timer(void *arg, usec_t when)
{
}

static void io_defer(void *arg)
{
	((struct world *) arg)->is_deferred = true;
}

/* The last slots are kept for dials, of which each peer has one at most. */
static struct conn *io_dial(void *arg, const struct sockaddr_storage *address,
			    bool is_head)
{
	struct fuzzed_conn *conn = ((struct world *) arg)->conns + CONNS;

	for (int i = 0; conn->is_open; i++, conn++)
		assert(i < NODES - 1);
	*conn = (struct fuzzed_conn){ .is_open = true, .is_dialling = true };
	return &conn->conn;
}

static void io_flush(struct conn *conn)
{
	const struct fuzzed_conn *fuzzed = (struct fuzzed_conn *) conn;

	assert(fuzzed->is_open && !fuzzed->is_dialling);
}

static void io_queue(struct conn *conn, const struct engine_message *message)
{
	struct frame frame;
	int rc = frame_parse(&frame, message->header);

	assert(!rc);
	io_flush(conn);
}

static size_t io_backlog(void *arg, const struct conn *conn)
{
	return ((struct world *) arg)->backlog;
}

static void io_close(struct conn *conn)
{
	struct fuzzed_conn *fuzzed = (struct fuzzed_conn *) conn;

	assert(fuzzed->is_open);
	fuzzed->is_open = false;
}

static int io_fabric_add_peer(void *arg, const void *name, size_t len,
			      fabric_addr_t *peer)
{
	*peer = *(const uint8_t *) name;
	return len == 1 ? 0 : -EINVAL;
}

static int io_fabric_send(void *arg, fabric_addr_t peer,
			  const struct iovec *parts, size_t count)
{
	const struct world *world = arg;

	assert(world->has_fabric);
	return world->fabric_result;
}

static void io_fabric_wake(void *arg)
{
	const struct world *world = arg;

	assert(world->has_fabric);
}

static void on_receive(void *arg, uint32_t peer, uint8_t type,
		       struct blob *message)
{
	assert(type < LINK_TYPE_LIMIT && (peer < NODES || peer == LINK_HEAD));
}

static void on_joined(void *arg, uint32_t peer)
{
}

static void on_ended(void *arg, uint32_t peer, enum link_end end,
		     const char *why)
{
	assert(end <= LINK_END_SILENT && (peer < NODES || peer == LINK_HEAD));
}

static void on_trouble(void *arg, uint32_t peer, enum link_trouble trouble,
		       const char *why)
{
}

static void on_left(void *arg)
{
}

static uint32_t get_peer(struct reader *in)
{
	uint32_t peer = get_u8(in) % (NODES + 2);

	return peer > NODES ? LINK_HEAD : peer;
}

/* Returns the header and the payload, in one blob. */
static struct blob *get_frame(struct world *world, struct reader *in)
{
	struct frame frame = { .nonce = ++world->nonce };
	uint8_t header[FRAME_HEADER_BYTES], bits = get_u8(in);
	struct writer out = { 0 };
	struct frame_key key;
	struct span span = { 0 };

	frame.kind = get_u8(in) % FRAME_KINDS;
	frame.way = bits & 3;
	frame.lane = bits >> 2 & 1;
	frame.hurry = bits & 8;
	frame.source = get_peer(in);
	frame.target = bits & 16 ? get_peer(in) : world->config.self;
	frame.type = get_u8(in);
	frame.sequence = get_u8(in);
	frame.acks[LANE_NORMAL] = get_u8(in);
	frame.acks[LANE_URGENT] = bits >> 6;
	span.len = get_u8(in);
	span.len = MIN(span.len, in->left);
	span.data = span.len ? get_raw(in, span.len) : NULL;
	frame.len = (uint32_t) span.len;
	frame.total = bits & 32 ? get_u16(in) % TOTAL_MAX : frame.len;

	frame_key_derive(&key, world->config.key, frame.source, frame.target);
	frame_seal(header, &frame, &key, &span, span.len ? 1 : 0);
	put_raw(&out, header, sizeof(header));
	put_raw(&out, span.data, span.len);
	return blob_from_writer(&out);
}

static void feed_conn(struct world *world, struct conn *conn,
		      struct blob *frame)
{
	ssize_t len = mesh_conn_measure(conn, frame->data);
	struct blob *payload;

	if (len < 0) {
		mesh_conn_closed(world->mesh, conn, (int) -len);
		return;
	}
	payload = len ? blob_slice(frame, FRAME_HEADER_BYTES, (size_t) len) :
			NULL;
	mesh_conn_receive(world->mesh, conn, frame->data, payload);
	blob_unref(payload);
}

static void conn_event(struct world *world, struct reader *in)
{
	size_t slot = get_u8(in) % ARRAY_SIZE(world->conns);
	struct fuzzed_conn *conn = &world->conns[slot];
	uint8_t what = get_u8(in);

	if (!conn->is_open && slot >= CONNS)
		return;
	if (!conn->is_open)
		*conn = (struct fuzzed_conn){ .is_open = true };

	if (what > 128) {
		mesh_conn_closed(world->mesh, &conn->conn, what - 129);
	} else if (conn->is_dialling) {
		conn->is_dialling = false;
		mesh_conn_ready(world->mesh, &conn->conn);
	} else if (what == 128) {
		world->backlog = 0;
		mesh_conn_drained(world->mesh, &conn->conn);
	} else {
		struct blob *frame = get_frame(world, in);

		feed_conn(world, &conn->conn, frame);
		blob_unref(frame);
	}
}

static void fabric_event(struct world *world, struct reader *in)
{
	static const int results[] = { 0, -EAGAIN, -EIO };
	uint8_t what = get_u8(in);
	struct blob *frame;

	if (!world->has_fabric)
		return;
	if (what < ARRAY_SIZE(results)) {
		world->fabric_result = results[what];
		mesh_fabric_writable(world->mesh);
	} else if (what == 3) {
		mesh_fabric_peer_failed(world->mesh, get_u8(in), "fuzzed");
	} else if (what == 4) {
		world->has_fabric = false;
		mesh_fabric_failed(world->mesh, "fuzzed");
	} else {
		frame = get_frame(world, in);
		mesh_fabric_receive(world->mesh, frame->data, frame->len);
		blob_unref(frame);
	}
}

static void next_event(struct world *world, struct reader *in)
{
	switch (get_u8(in) % 8) {
	case 0:
		world->now += MILLISECONDS(10) * get_u8(in);
		mesh_expire(world->mesh);
		break;
	case 1:
		mesh_send(world->mesh, get_peer(in), LANE_NORMAL, 0, NULL, 0);
		break;
	case 2:
		mesh_get_contact(world->mesh, in);
		break;
	case 3:
		world->backlog = (size_t) get_u8(in) << 20;
		break;
	case 4:
		mesh_leave(world->mesh);
		break;
	case 5:
		fabric_event(world, in);
		break;
	default:
		conn_event(world, in);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t len)
{
	static const struct mesh_io io = {
		io_now,		io_set_timer,	io_defer,
		io_dial,	io_queue,	io_flush,
		io_backlog,	io_close,	io_fabric_add_peer,
		io_fabric_send, io_fabric_wake,
	};
	static const struct links_ops ops = {
		.receive = on_receive,
		.joined = on_joined,
		.ended = on_ended,
		.trouble = on_trouble,
		.left = on_left,
	};
	struct reader in = reader_of(data, len);
	uint8_t role = get_u8(&in);
	struct world world = { .now = 1, .has_fabric = !(role & 4) };

	world.config =
		(struct mesh_config){ .self = role & 4 ? LINK_HEAD : 1,
				      .node_count = NODES,
				      .transport = role & 3,
				      .expects_fabric = world.has_fabric };
	world.mesh = mesh_create(&world.config, &io, &world, &ops, NULL);
	if (world.has_fabric)
		mesh_fabric_opened(world.mesh, "", "1", 1, true);
	while (in.left && !in.failed) {
		next_event(&world, &in);
		for (int turns = 0; world.is_deferred; turns++) {
			assert(turns < 100);
			world.is_deferred = false;
			mesh_settle(world.mesh);
		}
	}
	mesh_destroy(world.mesh);
	return 0;
}
