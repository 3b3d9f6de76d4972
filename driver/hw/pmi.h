/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interrupt that the CPU raises when it has filled a region whose entry has INT set (SDM,
 * "ToPA PMI"). It arrives as an NMI, and can be late, merged with the next one, or lost.
 */
#ifndef IPT_PMI_H
#define IPT_PMI_H

/**
 * ipt_pmi_init() - Register the NMI handlers
 * @handler: called in NMI context for each PMI, after it has been acknowledged. It must take its
 *	facts from the registers, since the PMI may belong to output that has ended since. It is also
 *	called, with its argument false, when perf's handler may have acknowledged a PMI.
 *
 * Context: Module load.
 * Return: 0, or an error of register_nmi_handler().
 */
int ipt_pmi_init(void (*handler)(bool is_certain));

/**
 * ipt_pmi_exit() - Wait for late PMIs, and unregister the handlers
 *
 * Context: Module unload, when no unit is in use.
 */
void ipt_pmi_exit(void);

#endif
