// SPDX-License-Identifier: GPL-2.0 OR MIT
/* IPT_IOC_BLOCKS, judged by a bitwise CRC and by libipt's packets. */
#include <signal.h>

#include "../psb.h"
#include "support.h"

#define RING (64 * KIB)
#define ROOM 256

static struct ipt_block blocks[ROOM];

static uint32_t bitwise_crc(const void *data, size_t size)
{
	uint32_t crc = ~0U;

	for (size_t n = 0; n < size; n++) {
		crc ^= ((const uint8_t *)data)[n];
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0x82f63b78 : 0);
	}
	return ~crc;
}

static int ask(int fd, struct ipt_blocks request)
{
	return ioctl(fd, IPT_IOC_BLOCKS, &request) ? -errno : (int)request.count;
}

static struct ipt_blocks between(uint64_t start, uint64_t end)
{
	return (struct ipt_blocks){ sizeof(struct ipt_blocks), 0,    start, end,
				    (uintptr_t)blocks,	       ROOM, 0 };
}

/* The offset of the first PSB behind @offset, which is one itself. */
static size_t next_psb(const struct trace *trace, size_t offset)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = trace->bytes + offset + 16,
				    .end = trace->bytes + trace->size };
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
	uint64_t found = trace->size - offset - 16;

	if (pt_pkt_sync_forward(decoder) >= 0)
		pt_pkt_get_sync_offset(decoder, &found);
	pt_pkt_free_decoder(decoder);
	return offset + 16 + found;
}

TEST(blocks_have_the_standard_crc_across_the_wrap_however_they_are_asked_for)
{
	const uint64_t first = (1ULL << 32) - 5003;
	struct ipt_caps caps = { .size = sizeof(caps) };
	struct ipt_config config = filtered(RING);
	struct ipt_block whole[ROOM];
	struct trace trace = {};
	struct iptdev *session;
	int fd, count;
	size_t at;

	CHECK_EQ(bitwise_crc("123456789", 9), 0xe3069283);
	config.first_position = first;
	session = open_session(CPU, config);
	fd = iptdev_fd(session);
	CHECK(!ioctl(fd, IPT_IOC_CAPS, &caps) && (caps.driver_features & IPT_DRIVER_BLOCKS));
	OK(iptdev_start(session));
	produce(6000);
	stop_and_drain(session, &trace);
	/* What a real CPU writes before its first PSB would be a block without one. */
	CHECK(begins_with_psb(trace.bytes, trace.size));
	at = psb_of_enable(trace.bytes, trace.size);
	count = ask(fd, between(first + at, first + trace.size));
	CHECK(count > 4 && trace.size > 5003);
	memcpy(whole, blocks, sizeof(whole));
	for (int n = 0; n < count; at += whole[n++].length) {
		struct ipt_blocks request = between(first + at, first + trace.size);
		size_t cut = 16 + random_below(whole[n].length - 15) - 1;

		context("block %d, cut at %zu", n, cut);
		CHECK_EQ(whole[n].position, first + at);
		CHECK_EQ(whole[n].length, next_psb(&trace, at) - at);
		CHECK_EQ(whole[n].crc32c, bitwise_crc(trace.bytes + at, whole[n].length));
		request.count = 1;
		request.seed = 0xdeadbeef;
		blocks[1].length = 0;
		CHECK_EQ(ask(fd, request), 1);
		CHECK(!memcmp(blocks, &whole[n], sizeof(*blocks)) && !blocks[1].length);
		CHECK_EQ(ask(fd, between(first + at, first + at + cut)), 1);
		CHECK_EQ(blocks[0].crc32c, bitwise_crc(trace.bytes + at, cut));
		request.start += cut;
		request.seed = blocks[0].crc32c;
		CHECK_EQ(ask(fd, request), 1);
		CHECK_EQ(blocks[0].length, whole[n].length - cut);
		CHECK_EQ(blocks[0].crc32c, whole[n].crc32c);
	}
	CHECK_EQ(at, trace.size);
}

TEST(blocks_outside_the_published_trace_have_their_own_errors)
{
	struct ipt_config config = filtered(RING);
	struct ipt_blocks request;
	struct trace trace = {};
	struct iptdev *session;
	uint64_t head;
	int fd;

	CHECK_EQ(ask(open(DEVICE, O_RDONLY | O_CLOEXEC), between(0, 0)), -ENXIO);
	config.first_position = 1000;
	session = open_session(CPU, config);
	fd = iptdev_fd(session);
	OK(iptdev_start(session));
	produce(100);
	stop_and_drain(session, &trace);
	head = 1000 + trace.size;
	CHECK_EQ(ask(fd, between(head, head)), 0);
	CHECK_EQ(ask(fd, between(1000, head + 1)), -ERANGE);
	CHECK_EQ(ask(fd, between(1000, UINT64_MAX)), -ERANGE);
	CHECK_EQ(ask(fd, between(999, head)), -ERANGE);
	CHECK_EQ(ask(fd, between(1001, 1000)), -EINVAL);
	request = between(1000, head);
	request.blocks = 8;
	CHECK_EQ(ask(fd, request), -EFAULT);
	request.count = 0;
	CHECK_EQ(ask(fd, request), 0);
	request.flags = 1;
	CHECK_EQ(ask(fd, request), -EINVAL);
	request.flags = 0;
	request.size--;
	CHECK_EQ(ask(fd, request), -EINVAL);
	OK(iptdev_start(session));
	CHECK_EQ(ask(fd, between(head - 1, head)), -ESTALE);
}

/* What the other CPU overwrites during a call must never come back with a checksum. */
TEST(blocks_of_a_running_snapshot_are_right_or_stale)
{
	struct ipt_config config = filtered(RING);
	unsigned int right = 0, stale = 0;
	const struct ipt_status *status;
	struct iptdev *session;
	static uint8_t copy[RING];
	const uint8_t *ring;
	pid_t producer;

	config.mode = IPT_MODE_SNAPSHOT;
	session = open_session(CPU, config);
	status = iptdev_status(session);
	ring = mmap(NULL, 2 * RING, PROT_READ, MAP_SHARED, iptdev_fd(session), IPT_MAP_TRACE);
	CHECK(ring != MAP_FAILED);
	OK(iptdev_start(session));
	producer = fork();
	if (!producer) {
		produce(1000000000);
		_exit(EXIT_SUCCESS);
	}
	pin(0, 0);
	while (right < scaled(20, 500) || stale < scaled(5, 100)) {
		uint64_t head = __atomic_load_n(&status->head, __ATOMIC_ACQUIRE);
		uint64_t start = __atomic_load_n(&status->oldest, __ATOMIC_ACQUIRE);
		int count;

		if (start >= head)
			continue;
		memcpy(copy, ring + start % RING, head - start);
		count = ask(iptdev_fd(session), between(start, head));
		CHECK(count > 0 || count == -ESTALE);
		stale += count < 0;
		right += count > 0;
		for (int n = 0; n < count; n++)
			CHECK_EQ(blocks[n].crc32c, bitwise_crc(copy + (blocks[n].position - start),
							       blocks[n].length));
	}
	kill(producer, SIGKILL);
	waitpid(producer, NULL, 0);
}
