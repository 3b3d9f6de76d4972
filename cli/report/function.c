// SPDX-License-Identifier: GPL-2.0 OR MIT
/* ipt report --function: why its slowest call was slow, its durations, its callers and its callees. */
#include <inttypes.h>

#include "cli/input/stack.h"
#include "lib/analysis/blame.h"
#include "report.h"

#define MOST_CAUSES 8
#define MOST_NEIGHBOURS 20
#define DURATION_GROUPS 65

/* A pass over the input, and how its findings are to be given. */
struct view {
	const struct ipt_profile *profile;
	const struct ipt_row *row;
	struct ipt_focus focus;
	json_t *object;
};

static int take(void *focus, const struct iptflow_call *entry)
{
	return ipt_focus_take(focus, entry);
}

/* Without times, calls are measured in instructions. */
static struct iptflow_time_text format_amount(const struct view *view, uint64_t amount)
{
	struct iptflow_time_text result;

	if (view->profile->is_timed)
		return format_ticks(amount);
	snprintf(result.text, sizeof(result.text), "%" PRIu64, amount);
	return result;
}

static void json_amount(const struct view *view, json_t *object, const char *name, uint64_t amount)
{
	char key[32];

	snprintf(key, sizeof(key), "%s_instructions", name);
	if (view->profile->is_timed)
		json_time(object, name, amount);
	else
		report_number(object, key, amount);
}

static uint64_t amount_of(const struct view *view, const struct ipt_cost *cost)
{
	return view->profile->is_timed ? cost->ticks : cost->instructions;
}

static json_t *add_list(const struct view *view, const char *key)
{
	json_t *list = must(json_array());

	json_object_set_new(view->object, key, list);
	return list;
}

static json_t *add_element(json_t *list)
{
	json_t *object = must(json_object());

	json_array_append_new(list, object);
	return object;
}

static void json_cause(const struct view *view, json_t *object, const struct ipt_cause *cause)
{
	const struct ipt_cost *slow = &cause->costs[IPT_SLOWEST];
	const struct ipt_node *node = cause->node;

	json_name(object, view->profile, node->function);
	json_set_text(object, "call_site", label_call_site(node->code, node->from, node->inlined));
	json_amount(view, object, "extra", cause->extra);
	json_amount(view, object, "slowest", amount_of(view, slow));
	json_amount(view, object, "median", amount_of(view, &cause->costs[IPT_MEDIAN]));
	if (view->profile->is_timed)
		json_time(object, "kernel", slow->kernel);
	if (view->profile->is_timed && view->focus.meter.knows_switches)
		json_time(object, "switched_out", slow->switched_out);
	json_object_set_new(object, "new", json_boolean(cause->is_new));
	json_set_text(object, "mostly_in", function_name(cause->heaviest->function));
}

static void print_wait(uint64_t ticks, const char *where)
{
	if (ticks)
		printf("; %s %s", format_ticks(ticks).text, where);
}

static void print_cause(const struct view *view, const struct ipt_cause *cause, int64_t greatest)
{
	const struct ipt_cost *slow = &cause->costs[IPT_SLOWEST],
			      *usual = &cause->costs[IPT_MEDIAN];
	const struct ipt_node *node = cause->node;
	bool has_median = view->focus.samples[IPT_MEDIAN].node;
	char extra[40];

	snprintf(extra, sizeof(extra), "+%s", format_amount(view, cause->extra).text);
	print_bar(cause->extra, greatest);
	printf("%12s", extra);
	print_and_free("  ", report_label(view->profile, node->function));
	if (node == view->focus.samples[IPT_SLOWEST].node)
		fputs(cause->has_callees ? " with what it repeats, and library code" : " itself",
		      stdout);
	else
		print_and_free("  from ", label_call_site(node->code, node->from, node->inlined));
	printf("\n%26s%" PRIu64 " instructions", "", slow->instructions);
	if (has_median && cause->is_new)
		fputs("; the median call never ran it", stdout);
	else if (has_median)
		printf(" against %" PRIu64, usual->instructions);
	print_wait(slow->kernel, view->focus.meter.knows_switches ?
					 "in the kernel" :
					 "in the kernel or switched out");
	print_wait(slow->switched_out, "switched out");
	print_wait(slow->untraced, "in untraced code");
	putchar('\n');
	if (cause->heaviest == node)
		return;
	printf("%26s+%s", "", format_amount(view, cause->heaviest_extra).text);
	print_and_free(" of it in ", report_label(view->profile, cause->heaviest->function));
	if (!cause->heaviest->function->is_inlined)
		printf(", called %" PRIu64 " time%s", cause->heaviest_calls[IPT_SLOWEST],
		       plural(cause->heaviest_calls[IPT_SLOWEST]));
	if (!cause->heaviest->function->is_inlined && has_median)
		printf(" against %" PRIu64, cause->heaviest_calls[IPT_MEDIAN]);
	putchar('\n');
}

static void tell_causes(const struct view *view)
{
	json_t *list = view->object ? add_list(view, "causes") : NULL;
	struct ipt_cause *causes;
	int count = check(ipt_blame(&view->focus, view->profile->is_timed, &causes));

	/* What is less than a fiftieth of the greatest explains nothing. */
	for (int n = 0; n < count && n < MOST_CAUSES && causes[n].extra > causes->extra / 50; n++) {
		if (list)
			json_cause(view, add_element(list), &causes[n]);
		else
			print_cause(view, &causes[n], causes->extra);
	}
	if (!list && causes->extra <= 0)
		puts("  nothing");
	free(causes);
}

static void tell_sample(const struct view *view, enum ipt_sample which, const struct ipt_bin *bin)
{
	const struct iptflow_call *call = &view->focus.samples[which].call;
	const char *name = which == IPT_SLOWEST ? "slowest" : "median";
	bool is_unsure = bin == &view->row->longest_unsure;

	if (view->object) {
		json_t *object = must(json_object());

		json_amount(view, object, "duration", bin->longest);
		report_number(object, "tid", call->thread->tid);
		if (view->profile->is_timed)
			json_object_set_new(object, "start",
					    json_string(format_time(call->start_tsc).text));
		json_object_set_new(object, "unsure", json_boolean(is_unsure));
		json_object_set_new(view->object, name, object);
		return;
	}
	printf("The %s call took %s%s%s", name,
	       !is_unsure			     ? "" :
	       call->marks & IPTFLOW_MARK_UNSURE_END ? "perhaps " :
						       "over ",
	       format_amount(view, bin->longest).text,
	       view->profile->is_timed ? "" : " instructions");
	if (view->profile->is_timed)
		printf(" at %s", format_time(call->start_tsc).text);
	if (call->thread->tid)
		printf(", in thread %d", call->thread->tid);
	puts(".");
}

/* Each group of durations is twice as wide as the one before. */
static void tell_histogram(const struct view *view)
{
	const struct ipt_durations *durations = &view->row->durations;
	json_t *list = view->object ? add_list(view, "histogram") : NULL;
	struct ipt_bin groups[DURATION_GROUPS] = {};
	uint64_t greatest = 0;

	for (size_t n = 0; n < durations->bin_count; n++) {
		const struct ipt_bin *bin = &durations->bins[n];
		struct ipt_bin *group = &groups[bin->floor ? 64 - __builtin_clzll(bin->floor) : 0];

		group->floor = group->count ? group->floor : bin->floor;
		group->longest = bin->longest;
		group->count += bin->count;
		greatest = group->count > greatest ? group->count : greatest;
	}
	if (!list && greatest)
		printf("\n%22s%12s%12s\n", "calls", "from", "up to");
	for (const struct ipt_bin *group = groups; group < groups + DURATION_GROUPS; group++) {
		if (group->count && list) {
			json_t *object = add_element(list);

			report_number(object, "calls", group->count);
			json_amount(view, object, "from", group->floor);
			json_amount(view, object, "to", group->longest);
		} else if (group->count) {
			print_bar(group->count, greatest);
			printf("%12" PRIu64 "%12s%12s\n", group->count,
			       format_amount(view, group->floor).text,
			       format_amount(view, group->longest).text);
		}
	}
}

static int compare_neighbours(const void *left, const void *right)
{
	const struct ipt_neighbour *const *a = left, *const *b = right;

	return ipt_compare((*b)->ticks, (*a)->ticks) ?: ipt_compare((*b)->calls, (*a)->calls) ?:
	       ipt_compare((*a)->function ? (*a)->function->number : 0,
			   (*b)->function ? (*b)->function->number : 0) ?:
	       ipt_compare((*a)->from, (*b)->from);
}

static void json_neighbour(const struct view *view, json_t *object, const struct ipt_neighbour *one)
{
	json_name(object, view->profile, one->function);
	json_set_text(object, "call_site", label_call_site(one->code, one->from, one->inlined));
	report_number(object, "calls", one->calls);
	if (view->profile->is_timed)
		json_time(object, "total", one->ticks);
}

static void print_neighbour(const struct view *view, const struct ipt_neighbour *one,
			    const struct ipt_neighbour *first)
{
	bool is_timed = view->profile->is_timed;

	print_bar(is_timed ? one->ticks : one->calls, is_timed ? first->ticks : first->calls);
	printf("%12" PRIu64 "%12s  ", one->calls, is_timed ? format_ticks(one->ticks).text : "");
	if (one->from) {
		print_place(one->code, one->from);
	} else {
		print_and_free("", report_label(view->profile, one->function));
		print_and_free(" at ", label_call_site(one->code, 0, one->inlined));
	}
	putchar('\n');
}

static void tell_neighbours(const struct view *view, const struct ipt_table *table,
			    const char *kind)
{
	struct ipt_neighbour **all = must(ipt_table_sort(table, compare_neighbours));
	json_t *list = view->object ? add_list(view, kind) : NULL;
	size_t count = ipt_table_count(table);

	if (!list && count)
		printf("\n%22s%12s  %s\n", "calls", view->profile->is_timed ? "total" : "", kind);
	for (size_t n = 0; n < count; n++) {
		if (list)
			json_neighbour(view, add_element(list), all[n]);
		else if (n < MOST_NEIGHBOURS)
			print_neighbour(view, all[n], all[0]);
	}
	if (!list && count > MOST_NEIGHBOURS)
		printf("[%zu more, which --json lists]\n", count - MOST_NEIGHBOURS);
	free(all);
}

static void print_heading(const struct ipt_profile *profile, const struct ipt_row *row)
{
	print_and_free("", report_label(profile, row->function));
	if (row->function->is_inlined)
		printf(" was entered %" PRIu64 " time%s, each of which counts as a call here.\n",
		       row->calls, plural(row->calls));
	else
		printf(" was called %" PRIu64 " time%s.\n", row->calls, plural(row->calls));
}

void function_report(const struct ipt_profile *profile, const struct ipt_row *row, json_t *object)
{
	struct view view = { .profile = profile, .row = row, .object = object };
	const struct ipt_bin *slowest = ipt_row_longest(row);
	/* Without another call whose end is known, all that the slowest did is listed. */
	bool has_median = row->durations.count > (slowest != &row->longest_unsure);
	const struct ipt_bin *median = has_median ? ipt_durations_percentile(&row->durations, 50) :
						    NULL;

	view.focus.meter.functions = profile->meter.functions;
	view.focus.function = row->function;
	view.focus.samples[IPT_SLOWEST].ordinal = slowest->ordinal;
	view.focus.samples[IPT_MEDIAN].ordinal = median ? median->ordinal : 0;
	calls_feed(IPTFLOW_WITH_INLINED, take, &view.focus, false);
	if (view.focus.calls_begun != row->calls)
		die("%s has changed while it was read", iptflow_info(input)->name);
	if (!object)
		print_heading(profile, row);
	tell_sample(&view, IPT_SLOWEST, slowest);
	if (median)
		tell_sample(&view, IPT_MEDIAN, median);
	if (!object)
		puts(median ? "\nWhat the slowest call did that the median call did not:" :
			      "\nWhat it did:");
	tell_causes(&view);
	tell_histogram(&view);
	tell_neighbours(&view, &view.focus.callers, "callers");
	tell_neighbours(&view, &view.focus.callees, "callees");
	ipt_focus_free(&view.focus);
}
