// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>
#include <elf.h>

#include "lib/base/array.h"
#include "jit.h"

#define DUMP_MAGIC 0x4a695444
#define DUMP_HAS_TSC_TIMES 1
#define DUMP_LOAD 0
#define DUMP_MOVE 1

struct dump_header {
	uint32_t magic;
	uint32_t version;
	uint32_t size;
	uint32_t machine;
	uint32_t padding;
	uint32_t pid;
	uint64_t time;
	uint64_t flags;
};

struct dump_prefix {
	uint32_t type;
	uint32_t size;
	uint64_t time;
};

/* The name follows, with a NUL. The code is at the record's end. */
struct dump_load {
	struct dump_prefix prefix;
	uint32_t pid, tid;
	uint64_t mapping, address, size, index;
};

struct dump_move {
	struct dump_prefix prefix;
	uint32_t pid, tid;
	uint64_t mapping, from, to, size, index;
};

static struct ipt_jit_function *function_of(const struct ipt_visible *visible)
{
	return (struct ipt_jit_function *)visible->region;
}

static bool is_repeat(const struct ipt_visible *old, const struct ipt_jit_function *added)
{
	const struct ipt_region *a = old->region, *b = &added->region;

	return old->start == b->start && old->end == b->end && a->start == b->start &&
	       a->end == b->end && !strcmp(function_of(old)->function.name, added->function.name) &&
	       (!b->bytes || !memcmp(a->bytes, b->bytes, b->size));
}

/* Returns 0, -ENOMEM, or -EBADMSG if the function is not in user space. @jit has room for it. */
static int add_function(struct ipt_jit *jit, uint64_t address, uint64_t size, const char *name,
			const uint8_t *bytes, uint64_t time, bool is_moved)
{
	struct ipt_jit_function *added = &jit->functions[jit->count];
	struct ipt_visible old = { .end = address };

	if (address > INT64_MAX || size > INT64_MAX - address)
		return -EBADMSG;
	*added = (struct ipt_jit_function){
		.region = { .start = address,
			    .end = address + size,
			    .path = "",
			    .build_id = "",
			    .bytes = bytes,
			    .size = bytes ? size : 0,
			    .function = *name ? &added->function : NULL,
			    .uncertain = is_moved ? jit->uncertain : NULL },
		.function = { name, name, size },
		.time = time,
	};
	if (!size ||
	    (!is_moved && ipt_image_find(&jit->image, address, &old) && is_repeat(&old, added)))
		return 0;
	for (old.end = address; old.end < added->region.end &&
				ipt_image_next(&jit->image, old.end, &old) &&
				old.start < added->region.end;) {
		function_of(&old)->region.uncertain = jit->uncertain;
		added->region.uncertain = jit->uncertain;
	}
	jit->count++;
	return ipt_image_amend(&jit->pool, &jit->image, &added->region) ? ipt_fail_memory() : 0;
}

static int take_load(struct ipt_jit *jit, const uint8_t *record, size_t size)
{
	struct dump_load load;

	if (size <= sizeof(load))
		return -EBADMSG;
	memcpy(&load, record, sizeof(load));
	if (load.size >= size - sizeof(load) ||
	    !memchr(record + sizeof(load), '\0', size - sizeof(load) - load.size))
		return -EBADMSG;
	return add_function(jit, load.address, load.size, (const char *)record + sizeof(load),
			    record + size - load.size, load.prefix.time, false);
}

/* A JIT fixes the relative branches in code that it moves, and does not dump the new bytes. */
static int take_move(struct ipt_jit *jit, const uint8_t *record, size_t size)
{
	const struct ipt_jit_function *moved;
	struct dump_move move;
	struct ipt_visible old;

	if (size < sizeof(move))
		return -EBADMSG;
	memcpy(&move, record, sizeof(move));
	if (!ipt_image_find(&jit->image, move.from, &old) || old.region->start != move.from ||
	    old.region->size < move.size)
		return -EBADMSG;
	moved = function_of(&old);
	return add_function(jit, move.to, move.size, moved->function.name, moved->region.bytes,
			    move.prefix.time, true);
}

/* Returns false if no whole record lies at @offset. */
static bool read_prefix(const uint8_t *bytes, size_t size, size_t offset,
			struct dump_prefix *prefix)
{
	if (size - offset < sizeof(*prefix))
		return false;
	memcpy(prefix, bytes + offset, sizeof(*prefix));
	return prefix->size >= sizeof(*prefix) && prefix->size <= size - offset;
}

static int read_header(const uint8_t *bytes, size_t size, struct dump_header *header)
{
	if (size < sizeof(*header))
		return ipt_fail(-EBADMSG, "the jitdump ends before its first record");
	memcpy(header, bytes, sizeof(*header));
	if (header->magic != DUMP_MAGIC || header->size < sizeof(*header) || header->size > size)
		return ipt_fail(-EBADMSG, "this is not a jitdump");
	if (header->version > 2 || (header->flags & ~(uint64_t)DUMP_HAS_TSC_TIMES) ||
	    (header->machine != EM_X86_64 && header->machine != EM_386))
		return ipt_fail(-EBADMSG, "the jitdump has an unknown version, flag or machine");
	return 0;
}

int ipt_jit_read_dump(struct ipt_jit *jit, const uint8_t *bytes, size_t size)
{
	struct dump_header header = {};
	struct dump_prefix prefix;
	size_t offset, most = 1;
	int error = read_header(bytes, size, &header);

	if (error)
		return error;
	jit->has_tsc_times = header.flags & DUMP_HAS_TSC_TIMES;
	for (offset = header.size; read_prefix(bytes, size, offset, &prefix); offset += prefix.size)
		most += prefix.type <= DUMP_MOVE && prefix.size > sizeof(struct dump_load);
	jit->functions = calloc(most, sizeof(*jit->functions));
	if (!jit->functions)
		return ipt_fail_memory();
	for (offset = header.size; read_prefix(bytes, size, offset, &prefix);
	     offset += prefix.size) {
		if (prefix.type == DUMP_LOAD)
			error = take_load(jit, bytes + offset, prefix.size);
		else if (prefix.type == DUMP_MOVE)
			error = take_move(jit, bytes + offset, prefix.size);
		if (error)
			break;
	}
	if (error == -ENOMEM || offset == size)
		return error;
	ipt_jit_doubt_all(jit);
	return ipt_fail(-EBADMSG, "the jitdump is %s at offset %zu, so all its code is uncertain",
			error ? "damaged" : "cut short", offset);
}

/* Reads a number and the blanks after it. */
static bool read_hex(char **text, uint64_t *value)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*value = strtoull(*text, text, 16);
	if (!isblank((unsigned char)**text))
		return false;
	*text += strspn(*text, " \t");
	return true;
}

static int take_line(struct ipt_jit *jit, char *line)
{
	uint64_t address, size;

	if (!*line)
		return 0;
	if (!read_hex(&line, &address) || !read_hex(&line, &size))
		return -EBADMSG;
	return add_function(jit, address, size, line, NULL, 0, false);
}

int ipt_jit_read_map(struct ipt_jit *jit, const uint8_t *bytes, size_t size)
{
	size_t most = 1, number = 0, first_bad = 0;
	char *line, *end;

	if (!size)
		return 0;
	for (size_t n = 1; n < size; n++)
		most += bytes[n] == '\n' && bytes[n - 1] != '\n';
	jit->functions = calloc(most, sizeof(*jit->functions));
	jit->text = malloc(size);
	if (!jit->functions || !jit->text)
		return ipt_fail_memory();
	memcpy(jit->text, bytes, size);
	/* Each line stands alone, so those after a bad one are still of use. */
	for (line = jit->text; (end = memchr(line, '\n', jit->text + size - line));
	     line = end + 1) {
		int error;

		*end = '\0';
		number++;
		error = take_line(jit, line);
		if (error == -ENOMEM)
			return error;
		if (error && !first_bad)
			first_bad = number;
	}
	if (!first_bad && line == jit->text + size)
		return 0;
	ipt_jit_doubt_all(jit);
	return ipt_fail(-EBADMSG, "line %zu of the perf map %s, so all its names are uncertain",
			first_bad ? first_bad : number + 1,
			first_bad ? "is not START SIZE NAME" : "is cut short");
}

void ipt_jit_doubt_all(struct ipt_jit *jit)
{
	for (size_t n = 0; n < jit->count; n++)
		jit->functions[n].region.uncertain = jit->uncertain;
}

void ipt_jit_free(struct ipt_jit *jit)
{
	ipt_image_pool_free(&jit->pool);
	free(jit->functions);
	free(jit->text);
	*jit = (struct ipt_jit){};
}
