// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * loader dlopen|unlink|memfd COUNT LIBRARY...
 *
 * Loads the libraries in turn, COUNT times in all, and calls each one's step_once() before it is
 * unloaded. It can unlink each first, or load a copy that is only in memory.
 */
#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load(const char *how, const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char link[32];
	void *library;

	if (!strcmp(how, "memfd")) {
		int copy = memfd_create("library", MFD_CLOEXEC);

		sendfile(copy, fd, NULL, 1 << 20);
		close(fd);
		fd = copy;
	} else if (!strcmp(how, "unlink")) {
		unlink(path);
	}
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	library = dlopen(link, RTLD_NOW);
	close(fd);
	if (!library)
		errx(1, "%s", dlerror());
	return library;
}

int main(int argc, char **argv)
{
	for (long n = 0; argc > 3 && n < strtol(argv[2], NULL, 10); n++) {
		void *library = load(argv[1], argv[3 + n % (argc - 3)]);

		((void (*)(void))dlsym(library, "step_once"))();
		dlclose(library);
	}
	return 0;
}
