# SPDX-License-Identifier: GPL-2.0 OR MIT
# The programs that tests/host/answers.sh asks questions about. The top Makefile includes this.

ANSWERS := build/tests/answers
ANSWER_SOURCES := tests/programs/answers

# A program's name ends in the way that it is built. The user's CFLAGS stay out.
answer_flags_plain := -O0
answer_flags_fast := -O2 -Wl,--emit-relocs
answer_flags_static := -O2 -static
answer_flags_split := -O2 -gsplit-dwarf

test-programs: $(addprefix $(ANSWERS)/,words-plain words-fast words-static crasher-fast waiter-fast \
	words-split ender-plain inlines sift)

$(ANSWERS)/inlines: build/obj/$(ANSWER_SOURCES)/inlines.o $(ARCHIVES)
$(ANSWERS)/sift: build/obj/$(ANSWER_SOURCES)/sift.o build/obj/cli/record/round.o $(ARCHIVES)
$(ANSWERS)/inlines $(ANSWERS)/sift:
	$(call say,LD)
	@$(CC) -o $@ $^ $(FLOW_LIBS)

define answer_rules
$(ANSWERS)/%-$(1): $(ANSWER_SOURCES)/%.c
	$$(call say,CC)
	@CCACHE_DISABLE=1 $(CC) $(answer_flags_$(1)) -g -D_GNU_SOURCE $(WARNINGS) -pthread -o $$@ $$(abspath $$<)
endef
$(foreach way,plain fast static split,$(eval $(call answer_rules,$(way))))
