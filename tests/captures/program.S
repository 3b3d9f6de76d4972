/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the captures beside this file recorded, one for each format version. They
 * are never recorded again: every later ipt must decode them as they are. Their
 * copies of the vDSO are left out, since that is the kernel's code.
 */
	.globl _start
_start:
	mov $3, %ebx
1:	call outer
	dec %ebx
	jnz 1b
	mov $60, %eax
	xor %edi, %edi
	syscall

outer:
	lea inner(%rip), %rax
	call *%rax
	ret

inner:
	ret
