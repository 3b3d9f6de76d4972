// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Explains why a trace device did not open. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "lib/base/error.h"
#include "session.h"
#include "topa/caps.h"

/* Other architectures have no CPUID. All zeros say that the CPU is not Intel's. */
static struct topa_leaf read_cpuid(__u32 number, __u32 subleaf)
{
	struct topa_leaf leaf = {};

#ifdef __x86_64__
	__cpuid_count(number, subleaf, leaf.eax, leaf.ebx, leaf.ecx, leaf.edx);
#endif
	return leaf;
}

static bool first_line_has(const char *path, const char *word)
{
	FILE *file = fopen(path, "re");
	char line[128];
	bool has;

	if (!file)
		return false;
	has = fgets(line, sizeof(line), file) && strstr(line, word);
	fclose(file);
	return has;
}

static bool demands_signed_modules(void)
{
	const char *lockdown = "/sys/kernel/security/lockdown";

	return first_line_has("/sys/module/module/parameters/sig_enforce", "Y") ||
	       first_line_has(lockdown, "[integrity]") ||
	       first_line_has(lockdown, "[confidentiality]");
}

int ipt_fail_open(const char *path, int cpu)
{
	enum topa_support support;
	struct ipt_caps caps;

	if (errno == EACCES)
		return ipt_fail(-EACCES,
				"no permission to open %s; be root, or a member of the group ipt",
				path);
	if (errno != ENOENT)
		return ipt_fail_errno(path);
	if (!access("/dev/ipt", F_OK))
		return ipt_fail(-ENOENT,
				"there is no %s: CPU %d does not exist or has never been online",
				path, cpu);
	support = topa_caps_read(&caps, read_cpuid);
	if (support != TOPA_SUPPORTED)
		return ipt_fail(-ENOENT, "%s; scripts/vm runs commands on an emulated one",
				topa_support_text(support));
	if (!access("/sys/module/ipt", F_OK))
		return ipt_fail(-ENOENT, "ipt.ko is loaded, but this /dev does not show %s", path);
	if (demands_signed_modules())
		return ipt_fail(
			-ENOENT,
			"there is no %s: ipt.ko is not loaded, and this kernel takes only signed modules (Secure Boot); make load signs it, or says how to enrol a key",
			path);
	return ipt_fail(-ENOENT,
			"there is no %s: ipt.ko is not loaded; run make load or modprobe ipt",
			path);
}
