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
 * struct ipt_etm_code - The code of one process in one stretch. Start with all zero, and free @versions.
 * @versions: the oldest first
 * @count: their number
 * @chosen: the one that has had the latest address
 * @page: the page of that address, or 0
 * @is_ambiguous: whether the versions have different code there
 */
struct ipt_etm_code {
	struct ipt_etm_version *versions;
	size_t count;
	size_t chosen;
	uint64_t page;
	bool is_ambiguous;
};

/**
 * ipt_etm_code_gather() - List the versions anew
 * @code: receives them
 * @programs: loaded
 * @pid: the process
 * @stretch: when it ran
 *
 * Return: 0 or -ENOMEM.
 */
int ipt_etm_code_gather(struct ipt_etm_code *code, struct ipt_programs *programs, int pid,
			const struct ipt_stretch *stretch);

/**
 * ipt_etm_code_choose() - Choose a version that has code at an address, if any has
 * @code: has its versions. Its @chosen and @is_ambiguous are updated.
 * @address: the address
 */
void ipt_etm_code_choose(struct ipt_etm_code *code, uint64_t address);

#endif
