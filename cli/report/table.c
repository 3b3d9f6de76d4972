// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The rows of ipt report, as text and as JSON. */
#include <inttypes.h>

#include "report.h"

#define BAR_WIDTH 10
#define COLUMN_WIDTH 12

const char *const figure_names[] = { "calls",	     "instructions", "self", "kernel",
				     "switched-out", "total",	     "p50",  "p99",
				     "max",	     "name",	     NULL };

static enum figure sorted_by;

/* Without a call whose end is known, this is a lower bound from the shortest and the longest. */
static uint64_t percentile_of(const struct ipt_row *row, unsigned int percent)
{
	const struct ipt_bin *unsure = &row->longest_unsure;

	if (row->durations.count)
		return ipt_durations_percentile(&row->durations, percent)->longest;
	return unsure->count * (100 - percent) < 100 ? unsure->longest : row->shortest_unsure;
}

static uint64_t value_of(const struct ipt_row *row, enum figure figure)
{
	switch (figure) {
	case FIGURE_CALLS:
		return row->function->is_inlined ? 0 : row->calls;
	case FIGURE_SELF:
		return row->self.ticks;
	case FIGURE_KERNEL:
		return row->self.kernel;
	case FIGURE_SWITCHED_OUT:
		return row->self.switched_out;
	case FIGURE_TOTAL:
		return row->total;
	case FIGURE_P50:
		return percentile_of(row, 50);
	case FIGURE_P99:
		return percentile_of(row, 99);
	case FIGURE_MAX:
		return ipt_row_longest(row)->longest;
	default:
		return row->self.instructions;
	}
}

static bool is_of_calls(enum figure figure)
{
	return figure == FIGURE_CALLS || figure >= FIGURE_P50;
}

/* Whether the figure rests on a call whose end, or whose start, the trace does not show. */
static bool is_unsure(const struct ipt_row *row, enum figure figure)
{
	if (figure == FIGURE_TOTAL)
		return row->is_total_unsure;
	if (figure == FIGURE_MAX)
		return ipt_row_longest(row) == &row->longest_unsure;
	return figure >= FIGURE_P50 && !row->durations.count;
}

static bool has_column(const struct ipt_profile *profile, enum figure figure)
{
	return figure < FIGURE_SELF || (profile->is_timed && (figure != FIGURE_SWITCHED_OUT ||
							      profile->meter.knows_switches));
}

static int compare_names(const struct ipt_row *a, const struct ipt_row *b)
{
	char *of_a = function_name(a->function), *of_b = function_name(b->function);
	int order = strcmp(of_a, of_b);

	free(of_a);
	free(of_b);
	return order;
}

static int compare_threads(const struct iptflow_thread *a, const struct iptflow_thread *b)
{
	if (!a)
		return 0;
	return ipt_compare(a->tid, b->tid)	 ?:
		       ipt_compare(a->id, b->id) ?:
						   ipt_compare(a->program, b->program);
}

bool is_same_thread(const struct ipt_row *a, const struct ipt_row *b)
{
	return !compare_threads(a->thread, b->thread);
}

static int compare_rows(const void *left, const void *right)
{
	const struct ipt_row *a = *(struct ipt_row *const *)left;
	const struct ipt_row *b = *(struct ipt_row *const *)right;
	int order = compare_threads(a->thread, b->thread);

	if (!order && sorted_by == FIGURE_NAME)
		order = compare_names(a, b);
	return order								   ?:
		       ipt_compare(value_of(b, sorted_by), value_of(a, sorted_by)) ?:
		       ipt_compare(b->self.instructions, a->self.instructions)	   ?:
		       ipt_compare(a->function->number, b->function->number);
}

struct ipt_row **table_sort(const struct ipt_profile *profile, enum figure figure)
{
	sorted_by = figure;
	return must(ipt_table_sort(&profile->rows, compare_rows));
}

void print_bar(uint64_t part, uint64_t whole)
{
	double share = whole ? (double)part / (double)whole : 0;

	for (int n = 0; n < BAR_WIDTH; n++)
		putchar(n + 0.5 < share * BAR_WIDTH ? '#' : !n && part ? '.' : ' ');
}

static void print_cell(const struct ipt_row *row, enum figure figure)
{
	uint64_t value = value_of(row, figure);
	char text[40];

	if (is_of_calls(figure) && (row->function->is_inlined || (figure && !row->calls)))
		snprintf(text, sizeof(text), "-");
	else if (figure < FIGURE_SELF || (!value && figure > FIGURE_SELF && figure < FIGURE_TOTAL))
		snprintf(text, sizeof(text), "%" PRIu64, value);
	else
		snprintf(text, sizeof(text), "%s%s", is_unsure(row, figure) ? ">" : "",
			 format_ticks(value).text);
	printf("%*s ",
	       COLUMN_WIDTH - (figure != FIGURE_INSTRUCTIONS && figure != FIGURE_SWITCHED_OUT),
	       text);
}

static void print_heading(const struct ipt_profile *profile, const struct iptflow_thread *thread)
{
	if (thread) {
		putchar('[');
		print_thread_name(thread);
		puts("]");
	}
	printf("%*s", BAR_WIDTH, "");
	for (enum figure figure = 0; figure < FIGURE_NAME; figure++)
		if (has_column(profile, figure))
			printf("%*s ", COLUMN_WIDTH - 1, figure_names[figure]);
	puts(" function");
}

/* Prints the rows of one thread, and returns those after them. */
static struct ipt_row *const *print_thread_rows(const struct ipt_profile *profile,
						struct ipt_row *const *rows, enum figure bar,
						uint64_t most)
{
	uint64_t count = 0, greatest = 0;

	for (; rows[count] && is_same_thread(rows[0], rows[count]); count++)
		if (value_of(rows[count], bar) > greatest)
			greatest = value_of(rows[count], bar);
	print_heading(profile, rows[0]->thread);
	for (uint64_t n = 0; n < count && n < most; n++) {
		print_bar(value_of(rows[n], bar), greatest);
		for (enum figure figure = 0; figure < FIGURE_NAME; figure++)
			if (has_column(profile, figure))
				print_cell(rows[n], figure);
		print_and_free(" ", report_label(profile, rows[n]->function));
		putchar('\n');
	}
	if (count > most)
		printf("[%" PRIu64 " more function%s]\n", count - most, plural(count - most));
	return rows + count;
}

void table_print(const struct ipt_profile *profile, struct ipt_row *const *rows, enum figure figure,
		 uint64_t most)
{
	while (*rows)
		rows = print_thread_rows(profile, rows, figure, most);
}

void json_name(json_t *object, const struct ipt_profile *profile,
	       const struct ipt_function *function)
{
	json_set_text(object, "name", function_name(function));
	json_set_text(object, "label", report_label(profile, function));
}

void json_time(json_t *object, const char *name, uint64_t ticks)
{
	bool has_ns = iptflow_info(input)->tsc_khz;
	char key[32];

	snprintf(key, sizeof(key), "%s_%s", name, has_ns ? "ns" : "ticks");
	report_number(object, key, has_ns ? ns_of_ticks(ticks) : ticks);
}

static void add_times(json_t *object, const struct ipt_profile *profile, const struct ipt_row *row)
{
	json_t *unsure = must(json_array());

	for (enum figure figure = FIGURE_SELF; figure < FIGURE_NAME; figure++) {
		if (!has_column(profile, figure) ||
		    (is_of_calls(figure) && row->function->is_inlined))
			continue;
		json_time(object,
			  figure == FIGURE_SWITCHED_OUT ? "switched_out" : figure_names[figure],
			  value_of(row, figure));
		if (is_unsure(row, figure) && (row->calls || figure == FIGURE_TOTAL))
			json_array_append_new(unsure, json_string(figure_names[figure]));
	}
	json_time(object, "untraced", row->self.untraced);
	json_object_set_new(object, "unsure", unsure);
}

json_t *table_json(const struct ipt_profile *profile, const struct ipt_row *row)
{
	const struct ipt_function *function = row->function;
	json_t *object = must(json_object());

	json_name(object, profile, function);
	json_object_set_new(object, "file", json_text(function->file ?: ""));
	if (row->thread) {
		report_number(object, "pid", row->thread->pid);
		report_number(object, "tid", row->thread->tid);
		json_object_set_new(object, "thread",
				    json_text(row->thread->tid ? row->thread->thread_name :
								 row->thread->stream_name));
	}
	if (function->is_inlined)
		json_object_set_new(object, "inlined", json_true());
	else
		report_number(object, "calls", row->calls);
	report_number(object, "instructions", row->self.instructions);
	if (profile->is_timed)
		add_times(object, profile, row);
	return object;
}
