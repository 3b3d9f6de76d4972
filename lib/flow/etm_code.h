/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds the code that a process ran in a stretch of CoreSight trace.
 *
 * All that is known of a stretch's time is which records came before and after it. The process can
 * have had several generations of code in between, and even several programs. Unlike Intel PT, the
 * trace would mostly fit the wrong code too. So an address counts only if they all agree on it.
 */
#ifndef IPT_FLOW_ETM_CODE_H
#define IPT_FLOW_ETM_CODE_H

#include "programs.h"

/* Versions differ only by whole pages. */
#define ETM_CODE_PAGE 4096
#define ETM_CODE_VERDICTS 1021

/**
 * struct ipt_etm_version - Code that may have run
 * @program: whose it is
 * @code: one of that program's generations
 */
struct ipt_etm_version {
	const struct ipt_program *program;
	const struct iptflow_code *code;
};

/**
 * struct ipt_etm_verdict - What the versions of one process in one stretch have in a page
 * @stretch: the stretch, or NULL in an unused entry
 * @pid: the process
 * @page: the page's number
 * @oldest: the first version that has code there. Its fields are NULL if none has.
 * @is_ambiguous: whether a later one has other code
 */
struct ipt_etm_verdict {
	const struct ipt_stretch *stretch;
	int pid;
	uint64_t page;
	struct ipt_etm_version oldest;
	bool is_ambiguous;
};

/**
 * struct ipt_etm_code - The code of one process in one stretch. Start with all zero.
 * @programs: those of the input
 * @pid: the process
 * @stretch: when it ran
 * @has_one_version: whether nothing has changed in that time
 * @chosen: the version that has had the latest address
 * @is_ambiguous: whether the versions have different code there
 * @verdicts: a cache, since each takes a look at every version
 */
struct ipt_etm_code {
	struct ipt_programs *programs;
	int pid;
	const struct ipt_stretch *stretch;
	bool has_one_version;
	struct ipt_etm_version chosen;
	bool is_ambiguous;
	struct ipt_etm_verdict verdicts[ETM_CODE_VERDICTS];
};

/**
 * ipt_etm_code_begin() - Go to another process or stretch, and choose its oldest version
 * @code: the code
 * @programs: loaded
 * @pid: the process
 * @stretch: when it ran
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_etm_code_begin(struct ipt_etm_code *code, struct ipt_programs *programs, int pid,
		       const struct ipt_stretch *stretch);

/**
 * ipt_etm_code_choose() - Choose a version that has code at an address, if any has
 * @code: has begun. Its @chosen and @is_ambiguous are updated.
 * @address: the address
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_etm_code_choose(struct ipt_etm_code *code, uint64_t address);

#endif
