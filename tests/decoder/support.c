// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support.h"

static char folder[PATH_MAX];

static void enter_folder(void)
{
	const char *temporary = getenv("TMPDIR");

	snprintf(folder, sizeof(folder), "%s/ipt-decoder.XXXXXX", temporary ? temporary : "/tmp");
	CHECK(mkdtemp(folder) && !chdir(folder));
}

/* A test that fails does not get here, and so leaves its code and its trace to be looked at. */
static void remove_folder(void)
{
	DIR *files = opendir(".");

	CHECK(files);
	for (const struct dirent *file; (file = readdir(files));)
		unlink(file->d_name);
	closedir(files);
	CHECK(!rmdir(folder));
}

static __attribute__((constructor)) void use_folders(void)
{
	before_test = enter_folder;
	after_test = remove_folder;
}

void write_trace(const uint8_t *data, size_t size)
{
	FILE *file = fopen("trace", "we");

	CHECK(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

void encode_start(struct encoder *encoder, uint64_t address)
{
	encode_psb(encoder);
	encode_psbend(encoder);
	encode_mode(encoder, 64);
	encode_ip(encoder, TIP_PGE, address);
}

void expect_edge(const struct iptdev_coverage *coverage, uint8_t *expected, uint64_t from,
		 uint64_t to)
{
	uint8_t *counter = &expected[iptdev_coverage_index(coverage, from, to, MAP_SIZE)];

	*counter += *counter < UINT8_MAX;
}

uint64_t count_instructions(struct iptflow *flow, enum iptflow_detail detail)
{
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	uint64_t count = 0;
	int result;

	FLOW_OK(iptflow_reader_open(&reader, flow, NULL, detail));
	while ((result = iptflow_read(reader, &batch)) > 0) {
		for (const struct iptflow_item *item = batch.items;
		     item < batch.items + batch.count; item++) {
			if (item->kind == IPTFLOW_GAP || item->kind == IPTFLOW_ERROR)
				FAIL("%s", iptflow_describe(flow, batch.code, item));
			count += item->kind == IPTFLOW_RANGE ? item->count : 0;
			count += item->kind == IPTFLOW_COUNT ? item->value : 0;
		}
	}
	FLOW_OK(result);
	iptflow_reader_close(reader);
	return count;
}

void check_count(const struct encoder *encoder, uint64_t count)
{
	struct iptflow *flow;

	write_trace(encoder->data, encoder->size);
	FLOW_OK(iptflow_open(&flow, "trace", NULL));
	FLOW_OK(iptflow_add_elf(flow, "code", IPTFLOW_ANY_BASE));
	CHECK_EQ(count_instructions(flow, IPTFLOW_TRANSFERS), count);
	CHECK_EQ(count_instructions(flow, IPTFLOW_COUNTS), count);
	iptflow_close(flow);
}
