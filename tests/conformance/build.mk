# SPDX-License-Identifier: GPL-2.0 OR MIT
# libipt's own test cases, through our decoder. The top Makefile includes this.

SHOW := build/tests/conformance/show

test-programs: $(SHOW)

$(SHOW): $(call objects,$(wildcard tests/conformance/*.c) tests/decoder/code_file.c) $(ARCHIVES)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(FLOW_LIBS)

.PHONY: conformance
conformance:
	@scripts/install-packages conformance
	@$(MAKE) -s $(JOBS) $(SHOW)
	@tests/conformance/run $(ONLY)
