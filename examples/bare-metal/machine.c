// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "machine.h"

#define LINE_STATUS 5
#define LINE_READY 0x20
#define LINE_IDLE 0x40

#define APIC_BASE 0xfee00000UL
#define APIC_SPURIOUS 0xf0
#define APIC_ENABLED 0x1ff
#define APIC_LVTPC 0x340
#define APIC_NMI 0x400

#define NMI_VECTOR 2
#define CODE_SELECTOR 8
#define INTERRUPT_GATE 0x8eULL

static void (*nmi_handler)(void);
static __u64 gates[NMI_VECTOR + 1][2];

static void wait_for(__u16 port, __u8 wanted)
{
	__u8 status;

	do
		asm volatile("inb %w1, %0" : "=a"(status) : "d"(port + LINE_STATUS));
	while (!(status & wanted));
}

void send(__u16 port, __u8 byte)
{
	wait_for(port, LINE_READY);
	asm volatile("outb %0, %w1" : : "a"(byte), "d"(port));
}

void print(const char *text)
{
	while (*text)
		send(PORT_CONSOLE, *text++);
}

void print_number(__u64 number)
{
	if (number >= 10)
		print_number(number / 10);
	send(PORT_CONSOLE, '0' + number % 10);
}

static void load_gates(__u16 size)
{
	__u64 address = (__u64)gates;
	__u16 pointer[5] = { size - 1, address, address >> 16 };

	asm volatile("lidt %0" : : "m"(pointer) : "memory");
}

void finish(const char *text)
{
	print(text);
	print("\n");
	wait_for(PORT_CONSOLE, LINE_IDLE);
	wait_for(PORT_TRACE, LINE_IDLE);
	/* An exception without a gate ends in a triple fault. */
	load_gates(1);
	__builtin_trap();
}

static __attribute__((interrupt)) void enter_nmi(void *frame)
{
	nmi_handler();
}

void set_nmi_handler(void (*handler)(void))
{
	__u64 entry = (__u64)enter_nmi;

	nmi_handler = handler;
	gates[NMI_VECTOR][0] = (entry & 0xffff) | CODE_SELECTOR << 16 | INTERRUPT_GATE << 40 |
			       entry >> 16 << 48;
	load_gates(sizeof(gates));
}

static void write_apic(__u64 offset, __u32 value)
{
	asm volatile("movl %0, (%1)" : : "r"(value), "r"(APIC_BASE + offset) : "memory");
}

void unmask_pmi(void)
{
	write_apic(APIC_SPURIOUS, APIC_ENABLED);
	write_apic(APIC_LVTPC, APIC_NMI);
}

void *memset(void *to, int byte, unsigned long size)
{
	void *at = to;

	asm volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
	return to;
}

void *memcpy(void *to, const void *from, unsigned long size)
{
	void *at = to;

	asm volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
	return to;
}
