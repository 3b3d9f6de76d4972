# SPDX-License-Identifier: GPL-2.0 OR MIT
# The benchmark and its programs. The top Makefile includes this.

METER := $(call objects,bench/meter.c) bench/loops.S

.PHONY: bench bench-driver-programs
bench:
	@scripts/install-packages test bench
	@$(MAKE) -s $(JOBS) tools bench-driver-programs build/bench/peers build/bench/parser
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

build/bench/parser: build/obj/bench/parser.o build/libiptdev.a
	$(call say,LD)
	@$(CC) -static -o $@ $^ -ljansson -lyaml -lexpat
