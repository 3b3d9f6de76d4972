// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints each address at which libipt finds tracing enabled, in a trace on standard input. */
#include <intel-pt.h>
#include <stdio.h>

int main(void)
{
	static uint8_t trace[16 << 20];
	struct pt_config config = { .size = sizeof(config), .begin = trace, .errata.bdm70 = 1 };
	struct pt_query_decoder *decoder;
	struct pt_event event;
	int status, taken;
	uint64_t ip;

	config.end = trace + fread(trace, 1, sizeof(trace), stdin);
	decoder = pt_qry_alloc_decoder(&config);
	for (status = pt_qry_sync_forward(decoder, &ip); status >= 0;) {
		if (!(status & pts_event_pending)) {
			status = pt_qry_cond_branch(decoder, &taken);
			if (status == -pte_bad_query)
				status = pt_qry_indirect_branch(decoder, &ip);
			continue;
		}
		status = pt_qry_event(decoder, &event, sizeof(event));
		if (status >= 0 && event.type == ptev_enabled)
			printf("%016lx\n", event.variant.enabled.ip);
	}
	return status != -pte_eos;
}
