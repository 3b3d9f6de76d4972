/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The causes of IPTFLOW_NOTE and IPTFLOW_STATE items that come from Intel PT, and their words. */
#ifndef IPT_PT_NOTES_H
#define IPT_PT_NOTES_H

#include <iptflow.h>

/* Unless it says otherwise, an item's value is the payload of the packet that is named. */
enum ipt_note {
	/* These are IPTFLOW_STATE. */
	NOTE_PIP = 1,
	NOTE_VMCS,
	/* The value is the new enum ipt_mode. */
	NOTE_MODE,
	/* The value is 1 if interrupts are now enabled. Only Event Trace tells this. */
	NOTE_INTERRUPT_FLAG,

	/* These are IPTFLOW_NOTE. */
	NOTE_MNT,
	NOTE_MWAIT,
	NOTE_PWRE,
	NOTE_PWRX,
	NOTE_EXSTOP,
	NOTE_CFE,
	/* An EVD, which comes before the CFE that it belongs to. Its type is added to this. */
	NOTE_EVD = 0x100,
};

/* The types of an EVD. */
enum { EVD_CR2, EVD_EXIT_QUALIFICATION, EVD_EXIT_REASON };

/* A CFE's payload has its type, whether a FUP follows, and a vector in its second byte. */
#define CFE_TYPE_MASK 0x1f
#define CFE_HAS_FUP 0x80

enum ipt_cfe_type {
	CFE_INTERRUPT = 1,
	CFE_IRET,
	CFE_SMI,
	CFE_RSM,
	CFE_SIPI,
	CFE_INIT,
	CFE_VM_ENTRY,
	CFE_VM_EXIT,
	CFE_VM_EXIT_INTERRUPT,
	CFE_SHUTDOWN,
	CFE_USER_INTERRUPT = 12,
	CFE_UIRET,
	CFE_SOFTWARE_INTERRUPT,
	CFE_SYSCALL,
};

/**
 * ipt_note_describe() - Put a note into words
 * @item: an IPTFLOW_NOTE or an IPTFLOW_STATE
 * @text: receives one line
 * @size: the room at @text
 */
void ipt_note_describe(const struct iptflow_item *item, char *text, size_t size);

#endif
