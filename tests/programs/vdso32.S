/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A 32-bit program that makes 100 system calls through its vDSO, and calls marker() for each. */
#define AT_SYSINFO 32
#define SYS_EXIT 1
#define SYS_GETPID 20

	.globl _start
_start:
	/* The auxiliary vector follows the arguments and the environment. */
	mov (%esp), %eax
	lea 8(%esp,%eax,4), %esi
1:	lodsl
	test %eax, %eax
	jnz 1b
2:	add $8, %esi
	cmpl $AT_SYSINFO, -8(%esi)
	jne 2b
	mov $100, %edi
3:	call marker
	mov $SYS_GETPID, %eax
	call *-4(%esi)
	dec %edi
	jnz 3b
	mov $SYS_EXIT, %eax
	xor %ebx, %ebx
	int $0x80

	.type marker, @function
marker:
	ret
	.size marker, . - marker

	.section .note.GNU-stack, "", @progbits
