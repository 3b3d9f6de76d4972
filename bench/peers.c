// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Usage: peers blocks FILE | peers packets FILE | peers flow FILE PROGRAM
 *
 * blocks   prints the seconds to find and verify FILE's blocks, and to memcpy() it
 * packets  prints how many packets libipt's packet decoder finds
 * flow     prints how many instructions its block decoder finds; PROGRAM is static
 */
#include <err.h>
#include <fcntl.h>
#include <gelf.h>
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

static void add_program(struct pt_image *image, const char *path)
{
	struct pt_image_section_cache *cache = need(pt_iscache_alloc(NULL));
	GElf_Phdr part;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_begin(open(path, O_RDONLY | O_CLOEXEC), ELF_C_READ, NULL);
	pt_iscache_set_limit(cache, 1 << 30);
	for (int n = 0; gelf_getphdr(elf, n, &part); n++)
		if (part.p_type == PT_LOAD && (part.p_flags & PF_X))
			pt_image_add_cached(image, cache,
					    pt_iscache_add_file(cache, path, part.p_offset,
								part.p_filesz, part.p_vaddr),
					    NULL);
}

static uint64_t count_instructions(const struct pt_config *config, const char *program)
{
	struct pt_block_decoder *decoder = need(pt_blk_alloc_decoder(config));
	struct pt_event event;
	struct pt_block block;
	uint64_t count = 0;
	int status;

	add_program(pt_blk_get_image(decoder), program);
	status = pt_blk_sync_forward(decoder);
	while (status >= 0 && status != pts_eos) {
		block.ninsn = 0;
		status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof(event)) :
						      pt_blk_next(decoder, &block, sizeof(block));
		count += block.ninsn;
	}
	if (status < 0 && status != -pte_eos)
		errx(1, "%s", pt_errstr(pt_errcode(status)));
	return count;
}

int main(int argc, char **argv)
{
	int fd = argc > 2 ? open(argv[2], O_RDONLY | O_CLOEXEC) : -1;
	struct pt_config config;
	struct stat about;

	if (fd < 0 || fstat(fd, &about))
		errx(2, "usage: peers blocks FILE | packets FILE | flow FILE PROGRAM");
	size = about.st_size;
	trace = need(mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0));
	pt_config_init(&config);
	config.begin = trace;
	config.end = trace + size;
	config.cpu = (struct pt_cpu){ pcv_intel, 6, 94, 3 };
	if (!strcmp(argv[1], "blocks"))
		time_blocks();
	else if (argc == 3)
		printf("%" PRIu64 "\n", count_packets(&config));
	else if (!pt_cpu_errata(&config.errata, &config.cpu))
		printf("%" PRIu64 "\n", count_instructions(&config, argv[3]));
	return 0;
}
