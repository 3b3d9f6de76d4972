# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs that tests/guest/fuzzers.sh fuzzes. The top Makefile includes this.

TARGETS := build/tests/fuzzed
TARGET_SOURCES := tests/programs/fuzzed
# Without optimisation, each comparison stays a branch of its own.
BUILD_TARGET = $(CC) -O0 -g -D_GNU_SOURCE $(WARNINGS) -pthread -o $@
BESIDE_IT := '-Wl,-rpath,$$ORIGIN'

target_flags_door := $(BESIDE_IT)
target_flags_door-static := -static -DSTATIC
target_flags_door-stripped := -s

test-programs: $(addprefix $(TARGETS)/,door door-static door-stripped  guided)

$(addprefix $(TARGETS)/,door door-static door-stripped): $(addprefix $(TARGET_SOURCES)/,door.c lock.c)
	$(call say,CC)
	@$(BUILD_TARGET) $(target_flags_$(@F)) $^

$(TARGETS)/liblock.so: $(TARGET_SOURCES)/lock.c
	$(call say,CC)
	@$(BUILD_TARGET) -shared -fPIC $<

$(TARGETS)/harness.o: $(TARGET_SOURCES)/harness.c
	$(call say,CC)
	@$(BUILD_TARGET) -c -fPIC $<

$(TARGETS)/guided: $(TARGETS)/harness.o $(TARGETS)/liblock.so build/libiptfuzz.a
	$(call say,LD)
	@clang -fsanitize=fuzzer -o $@ $< -L$(TARGETS) -llock $(BESIDE_IT) \
		-Wl,--wrap=LLVMFuzzerTestOneInput build/libiptfuzz.a $(DEV_LIBS)
