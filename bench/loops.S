/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* In assembly, so that no compiler decides on their instructions. */
	.text
	.globl call_marker, marker, spin

	.type call_marker, @function
call_marker:
	lea marker(%rip), %rsi
1:	call *%rsi
	dec %rdi
	jnz 1b
	ret
	.size call_marker, . - call_marker

	.type marker, @function
marker:
	ret
	.size marker, . - marker

	.type spin, @function
spin:
	dec %rdi
	jnz spin
	ret
	.size spin, . - spin

	.section .note.GNU-stack, "", @progbits
