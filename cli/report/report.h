/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The parts of ipt report. cli/report.c has its options. */
#ifndef IPT_REPORT_REPORT_H
#define IPT_REPORT_REPORT_H

#include "cli/input/calls.h"
#include "cli/input/function.h"
#include "cli/json.h"
#include "lib/analysis/profile.h"

/* What the rows can be sorted by. All but the last are also the columns, in this order. */
enum figure {
	FIGURE_CALLS,
	FIGURE_INSTRUCTIONS,
	FIGURE_SELF,
	FIGURE_KERNEL,
	FIGURE_SWITCHED_OUT,
	FIGURE_TOTAL,
	FIGURE_P50,
	FIGURE_P99,
	FIGURE_MAX,
	FIGURE_NAME,
};

/* Their names, up to a NULL. */
extern const char *const figure_names[];

/**
 * table_sort() - List the rows of a profile, the greatest first, or die
 * @profile: the profile
 * @figure: what to sort by. Threads stay apart.
 *
 * Return: An array that ends with NULL, for the caller to free.
 */
struct ipt_row **table_sort(const struct ipt_profile *profile, enum figure figure);

/**
 * is_same_thread() - Tell whether two rows belong in one table
 * @a: one row
 * @b: another of the same profile
 *
 * Return: true also if the profile is not by thread.
 */
bool is_same_thread(const struct ipt_row *a, const struct ipt_row *b);

/**
 * table_print() - Print rows as a table
 * @profile: their profile
 * @rows: as from table_sort()
 * @figure: what the bars show
 * @most: how many rows to print for each thread
 */
void table_print(const struct ipt_profile *profile, struct ipt_row *const *rows, enum figure figure,
		 uint64_t most);

/**
 * table_json() - Describe a row
 * @profile: its profile
 * @row: the row
 *
 * Return: A new JSON object.
 */
json_t *table_json(const struct ipt_profile *profile, const struct ipt_row *row);

/**
 * report_label() - Name a function of a profile for a reader
 * @profile: the profile
 * @function: the function, or NULL
 *
 * Return: As function_label().
 */
static inline char *report_label(const struct ipt_profile *profile,
				 const struct ipt_function *function)
{
	return function_label(profile->meter.functions, function);
}

/**
 * json_name() - Set the keys "name" and "label"
 * @object: the JSON object
 * @profile: the profile
 * @function: one of its functions, or NULL
 */
void json_name(json_t *object, const struct ipt_profile *profile,
	       const struct ipt_function *function);

/**
 * json_time() - Set NAME_ns to a duration; or NAME_ticks, if the TSC's frequency is not known
 * @object: the JSON object
 * @name: the key's first part
 * @ticks: the duration
 */
void json_time(json_t *object, const char *name, uint64_t ticks);

/**
 * print_bar() - Print a bar of a fixed width
 * @part: how much of it is filled
 * @whole: what would fill it
 */
void print_bar(uint64_t part, uint64_t whole);

/**
 * function_report() - Read the input again, and tell all about one function
 * @profile: has the function's row
 * @row: that row, which has at least one call
 * @object: the row's JSON object, to add to; or NULL to print text
 */
void function_report(const struct ipt_profile *profile, const struct ipt_row *row, json_t *object);

#endif
