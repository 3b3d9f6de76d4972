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

static void write_symbols(FILE *out, struct ipt_binary *kernel)
{
	const struct ipt_symbols *symbols = must(ipt_binary_symbols(kernel));

	fprintf(out, "%016" PRIx64 " T _text\n", kernel->segments->address);
	for (size_t n = 0; n < symbols->count; n++)
		fprintf(out, "%016" PRIx64 " T %s\n", symbols->list[n].address,
			symbols->list[n].function.symbol);
}

/* Puts what @image has in @range into @bytes, which are a copy of the kernel's file. */
static void patch(uint8_t *bytes, const struct ipt_binary *kernel, const struct ipt_image *image,
		  const struct ipt_mapping *range)
{
	const struct ipt_segment *segment = ipt_binary_segment_from(kernel, range->start);
	struct ipt_visible visible;

	for (uint64_t at = range->start; segment && at < range->end; at++) {
		uint64_t inside = at - segment->address, offset = segment->offset + inside;

		if (inside >= segment->size || offset >= kernel->size ||
		    !ipt_image_find(image, at, &visible) || !visible.region->bytes ||
		    at - visible.region->start >= visible.region->size)
			return;
		bytes[offset] = visible.region->bytes[at - visible.region->start];
	}
}

/* The kernel can be patched between its copy and the trace. perf gets it as the trace begins. */
static void write_code(FILE *out, struct ipt_binary *kernel)
{
	struct ipt_image image = ipt_programs_kernel_at(input->programs, input->info.first_tsc);
	uint8_t *bytes = memcpy(must(malloc(kernel->size)), kernel->bytes, kernel->size);

	for (size_t n = 0; n < input->capture.record_count; n++)
		if (input->capture.records[n].type == RECORD_KERNEL_PATCH)
			patch(bytes, kernel, &image, &input->capture.records[n].mapping);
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
