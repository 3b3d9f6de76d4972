/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Keeps this folder apart from cli/input, until ipt calls is on libiptflow too. */
#define input old_input
#define input_option old_input_option
#define input_open old_input_open
#define input_find_threads old_input_find_threads
#define input_wants_thread old_input_wants_thread
#define input_has_chosen_cpu old_input_has_chosen_cpu
#define input_size old_input_size
#define input_next_stream old_input_next_stream
#define when_parse old_when_parse
#define when_resolve old_when_resolve
#define require_seconds old_require_seconds
#define has_fine_time old_has_fine_time
#define ns_at old_ns_at
#define format_time old_format_time
#define format_span old_format_span
#define warn_at old_warn_at
#define describe_gap old_describe_gap
#define describe_overflow old_describe_overflow
#define describe_skip old_describe_skip
#define finding_of old_finding_of
#define input_verify old_input_verify
#define input_finish old_input_finish
#define print_remark old_print_remark
#define first_tsc() old_first_tsc()
