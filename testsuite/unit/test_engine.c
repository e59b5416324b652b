/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The I/O engine on a socket pair, and listeners. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "io/engine.h"
#include "io/listen.h"
#include "io/tcp.h"
#include "unit.h"
#include "util/descriptor.h"

/* A header is a mark and a 32-bit length. */
#define HEADER 5
#define PAYLOAD_MAX (1 << 20)

struct bench {
	struct event_base *base;
	struct engine *engine;
	/* The other end of the engine's socket. */
	int other;
	/* What the engine received, and what it wrote to `other`. */
	struct writer received, written;
	unsigned messages, sent, failed, drained, closed;
	int send_error, close_error;
	bool finalise_on_receive;
};

static ssize_t on_measure(void *arg, const uint8_t *header)
{
	struct reader in = reader_of(header + 1, HEADER - 1);
	uint32_t len = get_u32(&in);

	return len > PAYLOAD_MAX ? -EMSGSIZE : (ssize_t) len;
}

static void on_receive(void *arg, const uint8_t *header, struct blob *payload)
{
	struct bench *bench = arg;

	bench->messages++;
	put_raw(&bench->received, header, HEADER);
	if (payload)
		put_raw(&bench->received, payload->data, payload->len);
	if (bench->finalise_on_receive)
		engine_finalise(bench->engine);
}

static void on_sent(void *arg, void *cookie, size_t len, int error)
{
	struct bench *bench = arg;

	if (cookie)
		++*(int *) cookie;
	if (error) {
		bench->failed++;
		bench->send_error = error;
	} else {
		bench->sent++;
	}
}

static void on_drained(void *arg)
{
	((struct bench *) arg)->drained++;
}

static void on_closed(void *arg, int error)
{
	struct bench *bench = arg;

	bench->closed++;
	bench->close_error = error;
}

static void bench_attach(struct bench *bench)
{
	int fds[2], small = 1;

	ck_assert_int_eq(
		socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
	setsockopt(fds[0], SOL_SOCKET, SO_SNDBUF, &small, sizeof(small));
	bench->other = fds[1];
	engine_attach(bench->engine, fds[0]);
}

static struct bench *bench_create(bool attached)
{
	static const struct engine_ops ops = { on_measure, on_receive, on_sent,
					       on_drained, on_closed };
	struct bench *bench = mem_new(struct bench);

	bench->base = event_base_new();
	bench->engine = engine_create(bench->base, HEADER, &ops, bench);
	bench->other = -1;
	if (attached)
		bench_attach(bench);
	return bench;
}

static void bench_hang_up(struct bench *bench)
{
	if (bench->other >= 0)
		close(bench->other);
	bench->other = -1;
}

static void bench_destroy(struct bench *bench)
{
	engine_destroy(bench->engine);
	event_base_free(bench->base);
	bench_hang_up(bench);
	free(bench->received.data);
	free(bench->written.data);
	free(bench);
}

static void turn(struct bench *bench)
{
	event_base_loop(bench->base, EVLOOP_NONBLOCK);
}

static void feed(struct bench *bench, const uint8_t *data, size_t len)
{
	while (len) {
		ssize_t sent = send(bench->other, data, len, MSG_NOSIGNAL);

		ck_assert_int_gt(sent, 0);
		data += sent;
		len -= (size_t) sent;
		turn(bench);
	}
}

/* Read all that the engine writes, `piece` bytes at a time. */
static void drain(struct bench *bench, size_t piece)
{
	uint8_t buffer[4096];
	ssize_t got;

	while ((got = read(bench->other, buffer, piece)) > 0) {
		put_raw(&bench->written, buffer, (size_t) got);
		turn(bench);
	}
}

static void put_message(struct writer *out, uint8_t mark, uint32_t len)
{
	put_u8(out, mark);
	put_u32(out, len);
	for (uint32_t i = 0; i < len; i++)
		put_u8(out, (uint8_t) (mark + i + i / 251));
}

static void queue(struct bench *bench, uint8_t mark, uint32_t len, bool urgent,
		  int *completions)
{
	struct writer out = { 0 };
	struct blob *bytes;
	struct span spans[3];

	put_message(&out, mark, len);
	bytes = blob_from_writer(&out);
	spans[0] = (struct span){ bytes, bytes->data + HEADER, len / 2 };
	spans[1] = (struct span){ bytes, bytes->data, 0 };
	spans[2] = (struct span){ bytes, bytes->data + HEADER + len / 2,
				  len - len / 2 };
	engine_queue(bench->engine,
		     &(struct engine_message){ bytes->data, spans, 3, urgent,
					       completions });
	blob_unref(bytes);
}

static void expect_same(const struct writer *got, const struct writer *wanted)
{
	ck_assert_uint_eq(got->len, wanted->len);
	ck_assert(!memcmp(got->data, wanted->data, got->len));
}

static struct writer short_stream(void)
{
	struct writer stream = { 0 };

	put_message(&stream, 1, 9);
	put_message(&stream, 2, 0);
	put_message(&stream, 3, 1);
	return stream;
}

START_TEST(receiving_resumes_at_any_byte)
{
	struct writer stream = short_stream();

	for (size_t i = 0; i <= stream.len; i++) {
		for (size_t j = i; j <= stream.len; j++) {
			struct bench *bench = bench_create(true);

			feed(bench, stream.data, i);
			feed(bench, stream.data + i, j - i);
			feed(bench, stream.data + j, stream.len - j);
			ck_assert_uint_eq(bench->messages, 3);
			expect_same(&bench->received, &stream);
			bench_destroy(bench);
		}
	}
	free(stream.data);
}
END_TEST

START_TEST(long_payloads_arrive_in_any_pieces)
{
	struct bench *bench = bench_create(true);
	struct writer stream = { 0 };
	uint64_t seed = 1;

	for (uint8_t i = 0; i < 100; i++)
		put_message(&stream, i, unit_random(&seed, i % 2 ? 70000 : 9));
	for (size_t at = 0, piece; at < stream.len; at += piece) {
		piece = 1 + unit_random(&seed, 60000);
		piece = MIN(piece, stream.len - at);
		feed(bench, stream.data + at, piece);
	}
	expect_same(&bench->received, &stream);
	free(stream.data);
	bench_destroy(bench);
}
END_TEST

START_TEST(the_peer_may_close_at_any_byte)
{
	struct writer stream = short_stream();

	for (size_t i = 0; i <= stream.len; i++) {
		struct bench *bench = bench_create(true);
		bool is_between = i == 0 || i == 14 || i == 19 || i == 25;

		feed(bench, stream.data, i);
		bench_hang_up(bench);
		turn(bench);
		ck_assert_uint_eq(bench->closed, 1);
		ck_assert_uint_eq(bench->messages,
				  (i >= 14) + (i >= 19) + (i >= 25));
		ck_assert_int_eq(bench->close_error,
				 is_between ? 0 : ECONNRESET);
		bench_destroy(bench);
	}
	free(stream.data);
}
END_TEST

START_TEST(a_refused_header_is_a_kept_error)
{
	struct bench *bench = bench_create(true);

	feed(bench, (const uint8_t *) "\1\377\377\377\377", HEADER);
	ck_assert_int_eq(bench->close_error, EMSGSIZE);
	queue(bench, 1, 1, false, NULL);
	ck_assert_int_eq(bench->send_error, EMSGSIZE);
	bench_destroy(bench);
}
END_TEST

START_TEST(short_writes_keep_the_order_and_push_back)
{
	struct bench *bench = bench_create(false);
	struct writer wanted = { 0 };
	int completions[200] = { 0 };
	uint64_t seed = _i;

	for (size_t i = 0; i < ARRAY_SIZE(completions); i++) {
		uint32_t len = unit_random(&seed, i % 20 ? 30 : 20000);

		queue(bench, i, len, false, &completions[i]);
		put_message(&wanted, i, len);
	}
	engine_flush(bench->engine);
	ck_assert_uint_eq(engine_backlog(bench->engine), wanted.len);

	bench_attach(bench);
	ck_assert_uint_gt(engine_backlog(bench->engine), 0);
	drain(bench, 100 + unit_random(&seed, 3000));
	expect_same(&bench->written, &wanted);
	for (size_t i = 0; i < ARRAY_SIZE(completions); i++)
		ck_assert_int_eq(completions[i], 1);
	ck_assert_uint_eq(bench->drained, 1);
	ck_assert_uint_eq(engine_backlog(bench->engine), 0);
	free(wanted.data);
	bench_destroy(bench);
}
END_TEST

START_TEST(queued_messages_share_one_write)
{
	struct bench *bench = bench_create(false);
	uint8_t packet[4096];
	int fds[2];

	/* Each write is a packet here. */
	ck_assert_int_eq(
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, fds), 0);
	bench->other = fds[1];
	engine_attach(bench->engine, fds[0]);
	for (uint8_t i = 0; i < 20; i++)
		queue(bench, i, 10, false, NULL);
	engine_flush(bench->engine);
	ck_assert_int_eq(read(fds[1], packet, sizeof(packet)),
			 20 * (HEADER + 10));
	bench_destroy(bench);
}
END_TEST

START_TEST(urgent_messages_overtake_at_the_next_boundary)
{
	struct bench *bench = bench_create(true);
	struct writer wanted = { 0 };

	queue(bench, 2, 50000, false, NULL);
	queue(bench, 5, 10, false, NULL);
	queue(bench, 1, 10, true, NULL);
	engine_flush(bench->engine);
	queue(bench, 3, 10, true, NULL);
	queue(bench, 4, 10, true, NULL);
	drain(bench, 4096);
	for (uint8_t i = 1; i <= 5; i++)
		put_message(&wanted, i, i == 2 ? 50000 : 10);
	expect_same(&bench->written, &wanted);
	free(wanted.data);
	bench_destroy(bench);
}
END_TEST

START_TEST(finalising_completes_each_message_once)
{
	struct bench *bench = bench_create(_i > 0);
	int completions[3] = { 0 };

	queue(bench, 1, 50000, false, &completions[0]);
	queue(bench, 2, 50000, true, &completions[1]);
	if (_i > 1) {
		engine_flush(bench->engine);
		feed(bench, (const uint8_t *) "\1\0\0\0\7ab", HEADER + 2);
	}
	if (_i > 2) {
		bench_hang_up(bench);
		turn(bench);
	}
	engine_finalise(bench->engine);
	engine_finalise(bench->engine);
	queue(bench, 3, 1, false, &completions[2]);
	engine_flush(bench->engine);
	turn(bench);

	for (size_t i = 0; i < ARRAY_SIZE(completions); i++)
		ck_assert_int_eq(completions[i], 1);
	ck_assert_uint_eq(bench->failed, 3);
	ck_assert_uint_eq(bench->closed, _i > 2);
	bench_destroy(bench);
}
END_TEST

START_TEST(a_callback_may_finalise)
{
	struct bench *bench = bench_create(true);
	struct writer stream = short_stream();

	bench->finalise_on_receive = true;
	feed(bench, stream.data, stream.len);
	ck_assert_uint_eq(bench->messages, 1);
	ck_assert_uint_eq(bench->closed, 0);
	free(stream.data);
	bench_destroy(bench);
}
END_TEST

/* SIGPIPE would end this test. */
START_TEST(a_failed_write_is_reported_after_the_last_words)
{
	struct bench *bench = bench_create(true);
	struct writer stream = short_stream();

	ck_assert_int_eq(write(bench->other, stream.data, stream.len),
			 stream.len);
	bench_hang_up(bench);
	queue(bench, 1, 1, false, NULL);
	engine_flush(bench->engine);
	ck_assert_uint_eq(bench->closed, 0);
	turn(bench);
	ck_assert_uint_eq(bench->messages, 3);
	ck_assert_int_eq(bench->close_error, EPIPE);
	ck_assert_int_eq(bench->send_error, EPIPE);
	free(stream.data);
	bench_destroy(bench);
}
END_TEST

static void expect_flags(int fd)
{
	ck_assert_int_ge(fd, 0);
	ck_assert(fcntl(fd, F_GETFD) & FD_CLOEXEC);
	ck_assert(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

static void expect_connection(int fd)
{
	int no_delay = 0;
	socklen_t len = sizeof(no_delay);

	expect_flags(fd);
	ck_assert_int_eq(poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1), 1);
	ck_assert_int_eq(tcp_connect_result(fd), 0);
	getsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &no_delay, &len);
	ck_assert(no_delay);
}

START_TEST(a_listener_keeps_to_its_range_and_takes_ipv4)
{
	int first = tcp_listen(_i ? AF_INET : AF_UNSPEC, 0, 0), fd, accepted;
	uint16_t port = tcp_port(first);
	struct sockaddr_storage address = { .ss_family = AF_INET };

	expect_flags(first);
	ck_assert_int_eq(tcp_listen(AF_UNSPEC, port, port), -EADDRINUSE);
	ck_assert_int_eq(tcp_listen(AF_INET, 2, 1), -EINVAL);
	for (int i = 0; i < 50; i++) {
		fd = tcp_listen(AF_UNSPEC, port - 9, port);
		ck_assert(tcp_port(fd) >= port - 9 && tcp_port(fd) < port);
		close(fd);
	}

	((struct sockaddr_in *) &address)->sin_addr.s_addr =
		htonl(INADDR_LOOPBACK);
	address_set_port(&address, port);
	fd = tcp_connect(&address);
	expect_connection(fd);
	ck_assert_int_eq(poll(&(struct pollfd){ first, POLLIN, 0 }, 1, -1), 1);
	accepted = tcp_accept(first);
	expect_connection(accepted);
	ck_assert_int_eq(tcp_accept(first), -EAGAIN);
	close(accepted);
	close(fd);
	close(first);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, receiving_resumes_at_any_byte);
	tcase_add_test(tests, long_payloads_arrive_in_any_pieces);
	tcase_add_test(tests, the_peer_may_close_at_any_byte);
	tcase_add_test(tests, a_refused_header_is_a_kept_error);
	tcase_add_loop_test(tests, short_writes_keep_the_order_and_push_back, 0,
			    5);
	tcase_add_test(tests, queued_messages_share_one_write);
	tcase_add_test(tests, urgent_messages_overtake_at_the_next_boundary);
	tcase_add_loop_test(tests, finalising_completes_each_message_once, 0,
			    4);
	tcase_add_test(tests, a_callback_may_finalise);
	tcase_add_test(tests, a_failed_write_is_reported_after_the_last_words);
	tcase_add_loop_test(tests, a_listener_keeps_to_its_range_and_takes_ipv4,
			    0, 2);
}
