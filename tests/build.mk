# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the tests need built. The top Makefile includes this.

BIN := build/tests/bin
HOST_TESTS := $(patsubst tests/host/%.c,build/tests/%,$(wildcard tests/host/*_test.c))
HOST_SUBJECTS := $(wildcard topa/*.c) driver/panic/insn.c driver/panic/walk.c lib/pt/packet.c \
	lib/pt/psb.c lib/pt/clock.c
SANITIZED := $(patsubst %.c,build/obj/sanitized/%.o,tests/check.c $(HOST_SUBJECTS))
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
GUEST_OBJECTS := $(call objects,tests/check.c $(wildcard tests/guest/*.c))

.PHONY: test-programs test-hw-programs
test-programs: test-hw-programs $(BIN)/librefuser.so
	@:

test-hw-programs: $(HOST_TESTS) build/tests/walker.steps build/tests/first-c++ build/tests/released \
	$(addprefix $(BIN)/,guest-tests marker actor walker entries libplugin.so libtwins.so) \
	$(addprefix $(BIN)/,loader remapper vdso32 alpha gamma libalpha.so libgamma.so)
	@:

build/obj/sanitized/%.o: %.c Makefile | build/packages
	$(call say,CC)
	@$(CC) $(ALL_CFLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

build/tests/%_test: build/obj/sanitized/tests/host/%_test.o $(SANITIZED)
	$(call say,LD)
	@$(CC) $(SANITIZE) -o $@ $^ -lipt -lZydis

# The exhaustive check runs the driver's writer, and gives it what it takes from the kernel.
WRITER_OBJECTS := $(patsubst %,build/obj/sanitized/driver/ring/%.o,events reader writer)
$(WRITER_OBJECTS): ALL_CFLAGS += -include tests/host/kernel.h
build/tests/exhaustive_test: $(WRITER_OBJECTS)

build/tests/slow_calls_test: $(patsubst %,build/obj/sanitized/lib/%.o,analysis/slow_calls base/error)

$(BIN)/guest-tests: $(GUEST_OBJECTS) build/obj/tests/decoder/code_file.o tests/guest/workloads.S \
	build/libiptdev.a
	$(call say,LD)
	@$(CC) -o $@ $^ -lipt $(DEV_LIBS)

# The tests count on these programs' calls, so the user's CFLAGS stay out.
$(BIN)/%: tests/programs/%.c
	$(call say,CC)
	@$(CC) -D_GNU_SOURCE $(WARNINGS) -O1 -g -fno-toplevel-reorder -fPIE -pie -o $@ $< $(LDLIBS)

$(BIN)/entries: LDLIBS = -lipt

$(BIN)/lib%.so: tests/programs/%.c
	$(call say,CC)
	@$(CC) $(WARNINGS) -O1 -g -fPIC -shared -o $@ $<

$(BIN)/alpha $(BIN)/gamma: tests/programs/step.c
	$(call say,CC)
	@$(CC) $(WARNINGS) -O1 -static -DSTEP=$(@F)_step -o $@ $<

$(BIN)/libalpha.so $(BIN)/libgamma.so: tests/programs/step.c
	$(call say,CC)
	@$(CC) $(WARNINGS) -O1 -fPIC -shared -DSTEP=$(@F:lib%.so=%)_step -o $@ $<

$(BIN)/vdso32: tests/programs/vdso32.S
	$(call say,CC)
	@$(CC) -m32 -static -nostdlib -o $@ $<

# Two of every function, for a name that is ambiguous.
$(BIN)/libtwins.so: tests/programs/plugin.c
	$(call say,CC)
	@$(CC) $(WARNINGS) -O1 -fPIC -shared -o $@ $< $<

$(BIN)/walker: tests/programs/walker.c tests/programs/walker.h
	$(call say,CC)
	@$(CC) $(WARNINGS) -O1 -fno-inline -fno-ipa-pure-const -fno-ipa-modref -fno-stack-protector \
		-static -nostdlib -Wl,-Ttext-segment=0x10000000 -o $@ $<

build/tests/walker.steps: $(BIN)/single-step $(BIN)/walker
	@tests/single-step $^ >$@

build/tests/released: tests/released/build | build/libiptdev.so
	$(call say,CC)
	@CC='$(CC)' $< $@

build/tests/first-c++: examples/first.c build/libiptdev.so
	$(call say,CXX)
	@$(CXX) -Wall -Werror -I. -Iinclude -Iuapi -x c++ -o $@ $< -Lbuild -liptdev '-Wl,-rpath,$$ORIGIN/..'
