# SPDX-License-Identifier: GPL-2.0 OR MIT
# What the tests of the names in filters need built. The top Makefile includes this.

FILTERS := build/tests/filters

.PHONY: filter-programs
test-programs: filter-programs
filter-programs: $(addprefix $(FILTERS)/,resolve range-tests ledger) $(BIN)/shop $(BIN)/libtwins.so
	@:

$(FILTERS)/resolve: $(call objects,tests/filters/resolve.c \
		$(addprefix cli/,cli.c progress.c record/spec.c record/resolve.c)) $(ARCHIVES)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(FLOW_LIBS)

$(FILTERS)/range-tests: $(call objects,tests/filters/range_test.c tests/check.c) $(ARCHIVES) \
		| $(BIN)/libpick.so
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(FLOW_LIBS)

# The tests count on these programs' symbols, so the user's CFLAGS stay out.
$(BIN)/libpick.so: tests/filters/pick.c
	$(call say,CC)
	@$(CC) -O1 -fPIC -shared -o $@ $< && chmod go-w $@

$(BIN)/shop: tests/filters/shop.cc $(BIN)/libpick.so
	$(call say,CXX)
	@$(CXX) -O2 -fno-ipa-icf -o $@ $< -L$(BIN) -lpick '-Wl,-rpath,$$ORIGIN'

$(FILTERS)/ledger: tests/filters/ledger.rs
	$(call say,RUST)
	@MAKEFLAGS= rustc -C strip=debuginfo -o $@ $<
