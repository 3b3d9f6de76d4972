/* SPDX-License-Identifier: GPL-2.0 */
/* The ToPA interrupt, which arrives as an NMI. */
#ifndef IPT_PMI_H
#define IPT_PMI_H

int ipt_pmi_init(void);
void ipt_pmi_exit(void);

#endif
