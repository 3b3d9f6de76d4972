// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Folded stacks: a line for each distinct stack, with its frames joined by semicolons and its weight. */
#include <ctype.h>
#include <inttypes.h>

#include "cli/input/calls.h"
#include "cli/input/function.h"
#include "cli/input/window.h"
#include "export.h"
#include "lib/analysis/flame.h"

static int take(void *flame, const struct iptflow_call *entry)
{
	return ipt_flame_take(flame, entry);
}

/*
 * Takes over @name. The format has no quoting, so a semicolon is written as control characters are.
 * So is a space before a final number, which flamegraph.pl would take for a second weight.
 */
static char *frame_of(char *name)
{
	char *rest = name, *end = name + strlen(name), *frame;
	size_t size;
	FILE *out = must(open_memstream(&frame, &size));

	while (end > name && (isdigit((unsigned char)end[-1]) || end[-1] == '.'))
		end--;
	while (rest) {
		char *stop = rest + strcspn(rest, "; "), found = *stop;

		*stop = '\0';
		print_text(out, rest);
		if (found == ' ' && stop + 1 != end)
			fputc(' ', out);
		else if (found)
			fprintf(out, "\\x%02x", found);
		rest = found ? stop + 1 : NULL;
	}
	fclose(out);
	free(name);
	return frame;
}

struct frame {
	struct ipt_key key;
	char *text;
};

/* The latest function with some name that one stack has called. */
struct callee {
	struct ipt_key key;
	const struct ipt_function *function;
};

static struct frame *get_frame(struct ipt_table *frames, const struct ipt_function *function,
			       const char *root)
{
	return must(ipt_table_get(frames, IPT_KEY(function, root), sizeof(struct frame)));
}

/* A reader adds up equal lines, so functions that would have such lines get their labels. */
static void label_namesakes(const struct ipt_flame *flame, struct ipt_table *frames)
{
	struct ipt_table callees = {};

	for (const struct ipt_node *node = flame->tree.newest; node; node = node->older) {
		const struct ipt_function *pair[2] = { node->function };
		struct callee *callee;
		const char *name;

		if (!node->function || !node->function->symbol)
			continue;
		name = node->function->symbol->name;
		callee = must(ipt_table_get(&callees,
					    IPT_KEY(node->parent, node->function->is_inlined,
						    ipt_hash_text(1, name, strlen(name))),
					    sizeof(*callee)));
		pair[1] = callee->function;
		callee->function = node->function;
		for (int n = 0; pair[1] && n < 2; n++) {
			struct frame *frame = get_frame(frames, pair[n], NULL);

			if (!frame->text)
				frame->text =
					frame_of(function_label(flame->meter.functions, pair[n]));
		}
	}
	ipt_table_free(&callees);
}

static void write_stack(FILE *out, const struct ipt_node *node, struct ipt_table *frames)
{
	const struct ipt_node *path[IPT_DEEPEST_NODE + 1];
	size_t count = 0;

	for (; node; node = node->parent)
		path[count++] = node;
	while (count--) {
		struct frame *frame = get_frame(frames, path[count]->function, path[count]->name);

		if (!frame->text)
			frame->text = frame_of(path[count]->name ?
						       text_of("%s", path[count]->name) :
						       function_name(path[count]->function));
		fputs_unlocked(frame->text, out);
		fputc_unlocked(count ? ';' : ' ', out);
	}
}

static void write_tree(FILE *out, const struct ipt_flame *flame)
{
	struct ipt_table frames = {};
	size_t cursor = 0;

	label_namesakes(flame, &frames);
	for (const struct ipt_node *node = flame->tree.newest; node; node = node->older) {
		uint64_t weight = export_choices.weighs_time ? ns_of_ticks(node->self.ticks) :
							       node->self.instructions;

		if (!weight)
			continue;
		write_stack(out, node, &frames);
		fprintf(out, "%" PRIu64 "\n", weight);
	}
	for (struct frame *frame; (frame = ipt_table_next(&frames, &cursor));)
		free(frame->text);
	ipt_table_free(&frames);
}

int export_folded(FILE *out)
{
	struct ipt_functions functions = { .flow = input };
	struct ipt_flame flame = { .meter.functions = &functions };

	if (export_choices.weighs_time) {
		require_seconds("--weight time");
		if (!iptflow_info(input)->has_fine_time)
			die("--weight time needs %s", input_fine_time());
		selection.flags |= IPTFLOW_TIMED;
		window_warn_of_cut_waits();
	}
	calls_feed(export_choices.has_inlined ? IPTFLOW_WITH_INLINED : 0, take, &flame, true);
	write_tree(out, &flame);
	if (flame.tree.is_cut)
		warn("stacks beyond %d frames, or beyond %d distinct ones, are cut to their outer frames",
		     IPT_DEEPEST_NODE, IPT_MOST_NODES);
	ipt_flame_free(&flame);
	ipt_functions_free(&functions);
	return listing_finish();
}
