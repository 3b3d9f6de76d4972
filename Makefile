# SPDX-License-Identifier: GPL-2.0 OR MIT
#
# The tools and the tests. Kbuild has the module.

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wmissing-prototypes -Wformat=2 -Wno-unused-parameter
ALL_CFLAGS = -std=gnu11 -D_GNU_SOURCE -I. -Iinclude -Iuapi $(WARNINGS) $(CPPFLAGS) $(CFLAGS)
JOBS := -j$(shell nproc)

objects = $(patsubst %.c,build/obj/%.o,$(1))
# libiptdev needs only libc and Zydis. What needs files or symbols is in libiptflow.
DEV_SOURCES := $(wildcard lib/base/*.c lib/dev/*.c lib/pt/*.c lib/image/image.c \
	lib/image/process.c lib/analysis/coverage.c lib/analysis/edges.c) topa/caps.c
FUZZ_SOURCES := $(wildcard lib/fuzz/*.c)
# Only the headers of OpenCSD are needed here. The library is loaded when an input needs it.
OPENCSD := $(shell $(CC) $(CPPFLAGS) -E -include opencsd/c_api/opencsd_c_api.h - \
	</dev/null >/dev/null 2>&1 && echo yes || echo no)
UNUSED_SOURCES := $(addprefix lib/etm/,$(if $(filter yes,$(OPENCSD)),absent.c,decoder.c elements.c))
FLOW_SOURCES := $(filter-out $(DEV_SOURCES) $(FUZZ_SOURCES) $(UNUSED_SOURCES),$(wildcard lib/*/*.c))
CLI_OBJECTS := $(call objects,$(wildcard cli/*.c cli/*/*.c)) build/obj/cli/afl/stub.o
IPT_OBJECTS := $(CLI_OBJECTS) $(call objects,$(filter-out %/libfuzzer.c,$(FUZZ_SOURCES)))
DEV_LIBS := -lZydis -pthread
FLOW_LIBS := -ldw -lelf -liberty -lz -lzstd -ljansson -linih $(DEV_LIBS)
ARCHIVES := build/libiptflow.a build/libiptdev.a
EXAMPLES := $(patsubst examples/%.c,build/examples/%,$(wildcard examples/*.c))

say = @printf '  %-4s %s\n' $(1) $@; mkdir -p $(@D)

.PHONY: tools examples demo test soak test-hw lint load clean help always
.DELETE_ON_ERROR:
.SECONDARY:

tools: build/ipt $(ARCHIVES) build/libiptfuzz.a build/libiptdev.so build/libiptflow.so
	@:

examples: $(EXAMPLES) build/examples/server
	@:

build/packages: scripts/install-packages
	@scripts/install-packages --check $(CC) $(CPPFLAGS) $(CFLAGS)
	@mkdir -p $(@D) && touch $@

build/obj/%.o: %.c Makefile | build/packages
	$(call say,CC)
	@$(CC) $(ALL_CFLAGS) -fPIC -MMD -MP -c -o $@ $<

# This file changes when OpenCSD comes or goes, and the libraries are then made again.
$(call objects,lib/etm/absent.c lib/etm/decoder.c): build/opencsd
build/opencsd: always
	@mkdir -p $(@D) && echo $(OPENCSD) | cmp -s - $@ || echo $(OPENCSD) >$@

build/obj/%.o: %.S Makefile | build/packages
	$(call say,AS)
	@$(CC) $(CPPFLAGS) -MMD -MP -c -o $@ $<

# libiptfuzz calls what libiptdev.so keeps to itself, so it has its own copy of that library.
build/libiptfuzz.a: $(call objects,$(FUZZ_SOURCES) $(DEV_SOURCES))
build/libiptdev.a: $(call objects,$(DEV_SOURCES))
build/libiptflow.a: $(call objects,$(FLOW_SOURCES))
$(ARCHIVES) build/libiptfuzz.a:
	$(call say,AR)
	@rm -f $@ && $(AR) rcs $@ $^

link_library = $(CC) $(LDFLAGS) -shared -Wl,-z,defs,-soname,$(@F),--version-script=$< \
	-o $@ $(filter-out $<,$^)

build/libiptdev.so.1: lib/libiptdev.map $(call objects,$(DEV_SOURCES))
	$(call say,LD)
	@$(link_library) $(DEV_LIBS)

# It has its own hidden copy of the walker, so that libiptdev exports nothing internal.
build/libiptflow.so.1: lib/libiptflow.map $(call objects,$(FLOW_SOURCES)) build/libiptdev.a
	$(call say,LD)
	@$(link_library) $(FLOW_LIBS)

build/%.so: build/%.so.1
	@ln -sf $(<F) $@

build/ipt: $(IPT_OBJECTS) $(ARCHIVES)
	$(call say,LD)
	@$(CC) $(LDFLAGS) -o $@ $^ $(FLOW_LIBS)

build/examples/%: examples/%.c $(wildcard include/*.h include/*/*.h) uapi/ipt.h build/libiptdev.so build/libiptflow.so
	$(call say,CC)
	@$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $< -Lbuild -Wl,--as-needed -liptflow -liptdev \
		'-Wl,-rpath,$$ORIGIN/..'

# The demo counts on what is inlined here, so the user's flags stay out.
build/examples/server: examples/server.cc
	$(call say,CXX)
	@CCACHE_DISABLE=1 $(CXX) -O2 -g -Wall -Wextra -pthread -o $@ $<

include packaging/build.mk
include tests/build.mk
include tests/reading/build.mk
include tests/stacks.mk
include tests/answers.mk
include tests/fuzzed.mk
include tests/filters/build.mk
include tests/decoder/build.mk
include tests/conformance/build.mk
include bench/build.mk

.PHONY: deps
deps:
	@scripts/install-packages deps

demo:
	@scripts/demo

test soak:
	@scripts/install-packages test $(filter soak,$@)
	@$(MAKE) -s $(JOBS) tools examples test-programs
	@tests/run $(if $(filter soak,$@),--soak) $(ONLY)

test-hw:
	@scripts/install-packages hw
	@$(MAKE) -s $(JOBS) tools examples test-hw-programs
	@tests/hw $(ONLY)

lint:
	@scripts/lint

load:
	@scripts/load
	@scripts/install-packages tools
	@$(MAKE) -s $(JOBS) tools

clean:
	rm -rf build

help:
	@echo 'make demo      set everything up, trace a server and find its slow call'
	@echo 'make test      run every test (ONLY=NAME for a part in tests/parts)'
	@echo 'make soak      run them with the full counts'
	@echo 'make test-hw   run those that need no emulator on this CPU, and write a report'
	@echo "make conformance  run libipt's own test cases through our decoder"
	@echo 'make bench     measure against perf, libipt and AFL++ (ONLY=driver, fuzzing, tools or decoder)'
	@echo 'make lint      run the linters and type checks'
	@echo 'make load      build the module for this kernel and load it'
	@echo 'make install   the command, libraries and manual (PREFIX, DESTDIR); also uninstall'
	@echo 'make dkms-install  the module, through DKMS; also dkms-uninstall'
	@echo 'make deb       Debian packages of both, in build/'
	@echo 'make deps      install the Debian packages that the tools and examples need'
	@echo 'make tools     build/ipt, libiptdev, libiptflow and libiptfuzz'
	@echo 'make examples  the programs in examples/'

-include $(shell find build/obj -name '*.d' 2>/dev/null)
