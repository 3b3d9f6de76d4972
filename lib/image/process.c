// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "process.h"

static int copy_mapping(struct ipt_process_code *code, size_t number, int memory)
{
	const struct ipt_mapping *mapping = &code->maps.list[number];
	struct ipt_region *region = &code->regions[number];
	uint8_t *bytes = malloc(mapping->end - mapping->start);
	ssize_t got;

	if (!bytes)
		return ipt_fail_memory();
	got = pread(memory, bytes, mapping->end - mapping->start, (off_t)mapping->start);
	*region = (struct ipt_region){
		.start = mapping->start,
		.offset = mapping->offset,
		.path = mapping->path,
		.build_id = "",
		.bytes = bytes,
		.size = got > 0 ? got : 0,
	};
	region->end = region->start + region->size;
	return region->size ? ipt_image_map(&code->pool, &code->image, region) : 0;
}

int ipt_process_code_copy(struct ipt_process_code *code, pid_t pid)
{
	char path[32];
	int memory, error;

	*code = (struct ipt_process_code){};
	error = ipt_maps_read(&code->maps, pid);
	if (error)
		return error;
	code->regions = calloc(code->maps.count + 1, sizeof(*code->regions));
	if (!code->regions)
		return ipt_fail_memory();
	snprintf(path, sizeof(path), "/proc/%d/mem", pid);
	memory = open(path, O_RDONLY | O_CLOEXEC);
	if (memory < 0)
		return ipt_fail_errno(path);
	for (size_t n = 0; n < code->maps.count && !error; n++)
		error = copy_mapping(code, n, memory);
	close(memory);
	return error;
}

void ipt_process_code_free(struct ipt_process_code *code)
{
	for (size_t n = 0; code->regions && n < code->maps.count; n++)
		free((void *)code->regions[n].bytes);
	free(code->regions);
	ipt_image_pool_free(&code->pool);
	ipt_maps_free(&code->maps);
	*code = (struct ipt_process_code){};
}
