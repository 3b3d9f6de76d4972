// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Copies code into the capture: the vDSO, the kernel's text and, with --binaries, each file. */
#include <search.h>
#include <unistd.h>

#include "lib/image/debug.h"
#include "lib/image/kernel.h"
#include "record.h"

/* A binary that the capture has, and its path there. */
struct copy {
	const struct ipt_binary *binary;
	char *name;
};

struct ipt_binary *open_binary(const char *path)
{
	/* This set downloads no debug files, since trace would be lost during the wait. */
	static struct ipt_binaries binaries;

	return must(ipt_binaries_open(&binaries, path));
}

void copies_save_vdso(void)
{
	size_t size;
	const void *vdso = ipt_own_vdso(&size);

	if (vdso)
		succeeded(ipt_capture_write_file(&recording.capture, CAPTURE_VDSO, vdso, size));
}

void copies_save_kernel(void)
{
	int fd = ipt_capture_create_file(&recording.capture, CAPTURE_KERNEL);

	if (!succeeded(fd))
		return;
	if (ipt_kernel_save_text(fd, IPT_KALLSYMS, IPT_KCORE)) {
		warn("the kernel's code will not decode without --elf: %s", iptdev_error());
		unlinkat(recording.capture.folder_fd, CAPTURE_KERNEL, 0);
	}
	close(fd);
}

/* The bytes are those that gave the build id, even if the file has been replaced since. */
static void save(const struct ipt_binary *binary, const char *name)
{
	if (binary->bytes && !recording.failure)
		succeeded(ipt_capture_write_file(&recording.capture, name, binary->bytes,
						 binary->size));
}

static int compare_copies(const void *left, const void *right)
{
	const struct copy *a = left, *b = right;

	return (a->binary > b->binary) - (a->binary < b->binary);
}

const char *copies_save_binary(struct ipt_binary *binary)
{
	static size_t count;
	static void *copies;
	struct copy key = { .binary = binary };
	struct copy **slot = must(tsearch(&key, &copies, compare_copies));
	const struct ipt_binary *debug_file;

	if (*slot != &key)
		return (*slot)->name;
	/* Each file gets a folder of its own, so that it can keep its name. */
	key.name = text_of(CAPTURE_BINARIES "/%zu/%.240s", ++count, base_name(binary->path));
	*slot = copy_of(&key, sizeof(key));
	save(binary, key.name);
	/* Readers look for FILE.debug first, whatever the debug file was called here. */
	debug_file = ipt_binary_debug_file(binary);
	if (debug_file) {
		char *name = text_of("%s.debug", key.name);

		save(debug_file, name);
		free(name);
	}
	return key.name;
}
