// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Images and the generations of programs, against arrays that say who owns each address. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/flow/names.h"
#include "lib/image/lines.h"
#include "lib/image/binary.h"
#include "tests/check.h"

/* So few addresses that mappings often cover, split and touch each other. */
#define ADDRESSES 256
#define GENERATIONS 600
#define PIDS 4
#define RECORDS 300
#define MANY 100000

/* These tests are built with AddressSanitizer, which counts exactly. */
size_t __sanitizer_get_current_allocated_bytes(void);
#define allocated_bytes __sanitizer_get_current_allocated_bytes

struct model {
	const struct ipt_region *owner[ADDRESSES];
};

static struct ipt_region random_region(void)
{
	static const uint8_t code[2 * ADDRESSES];
	uint64_t start = random_below(ADDRESSES), room = ADDRESSES - start;
	uint64_t size = 1 + random_below(room > 3 && random_below(30) ? 3 : room);

	return (struct ipt_region){ .start = start,
				    .end = start + size,
				    .bytes = random_below(8) ? code + random_below(ADDRESSES) :
							       NULL,
				    .size = 1 + random_below(size) };
}

static void model_map(struct model *model, const struct ipt_region *region)
{
	for (uint64_t address = region->start; address < region->end; address++)
		model->owner[address] = region;
}

static void check_address(const struct ipt_image *image, const struct model *model,
			  uint64_t address)
{
	const struct ipt_region *region = model->owner[address];
	uint64_t start = address, end = address, count = 0;
	struct ipt_visible visible;
	const uint8_t *bytes;
	size_t size;

	while (start && model->owner[start - 1] == region)
		start--;
	for (; end < ADDRESSES && model->owner[end] == region; end++)
		count += region && region->bytes && end - region->start < region->size;
	bytes = ipt_image_bytes(image, address, &size);
	CHECK_EQ(size, count);
	CHECK(bytes == (count ? region->bytes + (address - region->start) : NULL));
	CHECK_EQ(ipt_image_find(image, address, &visible), region != NULL);
	if (region) {
		CHECK(visible.region == region);
		CHECK_EQ(visible.start, start);
		CHECK_EQ(visible.end, end);
	}
	CHECK_EQ(ipt_image_next(image, address, &visible), region || end < ADDRESSES);
	if (region || end < ADDRESSES)
		CHECK_EQ(visible.start, region ? start : end);
}

static void check_image(const struct ipt_image *image, const struct model *model)
{
	for (uint64_t address = 0; address < ADDRESSES; address++)
		check_address(image, model, address);
}

TEST(every_generation_of_an_image_keeps_what_it_had)
{
	static struct ipt_region regions[GENERATIONS][2];
	static struct ipt_image images[GENERATIONS];
	static struct model models[GENERATIONS];
	struct ipt_image_pool pool = {};

	for (size_t n = 1; n < GENERATIONS; n++) {
		/* Now and then an old generation branches off, as at a fork. */
		size_t from = random_below(50) ? n - 1 : random_below(n);

		images[n] = images[from];
		models[n] = models[from];
		regions[n][0] = random_region();
		regions[n][1] = random_region();
		CHECK_EQ(ipt_image_map(&pool, &images[n], &regions[n][0]), 0);
		CHECK_EQ(ipt_image_amend(&pool, &images[n], &regions[n][1]), 0);
		model_map(&models[n], &regions[n][0]);
		model_map(&models[n], &regions[n][1]);
	}
	for (size_t n = 0; n < GENERATIONS; n++) {
		context("generation %zu", n);
		check_image(&images[n], &models[n]);
	}
	ipt_image_pool_free(&pool);
}

TEST(layers_of_an_image_show_from_the_top)
{
	for (int round = 0; round < 200; round++) {
		struct ipt_image layers[3] = {};
		struct ipt_image_pool pool = {};
		struct ipt_region regions[90];
		struct model model = {};

		context("round %d", round);
		for (size_t n = 0; n < ARRAY_SIZE(regions); n++) {
			regions[n] = random_region();
			CHECK_EQ(ipt_image_map(&pool, &layers[n / 30], &regions[n]), 0);
			model_map(&model, &regions[n]);
		}
		check_image(&(struct ipt_image){ .underlay = layers[0].root,
						 .root = layers[1].root,
						 .overlay = layers[2].root },
			    &model);
		ipt_image_pool_free(&pool);
	}
}

static struct ipt_record new_record(enum ipt_record_type type, int pid, uint64_t tsc,
				    const char *path)
{
	return (struct ipt_record){ .type = type,
				    .pid = pid,
				    .tsc = tsc,
				    .mapping.path = (char *)path,
				    .build_id = "",
				    .copy = "" };
}

static struct ipt_record map_record(int pid, uint64_t tsc, const char *path, uint64_t start,
				    uint64_t end)
{
	struct ipt_record record = new_record(RECORD_MAP, pid, tsc, path);

	record.mapping.start = start;
	record.mapping.end = end;
	return record;
}

static struct ipt_programs *load(struct ipt_capture *capture, struct ipt_record *records,
				 size_t count)
{
	struct ipt_programs *programs;
	char *warning;

	*capture =
		(struct ipt_capture){ .path = "test", .records = records, .record_count = count };
	CHECK_EQ(ipt_programs_open(&programs, capture), 0);
	CHECK_EQ(ipt_programs_load(programs, &warning), 0);
	CHECK(!warning);
	return programs;
}

static const struct iptflow_code *code_at(struct ipt_programs *programs, int pid, uint64_t tsc)
{
	const struct ipt_program *program = ipt_programs_at(programs, pid, tsc);

	CHECK(program);
	return ipt_program_code(program, tsc);
}

static const char *path_at(const struct iptflow_code *code, uint64_t address)
{
	struct ipt_visible visible;

	return ipt_image_find(&code->image, address, &visible) ? visible.region->path : "nothing";
}

static bool maps(const struct ipt_record *record, uint64_t address)
{
	return record->type == RECORD_MAP && address >= record->mapping.start &&
	       address < record->mapping.end;
}

/* Searches the first @count records backwards, through forks, for a mapping of @address. */
static const char *latest_path(const struct ipt_record *records, size_t count, int pid,
			       uint64_t address)
{
	while (count--) {
		const struct ipt_record *record = &records[count];

		if (record->pid != pid)
			continue;
		if (maps(record, address))
			return record->mapping.path;
		if (record->type == RECORD_EXEC)
			break;
		if (record->type == RECORD_FORK)
			pid = record->parent;
	}
	return NULL;
}

/* An address with nothing mapped yet has what its program maps there next. */
static const char *expected_path(const struct ipt_record *records, size_t count, int pid,
				 uint64_t address)
{
	const char *path = latest_path(records, count, pid, address);

	for (size_t n = count; !path && n < RECORDS; n++) {
		if (records[n].pid == pid && records[n].type != RECORD_MAP)
			break;
		if (records[n].pid == pid && maps(&records[n], address))
			path = records[n].mapping.path;
	}
	return path ? path : "nothing";
}

static bool replaces_other_code(const struct ipt_record *records, size_t number)
{
	const struct ipt_mapping *mapping = &records[number].mapping;

	for (uint64_t address = mapping->start; address < mapping->end; address++) {
		const char *old = latest_path(records, number, records[number].pid, address);

		if (old && strcmp(old, mapping->path) != 0)
			return true;
	}
	return false;
}

/* Record number n has the time n + 1. Every process begins with an exec. */
static void make_random_records(struct ipt_record *records)
{
	static const char *const paths[] = { "[a]", "[b]", "[c]" };

	for (size_t n = 0; n < RECORDS; n++) {
		int pid = (int)(n < PIDS ? n : random_below(PIDS));
		uint64_t start = random_below(24), kind = n < PIDS ? 0 : random_below(20);

		records[n] = kind > 2 ?
				     map_record(pid, n + 1, paths[random_below(3)], start,
						start + 1 + random_below(4)) :
				     new_record(kind ? RECORD_FORK : RECORD_EXEC, pid, n + 1, "");
		records[n].parent = (pid + 1 + (int)random_below(PIDS - 1)) % PIDS;
	}
}

TEST(programs_have_the_code_that_their_records_say_at_every_time)
{
	for (int round = 0; round < 10; round++) {
		struct ipt_record records[RECORDS];
		struct ipt_programs *programs;
		struct ipt_capture capture;
		struct ipt_names names = {};

		make_random_records(records);
		programs = load(&capture, records, RECORDS);
		/* The order is random, so that children are often asked for before their parents. */
		for (int probe = 0; probe < 1000; probe++) {
			size_t count = PIDS + random_below(RECORDS - PIDS + 1);
			int pid = (int)random_below(PIDS);
			const struct iptflow_code *code = code_at(programs, pid, count);

			context("round %d, process %d at time %zu", round, pid, count);
			for (uint64_t address = 0; address < 28; address++) {
				const char *file = ipt_names_locate(&names, code, address).file;

				CHECK_STR(file ? file : "nothing",
					  expected_path(records, count, pid, address));
			}
		}
		for (size_t n = PIDS; n < RECORDS; n++)
			CHECK_EQ(code_at(programs, records[n].pid, n + 1)->since == n + 1,
				 replaces_other_code(records, n));
		ipt_names_free(&names);
		ipt_programs_close(programs);
	}
}

/* The decoder's cache takes images with equal roots and overlays for the same. */
TEST(children_that_begin_alike_but_map_different_code_have_different_roots)
{
	struct ipt_record records[] = {
		map_record(1, 1, "[parent]", 0, 1), new_record(RECORD_FORK, 2, 2, ""),
		new_record(RECORD_FORK, 3, 2, ""),  map_record(2, 3, "[second]", 0, 2),
		map_record(3, 3, "[third]", 0, 2),
	};
	const struct iptflow_code *codes[3];
	struct ipt_programs *programs;
	struct ipt_capture capture;

	records[1].parent = 1;
	records[2].parent = 1;
	programs = load(&capture, records, ARRAY_SIZE(records));
	for (int n = 0; n < 3; n++) {
		codes[n] = code_at(programs, n + 1, 2);
		CHECK_STR(path_at(codes[n], 0), "[parent]");
	}
	CHECK_STR(path_at(codes[0], 1), "nothing");
	CHECK_STR(path_at(codes[1], 1), "[second]");
	CHECK_STR(path_at(codes[2], 1), "[third]");
	for (int n = 0; n < 3; n++)
		CHECK(codes[n]->image.root != codes[(n + 1) % 3]->image.root);
	ipt_programs_close(programs);
}

enum workload { REPLACEMENTS, FORKS, CHAIN_OF_FORKS, EXECS };

/*
 * Process 1 has a tenth of @count mappings. Then, @count times, the @workload is done and one of
 * them is replaced. Returns the memory that all the generations take.
 */
static size_t memory_for(enum workload workload, size_t count)
{
	struct ipt_record *records = calloc(3 * count, sizeof(*records)), *at = records;
	size_t places = count / 10, before = allocated_bytes(), used;
	bool forks = workload == FORKS || workload == CHAIN_OF_FORKS;
	struct ipt_programs *programs;
	struct ipt_capture capture;

	for (size_t n = 0; n < places; n++)
		*at++ = map_record(1, 1, "[first]", n, n + 1);
	for (size_t n = 0; n < count; n++) {
		int pid = forks ? (int)n + 2 : 1;

		if (workload != REPLACEMENTS) {
			*at = new_record(forks ? RECORD_FORK : RECORD_EXEC, pid, 2 * n + 2, "");
			at++->parent = workload == FORKS ? 1 : pid - 1;
		}
		*at++ = map_record(pid, 2 * n + 3, n / places % 2 ? "[odd]" : "[even]", n % places,
				   n % places + 1);
	}
	programs = load(&capture, records, at - records);
	for (size_t n = count; n--;) {
		const struct iptflow_code *code =
			code_at(programs, forks ? (int)n + 2 : 1, 2 * n + 3);

		CHECK_STR(path_at(code, n % places), n / places % 2 ? "[odd]" : "[even]");
		CHECK_EQ(code->since, workload == EXECS ? 0 : 2 * n + 3);
	}
	used = allocated_bytes() - before;
	ipt_programs_close(programs);
	CHECK_EQ(allocated_bytes(), before);
	free(records);
	return used;
}

TEST(memory_for_100000_replacements_forks_or_execs_is_linear)
{
	for (enum workload workload = REPLACEMENTS; workload <= EXECS; workload++) {
		size_t small = memory_for(workload, MANY / 10), large = memory_for(workload, MANY);

		context("workload %d: %zu bytes, and %zu for a tenth", workload, large, small);
		/* A copy of the mappings for each would take 100 times as much, and 24 GB. */
		CHECK(large < 15 * small);
		CHECK(large < 1200 * (size_t)MANY);
	}
}

TEST(one_file_has_one_pointer_to_its_bytes_and_no_names_until_they_are_asked_for)
{
	char path[4096] = "";
	struct ipt_record records[] = { map_record(1, 1, "/proc/self/exe", 0x1000, 0x2000),
					map_record(2, 1, "/proc/self/exe", 0x5000, 0x6000),
					map_record(3, 1, path, 0x1000, 0x2000) };
	struct ipt_programs *programs;
	struct ipt_capture capture;
	const uint8_t *bytes;
	size_t size;

	CHECK(realpath("/proc/self/exe", path));
	programs = load(&capture, records, ARRAY_SIZE(records));
	bytes = ipt_image_bytes(&code_at(programs, 1, 1)->image, 0x1000, &size);
	CHECK(size == 0x1000 && !memcmp(bytes, "\177ELF", 4));
	CHECK(ipt_image_bytes(&code_at(programs, 2, 1)->image, 0x5000, &size) == bytes);
	CHECK(ipt_image_bytes(&code_at(programs, 3, 1)->image, 0x1000, &size) == bytes);
	CHECK(!ipt_programs_region(programs, 0)->binary->has_symbols);
	CHECK(!ipt_programs_region(programs, 0)->binary->debug);
	ipt_programs_close(programs);
}

/* The loader knows where this function is, and the compiler its name and file. */
TEST(mappings_of_a_live_process_give_its_own_code_names_and_vdso)
{
	void (*function)(void) = mappings_of_a_live_process_give_its_own_code_names_and_vdso;
	struct ipt_record records[64];
	const struct iptflow_code *code;
	struct ipt_programs *programs;
	struct ipt_capture capture;
	struct ipt_names names = {};
	struct iptflow_place place;
	struct ipt_maps mappings;
	size_t size, before;
	struct ipt_binary *binary;
	uint64_t linked;
	const char *source;
	int line;

	CHECK_EQ(ipt_maps_read(&mappings, getpid()), 0);
	CHECK(mappings.count <= ARRAY_SIZE(records));
	for (size_t n = 0; n < mappings.count; n++) {
		records[n] = new_record(RECORD_MAP, 0, 0, "");
		records[n].mapping = mappings.list[n];
	}
	before = allocated_bytes();
	programs = load(&capture, records, mappings.count);
	code = code_at(programs, 0, 0);
	for (const struct ipt_mapping *at = mappings.list; at < mappings.list + mappings.count;
	     at++) {
		const uint8_t *bytes = ipt_image_bytes(&code->image, at->start, &size);

		context("%s", at->path);
		if (*at->path == '/' || !strcmp(at->path, "[vdso]"))
			CHECK(bytes && !memcmp(bytes, (const void *)at->start, size));
	}
	place = ipt_names_locate(&names, code, (uintptr_t)function + 1);
	CHECK(place.function);
	CHECK_STR(place.function->name, __func__);
	CHECK_EQ(place.function_offset, 1);
	CHECK(ipt_names_locate(&names, code, (uintptr_t)function).function == place.function);
	linked = (uintptr_t)function;
	binary = ipt_code_binary(code, &linked);
	source = ipt_binary_source(binary, linked, &line);
	CHECK(source && strstr(source, __FILE__));
	CHECK(line > __LINE__ - 50 && line < __LINE__);
	ipt_names_free(&names);
	ipt_programs_close(programs);
	CHECK_EQ(allocated_bytes(), before);
	ipt_maps_free(&mappings);
}
