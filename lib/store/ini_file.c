// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>

#include <ini.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/array.h"
#include "file.h"
#include "ini_file.h"

/* Looking up is linear, so the size is bounded. Real files have a few kilobytes. */
#define MOST_BYTES (256 << 10)

/*
 * Gives inih a line without what it would misread. It would take an indented line for the rest of
 * the value before it, and the colon in a key such as "TRCIDR0(id:0x78)" for the key's end.
 */
static char *read_line(char *line, int room, void *file)
{
	char *text, *remark, *end;

	if (!fgets(line, room, file))
		return NULL;
	text = line + strspn(line, " \t");
	remark = text + strcspn(text, "[=(");
	end = *remark == '(' ? strchr(remark, ')') : NULL;
	if (end)
		memset(remark, ' ', end - remark + 1);
	return memmove(line, text, strlen(text) + 1);
}

static int add_entry(void *context, const char *section, const char *key, const char *value)
{
	struct ipt_ini *ini = context;
	struct ipt_ini_entry *entry = IPT_APPEND(ini->entries, ini->count);
	size_t length = strlen(value);
	size_t quotes = length >= 2 && value[0] == '"' && value[length - 1] == '"';

	if (!entry)
		return 0;
	*entry = (struct ipt_ini_entry){ strdup(section), strdup(key),
					 strndup(value + quotes, length - 2 * quotes) };
	return entry->section && entry->key && entry->value;
}

int ipt_ini_read(struct ipt_ini *ini, char *path)
{
	struct stat about;
	FILE *file;
	int fd, line;

	*ini = (struct ipt_ini){ .path = path };
	if (!path)
		return ipt_fail_memory();
	fd = ipt_open_plain_file(ini->path);
	if (fd < 0)
		return fd;
	file = !fstat(fd, &about) && about.st_size <= MOST_BYTES ? fdopen(fd, "r") : NULL;
	if (!file) {
		close(fd);
		return ipt_fail(-EFBIG, "%s is larger than %d KiB", ini->path, MOST_BYTES >> 10);
	}
	line = ini_parse_stream(read_line, file, add_entry, ini);
	fclose(file);
	return line ? ipt_fail(-EINVAL,
			       "%s, line %d: this is too long, or neither [SECTION] nor KEY=VALUE",
			       ini->path, line) :
		      0;
}

const char *ipt_ini_text(const struct ipt_ini *ini, const char *section, const char *key)
{
	for (size_t n = 0; n < ini->count; n++)
		if (!strcasecmp(ini->entries[n].key, key) &&
		    !strcasecmp(ini->entries[n].section, section))
			return ini->entries[n].value;
	return "";
}

int ipt_ini_number(const struct ipt_ini *ini, const char *section, const char *key,
		   uint64_t *number)
{
	const char *text = ipt_ini_text(ini, section, key);
	char *end;

	if (!*text)
		return 0;
	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) != 0 ? 10 : 16);
	if (errno || *end || !isdigit((unsigned char)*text))
		return ipt_fail(-EINVAL, "%s: %s in [%s] is not a number: '%s'", ini->path, key,
				section, text);
	return 0;
}

void ipt_ini_free(struct ipt_ini *ini)
{
	for (size_t n = 0; n < ini->count; n++) {
		free(ini->entries[n].section);
		free(ini->entries[n].key);
		free(ini->entries[n].value);
	}
	free(ini->entries);
	free(ini->path);
	*ini = (struct ipt_ini){};
}
