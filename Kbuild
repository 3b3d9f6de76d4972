# SPDX-License-Identifier: GPL-2.0

obj-m := ipt.o
ipt-y := $(addprefix topa/,block.o caps.o config.o insn.o ring.o table.o walk.o)
ipt-y += $(addprefix driver/,blocks.o buffer.o claim.o code.o control.o cpu.o crash.o \
	device.o events.o file.o follow.o hold.o log.o main.o map.o msr.o permit.o pmi.o \
	power.o quota.o read.o recorder.o sched.o session.o writer.o)

# Lossless mode holds a task with task_work_add() where the kernel exports it,
# and otherwise with signals. IPT_HOLD=signal chooses those in any case.
IPT_HOLD ?= $(shell grep -qsw task_work_add $(objtree)/Module.symvers && echo task_work)
ifeq ($(IPT_HOLD),task_work)
ccflags-y += -DIPT_HAVE_TASK_WORK
endif


ifeq ($(IPT_KUNIT)$(CONFIG_KUNIT),yy)
obj-m += ipt_kunit.o
ipt_kunit-y := $(addprefix kunit/,subjects.o buffer_test.o events_test.o quota_test.o topa_test.o)
endif
