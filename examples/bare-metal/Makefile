# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The only headers from outside the project are the compiler's own, and no library is linked.

KERNEL := ../../build/bare-metal/kernel.elf
SOURCES := $(wildcard *.[cS] ../../topa/*.c)
FLAGS := -std=gnu11 -O1 -g -Wall -Wextra -Wno-unused-parameter -ffreestanding -nostdlib -static \
	-nostdinc -Iinclude -isystem $(shell $(CC) -print-file-name=include) \
	-fno-pie -fno-stack-protector -fcf-protection=none -mno-red-zone -mgeneral-regs-only

$(KERNEL): $(SOURCES) $(wildcard *.h include/*/*.h ../../topa/*.h ../../uapi/*.h) kernel.ld Makefile
	@mkdir -p $(@D)
	$(CC) $(FLAGS) -Wl,-T,kernel.ld,--build-id=none -o $@ $(SOURCES)
