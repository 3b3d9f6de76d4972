# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the tests of captures, time and export need built. The top Makefile includes this.

READING_SOURCES := tests/check.c $(DEV_SOURCES) $(FLOW_SOURCES) $(wildcard tests/reading/*.c)
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,build/tests/fuzz/%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZED := $(patsubst %.c,build/obj/fuzzed/%.o,tests/fuzz/support.c topa/caps.c \
	tests/decoder/code_file.c $(filter lib/%,$(DEV_SOURCES)) $(FLOW_SOURCES) \
	$(addprefix cli/,cli.c progress.c record/spec.c record/resolve.c))
FUZZ_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

test-programs: build/tests/reading-tests $(FUZZERS) $(BIN)/staller $(BIN)/weave \
	$(BIN)/jit $(BIN)/patcher build/tests/ipt-without-opencsd

build/tests/packet_test: build/obj/sanitized/lib/pt/psb.o

build/tests/reading-tests: $(patsubst %.c,build/obj/sanitized/%.o,$(READING_SOURCES))
	$(call say,LD)
	@$(CC) $(SANITIZE) -Wl,--wrap=iptflow_locate -o $@ $^ -lipt $(FLOW_LIBS)

# With absent.o first, the linker takes no other decoder from the archive.
build/tests/ipt-without-opencsd: build/obj/lib/etm/absent.o $(IPT_OBJECTS) $(ARCHIVES)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(FLOW_LIBS)

build/obj/fuzzed/%.o: %.c Makefile | build/packages
	$(call say,CC)
	@clang -std=gnu11 -D_GNU_SOURCE -I. -Iinclude -Iuapi $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link \
		-MMD -MP -c -o $@ $<

build/tests/fuzz/%: build/obj/fuzzed/tests/fuzz/%_fuzz.o $(FUZZED)
	$(call say,LD)
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(FLOW_LIBS)
