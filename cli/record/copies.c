// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The code that goes into the capture: the vDSO, the kernel's text and the binaries. */
#include <search.h>
#include <unistd.h>

#include "cli/code/kernel.h"
#include "record.h"

struct copy {
	const struct binary *binary;
	char *name;
};

void copies_save_vdso(void)
{
	size_t size;
	const void *vdso = own_vdso(&size);

	if (vdso)
		succeeded(ipt_capture_write_file(&recording.capture, CAPTURE_VDSO, vdso, size));
}

void copies_save_kernel(void)
{
	int fd = ipt_capture_create_file(&recording.capture, CAPTURE_KERNEL);
	char *problem;

	if (!succeeded(fd))
		return;
	problem = kernel_save_text(fd, KALLSYMS, KCORE);
	if (problem) {
		warn("the kernel's code will not decode without --elf: %s", problem);
		unlinkat(recording.capture.folder_fd, CAPTURE_KERNEL, 0);
	}
	free(problem);
	close(fd);
}

/* The bytes are those that gave the build id, even if the file has been replaced since. */
static void save(const struct binary *binary, const char *name)
{
	size_t size;
	const char *bytes = elf_rawfile(binary->elf, &size);

	if (bytes && !recording.failure)
		succeeded(ipt_capture_write_file(&recording.capture, name, bytes, size));
}

static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return (a->binary > b->binary) - (a->binary < b->binary);
}

const char *copies_save_binary(const struct binary *binary)
{
	static size_t count;
	static void *copies;
	struct copy key = { .binary = binary };
	struct copy **slot = must(tsearch(&key, &copies, compare_copies));
	char *debug_path;

	if (*slot != &key)
		return (*slot)->name;
	/* A folder each, so that files keep their names. */
	key.name = text_of(CAPTURE_BINARIES "/%zu/%.240s", ++count, base_name(binary->path));
	*slot = copy_of(&key, sizeof(key));
	save(binary, key.name);
	debug_path = binary_find_debug_file(binary);
	if (debug_path) {
		char *name = text_of("%s.debug", key.name);

		save(binary_open(debug_path), name);
		free(name);
	}
	free(debug_path);
	return key.name;
}
