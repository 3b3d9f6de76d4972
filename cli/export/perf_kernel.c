// SPDX-License-Identifier: GPL-2.0 OR MIT
/* perf takes a kernel's code and names from a folder's kcore_dir, and from nowhere in a file. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/store/perf_format.h"
#include "export.h"

static void write_symbols(FILE *out, struct binary *kernel)
{
	binary_read_symbols(kernel);
	fprintf(out, "%016" PRIx64 " T _text\n", kernel->segments->address);
	for (size_t n = 0; n < kernel->symbol_count; n++)
		fprintf(out, "%016" PRIx64 " T %s\n", kernel->symbols[n].address,
			kernel->symbols[n].name);
}

static void write_code(FILE *out, struct binary *kernel)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(kernel->elf, &size);

	fwrite(bytes, 1, size, out);
}

static void write_member(const char *folder, const char *name,
			 void (*fill)(FILE *out, struct binary *kernel))
{
	char *path = text_of("%s/%s", folder, name);
	FILE *out = fopen(path, "wxe");

	if (out && fill)
		fill(out, regions_kernel());
	if (!out || ferror(out) || fclose(out))
		die("%s: %s", path, strerror(errno));
	free(path);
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
