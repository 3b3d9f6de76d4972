// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Reads a constant register of the HPET, while a child changes the machine's physical memory map
 * as Linux does when it sizes PCI devices at boot. Prints how many reads gave another value.
 * It is only for a guest on QEMU's i440FX.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define HOST_BRIDGE "/sys/bus/pci/devices/0000:00:00.0/config"
/* The host bridge's register PAM3 sends each of two unused 16 KiB blocks to RAM or to PCI. */
#define PAM3 0x5c
#define FIRST_BLOCK_IS_RAM 0x03
#define CHANGES 10000
/* The high half of the HPET's first register. */
#define VENDOR_INTEL 0x8086

static void change_the_map(void)
{
	int bridge = open(HOST_BRIDGE, O_WRONLY);

	for (int n = 0; n < CHANGES; n++) {
		uint8_t routing = n % 2 ? 0 : FIRST_BLOCK_IS_RAM;

		if (pwrite(bridge, &routing, 1, PAM3) != 1)
			err(1, HOST_BRIDGE);
	}
}

int main(void)
{
	const volatile uint32_t *hpet =
		mmap(NULL, 4096, PROT_READ, MAP_SHARED, open("/dev/hpet", O_RDONLY), 0);
	unsigned long wrong = 0;
	int status = 0;
	pid_t child;

	if (hpet == MAP_FAILED)
		err(1, "/dev/hpet");
	child = fork();
	if (child < 0)
		err(1, "fork");
	if (!child) {
		change_the_map();
		return 0;
	}
	while (!waitpid(child, &status, WNOHANG))
		for (int n = 0; n < 1000; n++)
			wrong += *hpet >> 16 != VENDOR_INTEL;
	printf("%lu wrong reads\n", wrong);
	return status != 0;
}
