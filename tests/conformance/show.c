// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Usage: show ptdump|ptxed TRACE [OPTION]..., with the options of that tool of libipt's. */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "show.h"

bool has_option(const struct request *request, const char *name)
{
	for (char **word = request->words; *word; word++)
		if (!strcmp(*word, name))
			return true;
	return false;
}

static void take_setting(struct iptflow_settings *settings, const char *name, const char *text)
{
	char *rest;
	uint64_t value = strtoull(text, &rest, 0);

	if (!strcmp(name, "--cpu")) {
		settings->given |= IPTFLOW_SET_CPU;
		settings->family = value;
		settings->model = strtoul(rest + 1, NULL, 10);
	} else if (!strcmp(name, "--mtc-freq")) {
		settings->given |= IPTFLOW_SET_MTC_PERIOD;
		settings->mtc_period = value;
	} else if (!strcmp(name, "--nom-freq")) {
		settings->given |= IPTFLOW_SET_NOMINAL_RATIO;
		settings->nominal_ratio = value;
	} else if (!strcmp(name, "--cpuid-0x15.eax")) {
		settings->given |= IPTFLOW_SET_TSC_DENOMINATOR;
		settings->tsc_denominator = value;
	} else if (!strcmp(name, "--cpuid-0x15.ebx")) {
		settings->given |= IPTFLOW_SET_TSC_NUMERATOR;
		settings->tsc_numerator = value;
	} else if (!strcmp(name, "--filter:addr0_cfg")) {
		settings->range_count = 1;
		settings->ranges[0].type = value == 1 ? IPT_RANGE_FILTER : IPT_RANGE_STOP;
	} else if (!strcmp(name, "--filter:addr0_a")) {
		settings->ranges[0].first = value;
	} else if (!strcmp(name, "--filter:addr0_b")) {
		settings->ranges[0].last = value;
	}
}

int main(int argc, char **argv)
{
	struct request request = { .settings.size = sizeof(request.settings) };

	if (argc < 3)
		errx(2, "usage: show ptdump|ptxed TRACE [OPTION]...");
	request.trace = argv[2];
	request.words = argv + 3;
	for (int n = 3; n + 1 < argc; n++)
		take_setting(&request.settings, argv[n], argv[n + 1]);
	if (has_option(&request, "--event:iflags"))
		request.settings.given |= IPTFLOW_SET_EVENT_TRACE;
	if (!strcmp(argv[1], "ptdump"))
		show_packets(&request);
	else
		show_flow(&request);
	return 0;
}
