// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: peers blocks|packets FILE, or peers flow|runs FILE MAPPING...
 *
 * blocks   prints the seconds to find and verify FILE's blocks, and to memcpy() it
 * packets  prints how many packets libipt's packet decoder finds
 * flow     prints how many instructions its block decoder finds
 * runs     prints the seconds that our coverage and that decoder take for bench/parser.c's runs
 *
 * A MAPPING is ADDRESS:SIZE:OFFSET:PATH.
 */
#include <err.h>
#include <fcntl.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "lib/base/array.h"
#include <iptdev.h>
#include "lib/pt/packet.h"

static uint8_t *trace;
static size_t size;

static void *need(void *pointer)
{
	if (!pointer || pointer == MAP_FAILED)
		err(1, "no memory");
	return pointer;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static size_t end_of_block(size_t offset)
{
	return offset + 1 + ipt_find_psb(trace + offset + 1, size - offset - 1);
}

static void time_blocks(void)
{
	uint8_t *copy = need(mmap(NULL, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0));
	double ours = 1e9, theirs = 1e9;
	uint32_t *sums = NULL;
	size_t count = 0;

	for (size_t at = 0, end; at < size; at = end) {
		end = end_of_block(at);
		*(uint32_t *)need(IPT_APPEND(sums, count)) = iptdev_crc32c(0, trace + at, end - at);
	}
	for (int round = 0; round < 3; round++) {
		double start = seconds(), middle, finish;

		for (size_t at = 0, n = 0, end; n < count; at = end) {
			end = end_of_block(at);
			if (iptdev_crc32c(0, trace + at, end - at) != sums[n++])
				errx(1, "the block at %zu has changed", at);
		}
		middle = seconds();
		memcpy(copy, trace, size);
		finish = seconds();
		ours = middle - start < ours ? middle - start : ours;
		theirs = finish - middle < theirs ? finish - middle : theirs;
	}
	if (memcmp(copy, trace, size) != 0)
		errx(1, "the copy differs");
	printf("%f %f\n", ours, theirs);
	free(sums);
}

static uint64_t count_packets(const struct pt_config *config)
{
	struct pt_packet_decoder *decoder = need(pt_pkt_alloc_decoder(config));
	struct pt_packet packet;
	uint64_t count = 0;

	while (pt_pkt_sync_forward(decoder) >= 0)
		while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0)
			count++;
	return count;
}

/* Gives libipt the code of a mapping, written as ADDRESS:SIZE:OFFSET:PATH. */
static void add_mapping(struct pt_image *image, struct pt_image_section_cache *cache, char *text)
{
	uint64_t address = strtoull(text, &text, 0), length = strtoull(text + 1, &text, 0);
	uint64_t offset = strtoull(text + 1, &text, 0);
	int section = pt_iscache_add_file(cache, text + 1, offset, length, address);

	if (section < 0 || pt_image_add_cached(image, cache, section, NULL))
		errx(1, "libipt cannot read %s", text + 1);
}

/* With the limit, libipt keeps what it has learnt about a section from decoder to decoder. */
static struct pt_image *make_image(char **mappings)
{
	struct pt_image_section_cache *cache = need(pt_iscache_alloc(NULL));
	struct pt_image *image = need(pt_image_alloc(NULL));

	pt_iscache_set_limit(cache, 8ULL << 30);
	for (; *mappings; mappings++)
		add_mapping(image, cache, *mappings);
	return image;
}

static struct pt_config config_of(const uint8_t *bytes, size_t length)
{
	struct pt_config config;

	pt_config_init(&config);
	config.begin = (uint8_t *)bytes;
	config.end = config.begin + length;
	config.cpu = (struct pt_cpu){ pcv_intel, 6, 94, 3 };
	pt_cpu_errata(&config.errata, &config.cpu);
	return config;
}

static uint64_t count_instructions(const struct pt_config *config, struct pt_image *image)
{
	struct pt_block_decoder *decoder = need(pt_blk_alloc_decoder(config));
	struct pt_event event;
	struct pt_block block;
	uint64_t count = 0;
	int status;

	pt_blk_set_image(decoder, image);
	status = pt_blk_sync_forward(decoder);
	while (status >= 0 && status != pts_eos) {
		block.ninsn = 0;
		status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event)) :
						      pt_blk_next(decoder, &block, sizeof(block));
		count += block.ninsn;
	}
	if (status < 0 && status != -pte_eos)
		errx(1, "%s", pt_errstr(pt_errcode(status)));
	pt_blk_free_decoder(decoder);
	return count;
}

/* Takes the run at *@offset, as bench/parser.c has written it. False after the last. */
static bool next_run(size_t *offset, struct iptdev_span *run)
{
	uint64_t length;

	if (*offset + sizeof(length) > size)
		return false;
	memcpy(&length, trace + *offset, sizeof(length));
	*run = (struct iptdev_span){ trace + *offset + sizeof(length), length, 0 };
	*offset += sizeof(length) + length;
	return *offset <= size;
}

/* Maps the code where it ran, since coverage takes it from a process. */
static void load_mapping(char *text)
{
	uint64_t address = strtoull(text, &text, 0), length = strtoull(text + 1, &text, 0);
	uint64_t offset = strtoull(text + 1, &text, 0);

	need(mmap((void *)address, length, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED_NOREPLACE,
		  open(text + 1, O_RDONLY | O_CLOEXEC), (off_t)offset));
}

/* Both sides begin with nothing cached, and see each run once. */
static void time_runs(char **mappings)
{
	static uint8_t map[1 << 16];
	struct pt_image *image = make_image(mappings);
	struct iptdev_coverage *coverage;
	double start, middle;
	struct iptdev_span run;

	for (; *mappings; mappings++)
		load_mapping(*mappings);
	if (iptdev_coverage_open(&coverage, 0, NULL))
		errx(1, "%s", iptdev_error());
	start = seconds();
	for (size_t offset = 0; next_run(&offset, &run);)
		if (iptdev_coverage_add(coverage, &run, map, sizeof(map)))
			errx(1, "%s", iptdev_error());
	middle = seconds();
	for (size_t offset = 0; next_run(&offset, &run);) {
		struct pt_config config = config_of(run.data, run.size);

		count_instructions(&config, image);
	}
	printf("%f %f\n", middle - start, seconds() - middle);
	iptdev_coverage_close(coverage);
}

int main(int argc, char **argv)
{
	int fd = argc > 2 ? open(argv[2], O_RDONLY | O_CLOEXEC) : -1;
	struct pt_config config;
	struct stat about;

	if (fd < 0 || fstat(fd, &about))
		errx(2, "usage: peers blocks|packets FILE, or peers flow|runs FILE MAPPING...");
	size = about.st_size;
	trace = need(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0));
	config = config_of(trace, size);
	if (!strcmp(argv[1], "blocks"))
		time_blocks();
	else if (!strcmp(argv[1], "packets"))
		printf("%" PRIu64 "\n", count_packets(&config));
	else if (!strcmp(argv[1], "runs"))
		time_runs(argv + 3);
	else
		printf("%" PRIu64 "\n", count_instructions(&config, make_image(argv + 3)));
	return 0;
}
