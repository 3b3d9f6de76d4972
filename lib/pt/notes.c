// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <inttypes.h>
#include <stdio.h>

#include "notes.h"

static void describe_event(uint64_t payload, char *text, size_t size)
{
	static const struct {
		const char *name;
		bool has_vector;
	} types[CFE_TYPE_MASK + 1] = {
		[CFE_INTERRUPT] = { "interrupt", true },
		[CFE_IRET] = { "return from interrupt" },
		[CFE_SMI] = { "system management interrupt" },
		[CFE_RSM] = { "return from system management" },
		[CFE_SIPI] = { "startup interrupt", true },
		[CFE_INIT] = { "INIT" },
		[CFE_VM_ENTRY] = { "VM entry" },
		[CFE_VM_EXIT] = { "VM exit" },
		[CFE_VM_EXIT_INTERRUPT] = { "VM exit for interrupt", true },
		[CFE_SHUTDOWN] = { "shutdown" },
		[CFE_USER_INTERRUPT] = { "user interrupt", true },
		[CFE_UIRET] = { "return from user interrupt" },
		[CFE_SOFTWARE_INTERRUPT] = { "software interrupt", true },
		[CFE_SYSCALL] = { "system call" },
	};
	unsigned int type = payload & CFE_TYPE_MASK;

	if (!types[type].name)
		snprintf(text, size, "event of type %u", type);
	else if (types[type].has_vector)
		snprintf(text, size, "event: %s %" PRIu64, types[type].name, payload >> 8);
	else
		snprintf(text, size, "event: %s", types[type].name);
}

static void describe_event_data(unsigned int type, uint64_t value, char *text, size_t size)
{
	static const char *const names[] = {
		[EVD_CR2] = "page fault address",
		[EVD_EXIT_QUALIFICATION] = "VM exit qualification",
		[EVD_EXIT_REASON] = "VM exit reason",
	};

	snprintf(text, size, "%s %#" PRIx64, type <= EVD_EXIT_REASON ? names[type] : "event data",
		 value);
}

/* Packets count C-states as MWAIT does: 0 is C1, and 15 is C0. */
static unsigned int c_state(uint64_t field)
{
	return (field + 1) & 15;
}

void ipt_note_describe(const struct iptflow_item *item, char *text, size_t size)
{
	uint64_t value = item->value;

	switch (item->cause) {
	case NOTE_PIP:
		snprintf(text, size, "CR3 %#" PRIx64 "%s", value >> 1 << 5,
			 value & 1 ? ", in a guest" : "");
		break;
	case NOTE_VMCS:
		snprintf(text, size, "VMCS %#" PRIx64, value << 12);
		break;
	case NOTE_MODE:
		snprintf(text, size, "%d-bit code", 16 << (value & 3));
		break;
	case NOTE_INTERRUPT_FLAG:
		snprintf(text, size, "interrupts %s", value ? "enabled" : "disabled");
		break;
	case NOTE_MNT:
		snprintf(text, size, "maintenance packet %#" PRIx64, value);
		break;
	case NOTE_MWAIT:
		snprintf(text, size, "mwait with hints %#" PRIx64, value & 0xff);
		break;
	case NOTE_PWRE:
		snprintf(text, size, "sleep in C%u", c_state(value >> 12));
		break;
	case NOTE_PWRX:
		snprintf(text, size, "wake-up from C%u", c_state(value >> 4));
		break;
	case NOTE_EXSTOP:
		snprintf(text, size, "execution stops");
		break;
	case IPTFLOW_NOTE_SILENT_LOOP:
		snprintf(text, size, "endless %s: the trace does not count its laps",
			 value ? "recursion" : "loop");
		break;
	case NOTE_CFE:
		describe_event(value, text, size);
		break;
	default:
		describe_event_data(item->cause - NOTE_EVD, value, text, size);
	}
}
