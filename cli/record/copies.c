// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Copies code into the capture: the vDSO, the kernel's text and mapped files. */
#include <unistd.h>

#include "changing.h"
#include "cli/progress.h"
#include "lib/image/debug.h"

static struct ipt_kcore kcore;
static bool has_kernel;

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

bool copies_want_kernel(void)
{
	return (recording.config.flags & IPT_TRACE_KERNEL) && !recording.omits_kernel_text;
}

/* The watch begins first, so that no change falls between it and the copy. */
static int watch_and_copy_kernel(int fd)
{
	int error = ipt_kcore_open(&kcore, IPT_KCORE);

	if (error)
		return error;
	patches_open(&kcore);
	progress_begin("copying the kernel's code", IPT_KERNEL_STEPS, false);
	error = ipt_kernel_save_text(fd, IPT_KALLSYMS, IPT_KCORE, progress_add);
	progress_hide();
	if (error) {
		patches_close();
		ipt_kcore_close(&kcore);
	}
	return error;
}

void copies_save_kernel(void)
{
	int fd = ipt_capture_create_file(&recording.capture, CAPTURE_KERNEL);

	if (!succeeded(fd))
		return;
	has_kernel = !watch_and_copy_kernel(fd);
	if (has_kernel) {
		modules_list();
	} else {
		warn("the kernel's code will not decode without --elf: %s", iptdev_error());
		unlinkat(recording.capture.folder_fd, CAPTURE_KERNEL, 0);
	}
	close(fd);
}

void copies_save_module(const struct ipt_sideband_record *record, const char *name)
{
	if (has_kernel && !recording.is_over)
		modules_take(record, name, &kcore);
}

/* The bytes are those that gave the build id, even if the file has been replaced since. */
static void save(const struct ipt_binary *binary, const char *name)
{
	if (binary->bytes && !recording.failure)
		succeeded(ipt_capture_write_file(&recording.capture, name, binary->bytes,
						 binary->size));
}

/* A binary's owner chooses where its debug link leads, and the recorder may be root. */
static bool may_copy(const struct ipt_binary *debug_file, const struct ipt_binary *binary)
{
	const struct stat *file = &debug_file->identity;

	return (file->st_mode & 0004) || file->st_uid == binary->identity.st_uid ||
	       !binary->identity.st_uid;
}

void copies_save_binary(struct ipt_binary *binary, const char *name)
{
	const struct ipt_binary *debug_file =
		recording.saves_binaries ? ipt_binary_debug_file(binary) : NULL;

	save(binary, name);
	/* Readers look for FILE.debug first, whatever the debug file was called here. */
	if (debug_file && may_copy(debug_file, binary)) {
		char *debug_name = text_of("%s.debug", name);

		save(debug_file, debug_name);
		free(debug_name);
	}
}
