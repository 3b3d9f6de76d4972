// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "cli/cli.h"
#include "cli/record/filter.h"
#include "support.h"

static void resolve(struct filter *filter)
{
	static struct ipt_symbol symbols[] = {
		{ .offset = 0x1000, .function = { .symbol = "parse", .size = 16 } },
		{ .offset = 0x1010, .function = { .symbol = "emit", .size = 16 } },
		{ .offset = 0x1020, .function = { .symbol = "emit", .size = 8 } },
		{ .offset = 0x1028, .function = { "a::operator,(int)", "_ZN1acmEi", 8 } },
	};
	static struct ipt_segment segment = { 0x1000, 0x30, 0x401000 };
	static struct ipt_binary binary = { .path = "program",
					    .segments = &segment,
					    .segment_count = 1,
					    .symbols = { symbols, ARRAY_SIZE(symbols) },
					    .has_symbols = true };
	char *problem = NULL;

	if (!resolve_addresses(filter, &problem))
		problem = resolve_in_binary(filter, &binary);
	EXPECT(problem ? *problem && !filter->is_resolved :
			 filter->is_resolved && filter->first <= filter->last);
	free(problem);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = must(strndup((const char *)data, size));
	struct filter *filters = NULL;
	size_t count = 0;
	bool is_good = spec_parse(text, &filters, &count);

	EXPECT(count > 0);
	for (struct filter *filter = filters; filter < filters + count; filter++) {
		if (is_good)
			resolve(filter);
		free(filter->text);
		free(filter->from);
		free(filter->to);
		free(filter->file);
	}
	free(filters);
	free(text);
	return 0;
}
