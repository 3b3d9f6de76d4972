# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs whose call stacks tests/host/stacks.sh judges. The top Makefile includes this.

STACKS := build/tests/stacks
STACK_SOURCES := tests/programs/stacks

# A program's name ends in the way that it is built. The user's CFLAGS stay out.
stack_flags_plain := -O0 -Wl,-z,lazy
stack_flags_fast := -O2 -D_FORTIFY_SOURCE=2 -Wl,-z,lazy
stack_flags_static := -O2 -static
stack_flags_asan := -O1 -fsanitize=address
stack_flags_musl := -O2 -static
stack_flags_sections := -O2 -fbasic-block-sections=all
stack_flags_llvm := -O2 -Wl,--no-as-needed -l:libc++abi.so.1 -l:libunwind.so.1
stack_flags_libunwind := -O2 -Wl,--no-as-needed -l:libunwind.so.8
stack_flags_context := -O2 -Wl,--no-as-needed -lboost_context
stack_flags = $(stack_flags_$(lastword $(subst -, ,$@))) -D_GNU_SOURCE -Wall -Wno-infinite-recursion
stack_cc_musl := musl-gcc
stack_cc_sections := clang
stack_cxx_sections := clang++
# The driver for C links no libstdc++.
stack_cxx_llvm := clang

STACK_PROGRAMS := $(addprefix $(STACKS)/,goroutines panics-0 panics-2 join-fast deep-static \
	builtin-fast jumps-asan signals-musl jumps-sections exceptions-sections exceptions-llvm \
	exceptions-libunwind boost-context \
	$(foreach way,plain fast static,$(addsuffix -$(way),jumps tails signals fibres exceptions)))

.PHONY: stack-programs
test-programs: stack-programs
stack-programs: $(STACK_PROGRAMS) build/tests/cut-calls
	@:

build/tests/cut-calls: $(call objects,tests/cuts/cut_calls.c) $(ARCHIVES)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -Wl,--wrap=iptflow_read,--wrap=ipt_reader_complete_until -o $@ $^ $(FLOW_LIBS)

define stack_rules
$(STACKS)/%-$(1): $(STACK_SOURCES)/%.c $(STACK_SOURCES)/probe.h
	$$(call say,CC)
	@$(or $(stack_cc_$(1)),$(CC)) $$(stack_flags) -o $$@ $$<

$(STACKS)/%-$(1): $(STACK_SOURCES)/%.cc $(STACK_SOURCES)/probe.h
	$$(call say,CXX)
	@$(or $(stack_cxx_$(1)),$(CXX)) $$(stack_flags) -pthread -o $$@ $$<
endef
$(foreach way,plain fast static asan musl sections llvm libunwind context, \
	$(eval $(call stack_rules,$(way))))

$(STACKS)/panics-%: $(STACK_SOURCES)/panics.rs
	$(call say,RUST)
	@MAKEFLAGS= rustc -C opt-level=$* -C strip=debuginfo -o $@ $<

$(STACKS)/goroutines: $(STACK_SOURCES)/goroutines.go
	$(call say,GO)
	@GOCACHE=$(abspath build/go-cache) CGO_ENABLED=0 go build -o $@ $<
