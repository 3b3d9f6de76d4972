// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A pre-aggregated profile for perf2bolt --pa. Its lines have addresses as linked:
 *
 *   B FROM TO COUNT MISPREDICTED   a branch that was taken; 0 stands for another file
 *   F FIRST LAST COUNT             execution went straight from one instruction to another
 *   f FIRST LAST COUNT             the same, after a return
 */
#include <inttypes.h>

#include "counts.h"
#include "lib/flow/names.h"
#include "lib/image/binary.h"

static int compare_blocks(const void *left, const void *right)
{
	const struct ipt_counted_block *const *a = left, *const *b = right;

	return ipt_compare((*a)->range.address, (*b)->range.address)   ?:
		       ipt_compare((*a)->range.last, (*b)->range.last) ?:
		       ipt_compare((*a)->range.next, (*b)->range.next);
}

static void write_block(FILE *out, const struct ipt_counted_block *block)
{
	const struct iptflow_item *range = &block->range;
	bool is_taken = ipt_is_taken(range) && range->branch < IPTFLOW_FAR_CALL;
	uint64_t from = range->count ? range->last : 0;
	uint64_t end = range->branch == IPTFLOW_CONDITIONAL && !is_taken && range->next ?
			       range->next :
			       range->last;

	if (range->count && end != range->address)
		fprintf(out, "F %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->address, end,
			block->times);
	if (is_taken)
		fprintf(out, "B %" PRIx64 " %" PRIx64 " %" PRIu64 " 0\n", from, range->next,
			block->times);
	if (range->branch == IPTFLOW_RETURN && range->next)
		fprintf(out, "f %" PRIx64 " %" PRIx64 " %" PRIu64 "\n", range->next, range->next,
			block->times);
}

static bool is_program(const struct ipt_counted_file *file)
{
	uint64_t address = file->address;

	return *file->name != '[' && !ipt_is_kernel(address) &&
	       ipt_binary_is_program(ipt_code_binary(file->code, &address));
}

static bool is_chosen(const struct ipt_counted_file *file)
{
	const char *wanted = export_choices.binary, *name = base_name(file->name);
	char *real;
	bool is_same;

	if (!wanted)
		return is_program(file);
	real = realpath(wanted, NULL);
	is_same = !strcmp(wanted, strchr(wanted, '/') ? file->name : name) ||
		  (real && (!strcmp(real, file->name) || !strcmp(real, file->binary.path)));
	free(real);
	return is_same;
}

int export_bolt(FILE *out)
{
	struct ipt_block_counts blocks;
	struct ipt_counted_file **files = export_count_blocks(&blocks), **file = files;
	struct ipt_counted_block **list;

	while (*file && !is_chosen(*file))
		file++;
	if (!*file) {
		listing_finish();
		for (size_t n = 0; files[n] && n < MOST_MESSAGES; n++)
			warn("%s has run", files[n]->name);
		if (!*files && iptflow_info(input)->kind == IPTFLOW_INPUT_ARM_SNAPSHOT)
			die("a profile is of an ELF file, and no code of one has run; name the program with --elf");
		die("no code of %s has run; --binary chooses a file",
		    export_choices.binary ?: "a program");
	}
	if (!export_choices.binary)
		warn("this is the profile of %s; --binary chooses another file", (*file)->name);
	list = must(ipt_table_sort(&(*file)->blocks, compare_blocks));
	for (struct ipt_counted_block **block = list; *block; block++)
		write_block(out, *block);
	free(list);
	free(files);
	ipt_block_counts_free(&blocks);
	return listing_finish();
}
