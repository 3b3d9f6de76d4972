// SPDX-License-Identifier: GPL-2.0 OR MIT
/* perf takes a kernel's code and names from a folder's kcore_dir, and from nowhere in a file. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/store/perf_format.h"
#include "cli/input/packets.h"
#include "export.h"
#include "lib/image/binary.h"
#include "topa/types.h"

static void write_symbols(FILE *out, struct ipt_binary *kernel)
{
	const struct ipt_symbols *symbols = must(ipt_binary_symbols(kernel));

	fprintf(out, "%016" PRIx64 " T _text\n", kernel->segments->address);
	for (size_t n = 0; n < symbols->count; n++)
		fprintf(out, "%016" PRIx64 " T %s\n", symbols->list[n].address,
			symbols->list[n].function.symbol);
}

/* Puts what @image has in @segment into @bytes, its copy. Returns false if some bytes are missing. */
static bool patch(uint8_t *bytes, const struct ipt_segment *segment, const struct ipt_image *image)
{
	uint64_t end = segment->address + segment->size;
	struct ipt_visible part;
	bool is_whole = true;

	for (uint64_t at = segment->address;
	     at < end && ipt_image_next(image, at, &part) && part.start < end; at = part.end) {
		uint64_t start = topa_max(at, part.start), size = topa_min(part.end, end) - start;
		size_t at_hand;
		const uint8_t *code = ipt_image_bytes(image, start, &at_hand);

		if (code && at_hand >= size)
			memcpy(bytes + (start - segment->address), code, size);
		else
			is_whole = false;
	}
	return is_whole;
}

/* The kernel can be patched between its copy and the trace. perf gets it as the trace begins. */
static void write_code(FILE *out, struct ipt_binary *kernel)
{
	struct ipt_image image = ipt_programs_kernel_at(input->programs, input->info.first_tsc);
	uint8_t *bytes = memcpy(must(malloc(kernel->size)), kernel->bytes, kernel->size);
	bool is_whole = true;

	for (size_t n = 0; n < kernel->segment_count; n++) {
		const struct ipt_segment *segment = &kernel->segments[n];

		is_whole &= segment->offset <= kernel->size &&
			    segment->size <= kernel->size - segment->offset &&
			    patch(bytes + segment->offset, segment, &image);
	}
	if (!is_whole)
		warn("the capture lacks some of the kernel's code or patches; what perf decodes there is uncertain");
	fwrite(bytes, 1, kernel->size, out);
	free(bytes);
}

static void write_member(const char *folder, const char *name,
			 void (*fill)(FILE *out, struct ipt_binary *kernel))
{
	char *path = text_of("%s/%s", folder, name);
	FILE *out = fopen(path, "wxe");

	if (out && fill)
		fill(out, ipt_programs_kernel(input->programs));
	if (!out || ferror(out) || fclose(out))
		die("%s: %s", path, strerror(errno));
	free(path);
}

bool export_perf_needs_folder(void)
{
	return ipt_programs_kernel(input->programs);
}

void export_perf_folder(const char *data, const char *path)
{
	char *folder = text_of("%s/" PERF_KCORE_FOLDER, path), *moved = text_of("%s/data", path);

	if ((unlink(path) && errno != ENOENT) || mkdir(path, 0700) || mkdir(folder, 0700) ||
	    rename(data, moved))
		die("%s: %s", path, strerror(errno));
	write_member(folder, "kallsyms", write_symbols);
	write_member(folder, "kcore", write_code);
	/* The modules' code counts as the kernel's. */
	write_member(folder, "modules", NULL);
	free(moved);
	free(folder);
}
