/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The PC: registers, serial ports and what boot.S has set up. Addresses are physical. */
#ifndef BARE_MACHINE_H
#define BARE_MACHINE_H

#include <linux/types.h>

#define PAGE_SIZE 4096
#define __aligned(n) __attribute__((aligned(n)))
#define __noreturn __attribute__((noreturn))

#define PORT_CONSOLE 0x3f8
#define PORT_TRACE 0x2f8

extern __u64 top_page_table[512];

static inline __u64 read_msr(__u32 msr)
{
	__u32 low, high;

	asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(msr) : "memory");
	return (__u64)high << 32 | low;
}

static inline void write_msr(__u32 msr, __u64 value)
{
	asm volatile("wrmsr" : : "c"(msr), "a"((__u32)value), "d"(value >> 32) : "memory");
}

void send(__u16 port, __u8 byte);
void print(const char *text);
void print_number(__u64 number);

/* Prints a last line and resets the machine. */
__noreturn void finish(const char *text);

void set_nmi_handler(void (*handler)(void));

/* Sends the next performance interrupt as an NMI. Its delivery undoes this. */
void unmask_pmi(void);

/* The compiler may call these two of its own accord. */
void *memset(void *to, int byte, unsigned long size);
void *memcpy(void *to, const void *from, unsigned long size);

__noreturn void kernel_main(void);

#endif
