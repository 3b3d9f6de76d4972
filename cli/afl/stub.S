/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The code that makes a fork server of the target. It is copied there, and never runs in ipt.
 *
 * It saves the registers that it uses below the red zone, at %rbp, and touches no others. Its
 * own two variables lie under those.
 */
#include <asm/errno.h>
#include <asm/unistd.h>

#include "stub.h"

	.section .note.GNU-stack, "", %progbits

#ifdef __x86_64__

#define PR_SET_PDEATHSIG 1
#define SIGKILL 9
#define SIGCHLD 17
/* The child is then ipt's, which waits for it. */
#define CLONE_PARENT 0x8000
/* These two are what libc's own fork() asks for. */
#define CLONE_CHILD_CLEARTID 0x200000
#define CLONE_CHILD_SETTID 0x1000000

/* The fields of struct stub_settings. */
#define RESUME (.Lstart - 32)(%rip)
#define CALLS (.Lstart - 24)(%rip)
#define THREAD_ID (.Lstart - 16)(%rip)
#define INPUT (.Lstart - 8)(%rip)

#define BUFFER -8(%rbp)
#define CALLER_PID -16(%rbp)

.macro system_call number
	mov	$\number, %eax
	syscall
.endm

/* Reads or writes the buffer, and sets the zero flag if all went through. */
.macro transfer number, fd, size
1:	mov	$\fd, %edi
	lea	BUFFER, %rsi
	mov	$\size, %edx
	system_call \number
	cmp	$-EINTR, %rax
	je	1b
	cmp	$\size, %rax
.endm

.macro close fd
	mov	$\fd, %edi
	system_call __NR_close
.endm

/* Loads all that have been saved but %rbp, and leaves its place in .Loffset. */
.macro load_registers
	.set	.Loffset, 0
	.irp	name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rbx, rax
	mov	.Loffset(%rbp), %\name
	.set	.Loffset, .Loffset + 8
	.endr
.endm

	.section .rodata
	.globl	stub_code, stub_code_end
stub_code:
.Lstart:
	lea	-RED_ZONE(%rsp), %rsp
	pushf
	.irp	name, rbp, rax, rbx, rcx, rdx, rsi, rdi, r8, r9, r10, r11
	push	%\name
	.endr
	mov	%rsp, %rbp
	sub	$16, %rsp
	and	$-16, %rsp

.Lserve:
	transfer __NR_read, STUB_SERVER_FD, 1
	jne	.Lexit
	mov	$(CLONE_PARENT | SIGCHLD), %edi
	mov	THREAD_ID, %r10
	test	%r10, %r10
	jz	2f
	or	$(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID), %edi
2:	xor	%esi, %esi
	system_call __NR_clone
	test	%eax, %eax
	jz	.Lchild
	mov	%eax, BUFFER
	transfer __NR_write, STUB_SERVER_FD, 4
	jmp	.Lserve

.Lexit:
	xor	%edi, %edi
	system_call __NR_exit_group

.Lchild:
	xor	%edi, %edi
	system_call __NR_setpgid
	mov	$PR_SET_PDEATHSIG, %edi
	mov	$SIGKILL, %esi
	system_call __NR_prctl
	close	STUB_SERVER_FD
	cmpq	$0, CALLS
	jne	.Lfirst_call
	close	STUB_CHILD_FD
	load_registers
	lea	.Loffset(%rbp), %rsp
	pop	%rbp
	popf
	lea	RED_ZONE(%rsp), %rsp
	jmp	*RESUME

.Lfirst_call:
	system_call __NR_getpid
	mov	%eax, CALLER_PID
.Lcall:
	load_registers
	mov	INPUT, %r11
	test	%r11, %r11
	jz	2f
	lea	4(%r11), %rdi
	mov	(%r11), %esi
2:	call	*RESUME
	/* A process that the function has forked can return here too, and must not end the run. */
	system_call __NR_getpid
	cmp	%eax, CALLER_PID
	jne	.Lexit
	transfer __NR_write, STUB_CHILD_FD, 1
	transfer __NR_read, STUB_CHILD_FD, 1
	je	.Lcall
	jmp	.Lexit
stub_code_end:

#endif
