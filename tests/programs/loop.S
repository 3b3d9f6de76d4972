/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What weave.c makes up traces of. It is linked at 0x401000 and never run. */
	.globl _start
_start:
	mov $3, %ebx
1:	call outer
	dec %ebx
	jnz 1b
	ud2

outer:
	nop
	call inner
	ret

inner:
	ret
