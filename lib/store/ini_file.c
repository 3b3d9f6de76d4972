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

/* A file on its way to inih, and why reading it has had to stop. */
struct source {
	FILE *file;
	int line;
	bool is_too_long;
};

/* Passes over what does not fit of a line that nobody reads. Returns false for any other line. */
static bool skip_rest(FILE *file, const char *text)
{
	int next = getc(file);

	if (next != EOF && next != '\n' && *text != ';' && *text != '#' &&
	    strncasecmp(text, "description", strlen("description")) != 0 &&
	    strncasecmp(text, "buffers", strlen("buffers")) != 0)
		return false;
	while (next != EOF && next != '\n')
		next = getc(file);
	return true;
}

/*
 * Gives inih a line without what it would misread. It would take an indented line for the rest of
 * the value before it, the end of a long line for another line, and the colon in a key such as
 * "TRCIDR0(id:0x78)" for the key's end.
 */
static char *read_line(char *line, int room, void *context)
{
	struct source *source = context;
	char *text, *remark, *end;

	/* Newer versions of inih refuse a line that fills their buffer, so one byte stays free. */
	if (!fgets(line, room - 1, source->file))
		return NULL;
	source->line++;
	text = line + strspn(line, " \t");
	source->is_too_long = (int)strlen(line) == room - 2 && !strchr(line, '\n') &&
			      !skip_rest(source->file, text);
	if (source->is_too_long)
		return NULL;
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

static bool is_utf16(int fd)
{
	uint16_t mark = 0;

	return pread(fd, &mark, sizeof(mark), 0) > 0 && (mark == 0xfeff || mark == 0xfffe);
}

static int parse(struct ipt_ini *ini, FILE *file)
{
	struct source source = { .file = file };
	int line;

	if (is_utf16(fileno(file)))
		return ipt_fail(-ENOTSUP,
				"%s is in UTF-16; convert it with iconv -f UTF-16 -t UTF-8",
				ini->path);
	line = ini_parse_stream(read_line, &source, add_entry, ini);
	if (line)
		return ipt_fail(-EINVAL, "%s, line %d: this is neither [SECTION] nor KEY=VALUE",
				ini->path, line);
	if (source.is_too_long)
		return ipt_fail(-EINVAL, "%s, line %d: this is longer than %d bytes", ini->path,
				source.line, INI_MAX_LINE - 2);
	return 0;
}

int ipt_ini_read(struct ipt_ini *ini, char *path)
{
	struct stat about;
	FILE *file;
	int fd, error;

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
	error = parse(ini, file);
	fclose(file);
	return error;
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
