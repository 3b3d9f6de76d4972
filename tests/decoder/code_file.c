// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code_file.h"

#define PAGE 4096

bool write_code_file(const char *path, uint64_t address, const uint8_t *code, size_t size)
{
	const struct {
		Elf64_Ehdr file;
		Elf64_Phdr segment;
	} head = {
		.file = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_type = ET_EXEC,
			.e_machine = EM_X86_64,
			.e_version = EV_CURRENT,
			.e_entry = address,
			.e_phoff = sizeof(Elf64_Ehdr),
			.e_ehsize = sizeof(Elf64_Ehdr),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 1,
		},
		.segment = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_X,
			.p_offset = PAGE + address % PAGE,
			.p_vaddr = address,
			.p_paddr = address,
			.p_filesz = size,
			.p_memsz = size,
			.p_align = PAGE,
		},
	};
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	off_t offset = (off_t)head.segment.p_offset;
	bool is_written;

	if (fd < 0)
		return false;
	is_written = write(fd, &head, sizeof(head)) == sizeof(head) &&
		     pwrite(fd, code, size, offset) == (ssize_t)size &&
		     !ftruncate(fd, offset + (off_t)size);
	return !close(fd) && is_written;
}

void *map_code_file(const char *path, uint64_t address, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *mapping;

	if (fd < 0)
		return NULL;
	mapping = mmap((void *)address, size, PROT_READ | PROT_EXEC,
		       MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, PAGE);
	close(fd);
	return mapping == MAP_FAILED ? NULL : mapping;
}
