# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs whose call stacks tests/host/stacks.sh judges. The top Makefile includes this.

STACKS := build/tests/stacks
STACK_SOURCES := tests/programs/stacks

# A program's name ends in the way that it is built. The user's CFLAGS stay out.
stack_flags_plain := -O0 -Wl,-z,lazy
stack_flags_fast := -O2 -D_FORTIFY_SOURCE=2 -Wl,-z,lazy
stack_flags_static := -O2 -static
stack_flags = $(stack_flags_$(lastword $(subst -, ,$@))) -D_GNU_SOURCE -Wall -Wno-infinite-recursion

STACK_PROGRAMS := $(addprefix $(STACKS)/,goroutines panics-0 panics-2 join-fast deep-static \
	$(foreach way,plain fast static,$(addsuffix -$(way),jumps tails signals fibres exceptions)))

.PHONY: stack-programs
test-programs: stack-programs
stack-programs: $(STACK_PROGRAMS)
	@:

define stack_rules
$(STACKS)/%-$(1): $(STACK_SOURCES)/%.c $(STACK_SOURCES)/probe.h
	$$(call say,CC)
	@$(CC) $$(stack_flags) -o $$@ $$<

$(STACKS)/%-$(1): $(STACK_SOURCES)/%.cc $(STACK_SOURCES)/probe.h
	$$(call say,CXX)
	@$(CXX) $$(stack_flags) -pthread -o $$@ $$<
endef
$(foreach way,plain fast static,$(eval $(call stack_rules,$(way))))

$(STACKS)/panics-%: $(STACK_SOURCES)/panics.rs
	$(call say,RUST)
	@MAKEFLAGS= rustc -C opt-level=$* -C strip=debuginfo -o $@ $<

$(STACKS)/goroutines: $(STACK_SOURCES)/goroutines.go
	$(call say,GO)
	@GOCACHE=$(abspath build/go-cache) CGO_ENABLED=0 go build -o $@ $<
