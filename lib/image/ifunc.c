// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Decides whether a helper process would choose as the target does, and measures its choice. */
#include <stdio.h>

#include "lib/base/array.h"
#include "ifunc.h"
#include "resolver.h"
#include "unwind.h"

#define TUNABLES "GLIBC_TUNABLES="

/*
 * Reads the GLIBC_TUNABLES that a process began with. Some versions of glibc overwrite its colons
 * with null bytes, so that the later settings look like variables of their own.
 */
static int read_tunables(const char *path, char **tunables)
{
	FILE *file = fopen(path, "re"), *out;
	size_t room = 0, size;
	char *entry = NULL;
	bool failed;

	if (!file)
		return ipt_fail_errno(path);
	out = open_memstream(tunables, &size);
	while (out && getdelim(&entry, &room, '\0', file) > 0)
		if (!strncmp(entry, TUNABLES, strlen(TUNABLES)) || !strncmp(entry, "glibc.", 6))
			fprintf(out, "%s:", entry);
	failed = !out || fclose(out) || ferror(file);
	free(entry);
	fclose(file);
	return failed ? ipt_fail(-EIO, "%s cannot be read", path) : 0;
}

int ipt_ifunc_check_process(pid_t pid)
{
	char path[32], *ours = NULL, *theirs = NULL;
	int error;

	if (!pid)
		return 0;
	snprintf(path, sizeof(path), "/proc/%d/environ", pid);
	error = read_tunables(path, &theirs);
	if (!error)
		error = read_tunables("/proc/self/environ", &ours);
	if (!error && (!ours || !theirs || strcmp(ours, theirs) != 0))
		error = ipt_fail(-ENOTSUP, "process %d has other GLIBC_TUNABLES than this one",
				 pid);
	free(ours);
	free(theirs);
	return error;
}

/* Implementations are local functions, so a stripped library has no symbols for them. */
static int measure(struct ipt_binary *binary, struct ipt_symbol *chosen)
{
	const struct ipt_segment *segment = ipt_binary_segment_from(binary, chosen->address);
	const struct ipt_symbol *symbol = ipt_symbols_find(&binary->symbols, chosen->address);

	if (!segment || segment->address > chosen->address)
		return ipt_fail(-ENOTSUP, "its resolver chooses no code of the file");
	chosen->offset = chosen->address - segment->address + segment->offset;
	if (symbol && symbol->is_stub)
		return ipt_fail(-ENOTSUP, "its resolver chooses %s", symbol->function.symbol);
	chosen->function.size = symbol && symbol->address == chosen->address ?
					symbol->function.size :
					ipt_binary_unwind_size(binary, chosen->address);
	if (chosen->function.size)
		return 0;
	return ipt_fail(-ENOTSUP, "the file gives no size for the code at offset %#llx",
			(unsigned long long)chosen->offset);
}

int ipt_ifunc_choose(struct ipt_binary *binary, struct ipt_symbol *symbol, pid_t pid,
		     struct ipt_symbol *chosen)
{
	char cause[256];

	*chosen = (struct ipt_symbol){};
	if (!ipt_ifunc_check_process(pid) &&
	    !ipt_resolver_run(binary, symbol->address, &chosen->address) &&
	    !measure(binary, chosen))
		return 0;
	snprintf(cause, sizeof(cause), "%s", iptdev_error());
	return ipt_fail(
		-ENOTSUP,
		"'%.100s' is an IFUNC, and its implementation is not known: %s; name the implementation instead, which 'ipt calls' shows in a recording without this filter",
		ipt_symbol_function(&binary->symbols, symbol)->name, cause);
}
