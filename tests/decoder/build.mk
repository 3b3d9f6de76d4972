# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the tests of the flow decoder need built. The top Makefile includes this.

DECODER_TEST_SOURCES := tests/check.c $(DEV_SOURCES) $(FLOW_SOURCES) $(wildcard tests/decoder/*.c)
# shortage_test.c makes these fail.
ALLOCATORS := malloc calloc reallocarray aligned_alloc posix_memalign

test-programs: build/tests/decoder-tests

build/tests/decoder-tests: $(patsubst %.c,build/obj/sanitized/%.o,$(DECODER_TEST_SOURCES))
	$(call say,LD)
	@$(CC) $(SANITIZE) $(ALLOCATORS:%=-Wl,--wrap=%) -o $@ $^ -lipt $(FLOW_LIBS)
