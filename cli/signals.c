// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <signal.h>

#include "cli.h"
#include "signals.h"

bool dumps_core(int signal)
{
	static const int signals[] = { SIGQUIT, SIGILL,	 SIGTRAP, SIGABRT, SIGBUS,
				       SIGFPE,	SIGSEGV, SIGSYS,  SIGXCPU, SIGXFSZ };

	for (size_t n = 0; n < ARRAY_SIZE(signals); n++)
		if (signals[n] == signal)
			return true;
	return false;
}

bool is_raised_by_fault(const struct iptflow_crash *crash)
{
	return crash->code > 0 &&
	       (crash->signal == SIGSEGV || crash->signal == SIGBUS || crash->signal == SIGILL ||
		crash->signal == SIGFPE || crash->signal == SIGTRAP);
}

static char *describe_cause(const struct iptflow_crash *crash)
{
	if (crash->signal == SIGSEGV && crash->code == SEGV_MAPERR)
		return text_of("nothing is mapped at 0x%" PRIx64, crash->address);
	if (crash->signal == SIGSEGV && crash->code == SEGV_ACCERR)
		return text_of("no such access is allowed at 0x%" PRIx64, crash->address);
	if (crash->signal == SIGSEGV && crash->code == SI_KERNEL)
		return text_of("a general protection fault, or a bad signal frame");
	if (crash->signal == SIGBUS && crash->code > 0 && crash->code != SI_KERNEL)
		return text_of("a bus error at 0x%" PRIx64, crash->address);
	if (crash->signal == SIGFPE && crash->code == FPE_INTDIV)
		return text_of("a division by zero, or one that overflows");
	if (crash->code == SI_USER || crash->code == SI_TKILL || crash->code == SI_QUEUE)
		return text_of(crash->signal == SIGPIPE ? "nobody reads the pipe" :
							  "sent by a process");
	return text_of("%s", strsignal(crash->signal));
}

char *describe_signal(const struct iptflow_crash *crash)
{
	const char *name = sigabbrev_np(crash->signal);
	char *cause = describe_cause(crash);
	char *text = name ? text_of("SIG%s (%s)", name, cause) :
			    text_of("Signal %d (%s)", crash->signal, cause);

	free(cause);
	return text;
}
