// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <iptflow.h>
#include <string.h>

#include "tests/decoder/code_file.h"
#include "sample.h"
#include "support.h"

/* What every detail has to agree on. */
struct totals {
	uint64_t instructions;
	uint64_t gaps;
	uint64_t errors;
};

static void check_range(const struct iptflow_code *code, const struct iptflow_item *range)
{
	uint64_t address = range->address;

	EXPECT(range->count);
	for (uint32_t n = 1; n < range->count; n++)
		address += iptflow_instruction_size(code, address, range->isa);
	EXPECT(address == range->last);
	EXPECT(iptflow_instruction_size(code, address, range->isa) == range->last_size);
}

static struct totals read_totals(struct iptflow *flow, enum iptflow_detail detail, uint32_t flags)
{
	const struct iptflow_selection selection = { .size = sizeof(selection), .flags = flags };
	struct iptflow_reader *reader;
	struct iptflow_batch batch;
	struct totals totals = {};
	int result;

	EXPECT(!iptflow_reader_open(&reader, flow, &selection, detail));
	while ((result = iptflow_read(reader, &batch)) > 0) {
		for (const struct iptflow_item *item = batch.items;
		     item < batch.items + batch.count; item++) {
			if (item->kind == IPTFLOW_RANGE && detail == IPTFLOW_RANGES)
				check_range(batch.code, item);
			if (item->kind == IPTFLOW_RANGE)
				totals.instructions += item->count;
			else if (item->kind == IPTFLOW_COUNT)
				totals.instructions += item->value;
			else
				EXPECT(iptflow_describe(flow, batch.code, item));
			totals.gaps += item->kind == IPTFLOW_GAP;
			totals.errors += item->kind == IPTFLOW_ERROR;
		}
	}
	EXPECT(!result);
	iptflow_reader_close(reader);
	return totals;
}

static bool are_same(struct totals other, struct totals ranges)
{
	return other.instructions == ranges.instructions && other.gaps == ranges.gaps &&
	       other.errors == ranges.errors;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t models[] = { 61, 92, 94, 143 };
	struct iptflow_settings settings = { .size = sizeof(settings),
					     .given = IPTFLOW_SET_CPU,
					     .family = 6 };
	struct totals ranges;
	struct sample sample;
	struct iptflow *flow;

	if (!split_sample(&sample, data, size))
		return 0;
	settings.model = models[sample.options % 4];
	settings.range_count = sample_filter(&sample, settings.ranges);
	put_file("trace", sample.trace.data, sample.trace.size);
	EXPECT(write_code_file("code", SAMPLE_ADDRESS, sample.code, SAMPLE_CODE_SIZE));
	if (iptflow_open(&flow, "trace", &settings))
		return 0;
	if (iptflow_info(flow)->kind == IPTFLOW_INPUT_RAW) {
		EXPECT(!iptflow_add_elf(flow, "code", IPTFLOW_ANY_BASE));
		ranges = read_totals(flow, IPTFLOW_RANGES, sample.options & 4 ? IPTFLOW_TIMED : 0);
		EXPECT(are_same(read_totals(flow, IPTFLOW_TRANSFERS, 0), ranges));
		EXPECT(are_same(read_totals(flow, IPTFLOW_COUNTS, 0), ranges));
	}
	iptflow_close(flow);
	return 0;
}
