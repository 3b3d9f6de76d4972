/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The loader copies the file as it is, so offsets in it must keep step with addresses. */
ENTRY(start)

SECTIONS {
	. = 1M;
	.text : { *(.multiboot) *(.text .text.*) *(.rodata .rodata.*) }
	.data ALIGN(4K) : { *(.data .data.*) data_end = .; }
	.bss : { *(.bss .bss.*) bss_end = .; }
	/DISCARD/ : { *(.eh_frame .note.*) }
}
