# SPDX-License-Identifier: GPL-2.0

obj-m := ipt.o
ipt-y := $(addprefix topa/,block.o caps.o config.o ring.o table.o)
ipt-y += $(addprefix driver/hw/,claim.o msr.o pmi.o power.o)
ipt-y += $(addprefix driver/ring/,buffer.o events.o quota.o reader.o writer.o)
ipt-y += $(addprefix driver/task/,follow.o hold.o permit.o target.o tracepoints.o)
ipt-y += $(addprefix driver/session/,configure.o conflict.o control.o cpu.o flush.o join.o \
	lifetime.o lossless.o sched.o session.o)
ipt-y += $(addprefix driver/sideband/,defer.o files.o mappings.o queue.o request.o state.o \
	syscalls.o triggers.o watch.o)
ipt-y += $(addprefix driver/dev/,blocks.o device.o file.o map.o read.o)
ipt-y += $(addprefix driver/panic/,code.o crash.o insn.o log.o print.o recorder.o walk.o)
ipt-y += driver/main.o

# Before Linux 5.18 the kernel is written in C89.
ccflags-y += $(if $(filter -std=gnu89,$(KBUILD_CFLAGS)),-std=gnu11)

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

# driver/probes.c explains this. It is first compiled with no probe, so that a compiler that fails
# anyway is not taken for a kernel that lacks everything.
compile_probes = $(CC) $(c_flags) -Wno-error -fsyntax-only $<
quiet_cmd_probe = PROBE   $@
      cmd_probe = $(compile_probes); for name in $$(sed -n 's/^.ifdef PROBE_//p' $<); do \
	if $(compile_probes) -DPROBE_$$name 2>/dev/null; then echo "$(pound)define IPT_HAVE_$$name"; fi; \
	done >$@

$(obj)/ipt-features.h: $(src)/driver/probes.c $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,probe)

$(addprefix $(obj)/,$(ipt-y) $(ipt_kunit-y)): $(obj)/ipt-features.h
targets += ipt-features.h
ccflags-y += -I$(obj)
