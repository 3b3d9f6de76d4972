// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Copies code into the capture: the vDSO, the kernel's text and mapped files. */
#include <unistd.h>

#include "lib/image/debug.h"
#include "lib/image/kernel.h"
#include "record.h"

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

void copies_save_binary(struct ipt_binary *binary, const char *name)
{
	const struct ipt_binary *debug_file =
		recording.saves_binaries ? ipt_binary_debug_file(binary) : NULL;

	save(binary, name);
	/* Readers look for FILE.debug first, whatever the debug file was called here. */
	if (debug_file) {
		char *debug_name = text_of("%s.debug", name);

		save(debug_file, debug_name);
		free(debug_name);
	}
}
