/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Code to trace, in assembly so that no compiler decides on its branches. */
	.text
	.globl workloads_start, workloads_end, produce, call_often, mark, other_mark, stop_here
	.globl ten_branches, ten_test, ten_ones, ten_zeros
	.globl jump_out, store_byte, write_thrice, write_half, write_from_memory
workloads_start:
produce:
	lea mark(%rip), %rsi
call_often:
	push %rbx
	push %rbp
	push %rax
	mov %rdi, %rbx
	mov %rsi, %rbp
1:	sub $1, %rbx
	jc 2f
	call *%rbp
	jmp 1b
2:	pop %rax
	pop %rbp
	pop %rbx
	ret

mark:
	ret
other_mark:
	ret
stop_here:
	ret

ten_branches:
	mov $10, %ecx
1:	shr $1, %rdi
ten_test:
	jnc ten_zeros
ten_ones:
	nop
ten_zeros:
	dec %ecx
	jnz 1b
	ret

write_thrice:
	ptwrite %rdi
write_half:
	ptwrite %edi
	mov %rdi, -8(%rsp)
write_from_memory:
	ptwriteq -8(%rsp)
	ret

store_byte:
	movb $1, (%rdi)
	ret

jump_out:
	jmp 1f
workloads_end:
	int3
1:	ret

	.section .note.GNU-stack, "", @progbits
