# SPDX-License-Identifier: GPL-2.0 OR MIT
# The benchmark and its programs. The top Makefile includes this.

METER := $(call objects,bench/meter.c) bench/loops.S

.PHONY: bench bench-driver-programs bench-fuzzing-programs
bench:
	@scripts/install-packages test bench
	@$(MAKE) -s $(JOBS) tools bench-driver-programs build/bench/peers build/bench/parser \
		bench-fuzzing-programs
	@bench/run $(ONLY)

bench-driver-programs: $(addprefix build/bench/,costs load reader)
	@:

build/bench/costs build/bench/reader: build/bench/%: build/obj/bench/%.o $(METER) build/libiptdev.a
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(DEV_LIBS)

build/bench/peers: build/obj/bench/peers.o build/libiptdev.a
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ -lipt $(DEV_LIBS)

# Static, so that raw trace decodes with this one file.
build/bench/load: build/obj/bench/load.o $(METER)
	$(call say,LD)
	@$(CC) -static -o $@ $^

build/bench/parser: $(call objects,bench/parser.c bench/documents.c) build/libiptdev.a
	$(call say,LD)
	@$(CC) -static -o $@ $^ -ljansson -lyaml -lexpat

bench-fuzzing-programs: build/bench/executions \
		$(foreach build,plain forking persistent,build/bench/json-$(build) build/bench/xml-$(build))
	@:

build/bench/executions: $(call objects,bench/executions.c bench/documents.c) $(METER)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^

# The plain build is the one for ipt afl. All three come from the same compiler, and load only libc.
compiler_plain := clang++
compiler_forking := AFL_QUIET=1 afl-clang-fast++
compiler_persistent := $(compiler_forking) -DPERSISTENT
BUILD_PARSER = $(compiler_$*) -O2 -static-libstdc++ -static-libgcc -Wl,--as-needed -o $@ $<

build/bench/json-%: bench/rapid.cc
	$(call say,CXX)
	@$(BUILD_PARSER) -DJSON

build/bench/xml-%: bench/rapid.cc
	$(call say,CXX)
	@$(BUILD_PARSER)
