// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints the calls in any input, with their depths and lines: build/examples/calls INPUT */
#include <err.h>
#include <stdio.h>

#include <iptflow.h>

static void print_call(struct iptflow *flow, const struct iptflow_call *call)
{
	struct iptflow_place place = iptflow_locate(flow, call->code, call->address);
	int line;
	const char *source = iptflow_source(flow, call->code, call->address, &line);

	printf("%d %u%s %s", call->thread->tid, call->depth,
	       call->marks & IPTFLOW_MARK_UNKNOWN_DEPTH ? "?" : "",
	       place.function ? place.function->name : "?");
	if (source)
		printf(" %s:%d", source, line);
	putchar('\n');
}

static bool is_loss(const struct iptflow_call *call)
{
	return call->kind == IPTFLOW_REMARK_EVENT &&
	       (call->event.kind == IPTFLOW_GAP || call->event.kind == IPTFLOW_ERROR);
}

int main(int argc, char **argv)
{
	struct iptflow_call_options options = { .size = sizeof(options),
						.order = IPTFLOW_STARTS_ONLY };
	const struct iptflow_call *list;
	struct iptflow_verdict verdict;
	struct iptflow_calls *calls;
	struct iptflow *flow;
	bool has_loss = false;
	int count;

	if (argc != 2)
		errx(2, "give one capture or perf.data file");
	if (iptflow_open(&flow, argv[1], NULL) || iptflow_calls_open(&calls, flow, NULL, &options))
		errx(1, "%s", iptflow_error());
	while ((count = iptflow_calls_read(calls, &list)) > 0) {
		for (const struct iptflow_call *call = list; call < list + count; call++) {
			if (call->kind == IPTFLOW_CALL_BEGINS)
				print_call(flow, call);
			else if (call->kind >= IPTFLOW_REMARK_EVENT)
				printf("[%s]\n", iptflow_calls_describe(calls, call));
			has_loss |= is_loss(call);
		}
	}
	if (count < 0 || iptflow_verify(flow, NULL, NULL, NULL, &verdict))
		errx(1, "%s", iptflow_error());
	iptflow_calls_close(calls);
	iptflow_close(flow);
	if (has_loss || verdict.errors)
		errx(1, "the input has gaps or damage");
	return fflush(stdout) != 0;
}
