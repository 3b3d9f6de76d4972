/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* From a Multiboot loader to 64-bit C, with the first 4 GiB mapped one to one. */

#define MULTIBOOT_MAGIC 0x1badb002
/* With the addresses in this header, a loader takes a 64-bit ELF file too. */
#define MULTIBOOT_FLAGS 0x10000
#define PAGE_WRITABLE 0x03
#define PAGE_HUGE 0x80
#define CR4_PAE 0x20
#define MSR_EFER 0xc0000080
#define EFER_LME 0x100
#define CR0_PG 0x80000000

	.section .multiboot, "a"
header:	.long MULTIBOOT_MAGIC, MULTIBOOT_FLAGS, -(MULTIBOOT_MAGIC + MULTIBOOT_FLAGS)
	.long header, header, data_end, bss_end, start

	.text
	.code32
	.globl start
start:	mov $stack_top, %esp
	lgdt segments
	mov $top_page_table, %eax
	mov %eax, %cr3
	mov $CR4_PAE, %eax
	mov %eax, %cr4
	mov $MSR_EFER, %ecx
	rdmsr
	or $EFER_LME, %eax
	wrmsr
	mov %cr0, %eax
	or $CR0_PG, %eax
	mov %eax, %cr0
	ljmp $8, $1f

	.code64
1:	xor %eax, %eax
	mov %eax, %ss
	call kernel_main

	.data
	.balign 4096
	.globl top_page_table
top_page_table:
	.quad gigabytes + PAGE_WRITABLE
	.balign 4096
gigabytes:
	.irp n, 0, 1, 2, 3
	.quad huge_pages + 4096 * \n + PAGE_WRITABLE
	.endr
	.balign 4096
huge_pages:
	.rept 4 * 512
	.quad (. - huge_pages) / 8 * 0x200000 + PAGE_WRITABLE + PAGE_HUGE
	.endr

	/* The null segment holds the table's own limit and address. */
segments:
	.word 15
	.long segments
	.word 0
	.quad 0x00af9a000000ffff

	.bss
	.balign 16
	.skip 16384
stack_top:

	.section .note.GNU-stack, "", @progbits
