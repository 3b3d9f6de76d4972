// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/analysis/addresses.h"
#include "lib/image/binary.h"
#include "stack.h"

#define LARGEST_SOURCE (64 << 20)
#define LONGEST_SOURCE_TEXT 100

struct frames {
	/* How many have been passed, and which of them are not printed. */
	uint64_t count;
	uint64_t hidden_from;
	uint64_t hidden_to;
};

void print_place(const struct iptflow_code *code, uint64_t address)
{
	const struct iptflow_inlined *inlined = iptflow_inlined(input, code, address, NULL);

	if (inlined)
		print_and_free("", label_inlined(inlined->function));
	print_and_free(inlined ? " in " : "", label_name(code, address));
	print_and_free(" at ", label_source(code, address));
}

static bool is_hidden(const struct frames *frames)
{
	return frames->count >= frames->hidden_from && frames->count < frames->hidden_to;
}

/* Takes over @name and @source. */
static void print_frame(struct frames *frames, char *name, char *source)
{
	printf("  #%-3lu", frames->count);
	print_and_free("", name);
	print_and_free(" at ", source);
	putchar('\n');
}

/* Each inlined function has the line of the one inside it, at which it calls that. */
static void print_frames_at(struct frames *frames, const struct iptflow_code *code,
			    uint64_t address)
{
	const struct iptflow_inlined *inlined = iptflow_inlined(input, code, address, NULL);
	const struct iptflow_inlined *inner = NULL;

	do {
		if (frames->count == frames->hidden_from && frames->hidden_to != UINT64_MAX)
			printf("  [%lu more frames]\n", frames->hidden_to - frames->hidden_from);
		if (!is_hidden(frames))
			print_frame(frames,
				    inlined ? label_inlined(inlined->function) :
					      label_name(code, address),
				    inner ? label_call_site(code, 0, inner) :
					    label_source(code, address));
		frames->count++;
		inner = inlined;
		inlined = inlined ? inlined->outer : NULL;
	} while (inner);
}

static bool is_stub(const struct ipt_backtrace *call)
{
	return ipt_is_stub(iptflow_locate(input, call->code, call->address).function);
}

static void print_note(const struct frames *frames, const char *text)
{
	if (!is_hidden(frames))
		printf("  [%s]\n", text);
}

static void print_frames(struct frames *frames, const struct iptflow_code *code, uint64_t address,
			 const struct ipt_backtrace *stack)
{
	bool is_whole = false;

	print_frames_at(frames, code, address);
	for (; stack; stack = stack->caller) {
		if ((stack->marks & IPTFLOW_MARK_ENTRY) && stack->from)
			print_note(frames, "entered by a signal, an interrupt or untraced code");
		if (stack->from && !(stack->caller && is_stub(stack->caller)))
			print_frames_at(frames, stack->code, stack->from);
		if (stack->caller && (!stack->from || (stack->marks & ~stack->caller->marks &
						       IPTFLOW_MARK_UNKNOWN_DEPTH)))
			print_note(frames, "calls may be missing here");
		is_whole = !stack->from && !(stack->marks & IPTFLOW_MARK_UNKNOWN_DEPTH);
	}
	if (!is_whole)
		print_note(frames, "the trace shows no call of this");
}

void print_stack(const struct iptflow_code *code, uint64_t address,
		 const struct ipt_backtrace *stack, unsigned int most)
{
	struct frames all = { .hidden_to = UINT64_MAX }, shown = { .hidden_from = UINT64_MAX };

	print_frames(&all, code, address, stack);
	if (all.count > most + 1) {
		shown.hidden_from = most - most / 8;
		shown.hidden_to = all.count - most / 8;
	}
	print_frames(&shown, code, address, stack);
}

/* The path comes from a traced file, so it could lead to a device or a pipe. */
static FILE *open_source(const char *path)
{
	int place = open(path, O_PATH | O_CLOEXEC);
	FILE *file = NULL;
	struct stat about;
	char link[32];

	if (place < 0)
		return NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
	if (!fstat(place, &about) && S_ISREG(about.st_mode) && about.st_size &&
	    about.st_size <= LARGEST_SOURCE)
		file = fopen(link, "re");
	close(place);
	return file;
}

/* Only the file that ran tells when it was built. A copy of it has the time of the copying. */
static bool get_build_time(const struct iptflow_code *code, uint64_t address, struct timespec *time)
{
	const char *path = iptflow_locate(input, code, address).file ?: "";
	struct ipt_binary *used = must(ipt_binary_open(iptflow_binary(code, address).path));
	struct ipt_binary *original = must(ipt_binary_open(path));
	bool is_same = !strcmp(used->path, path) ||
		       (*used->build_id && !strcmp(used->build_id, original->build_id));
	struct stat about;

	ipt_binary_close(original);
	ipt_binary_close(used);
	if (!is_same || stat(path, &about))
		return false;
	*time = about.st_mtim;
	return true;
}

static bool may_have_changed(FILE *source, const struct iptflow_code *code, uint64_t address)
{
	struct timespec built;
	struct stat about;

	if (!get_build_time(code, address, &built) || fstat(fileno(source), &about))
		return true;
	if (about.st_mtim.tv_sec != built.tv_sec)
		return about.st_mtim.tv_sec > built.tv_sec;
	return about.st_mtim.tv_nsec > built.tv_nsec;
}

void print_source_text(const struct iptflow_code *code, uint64_t address)
{
	int line;
	const char *path = iptflow_source(input, code, address, &line);
	FILE *file = path ? open_source(path) : NULL;
	char *text = NULL;
	size_t room = 0;

	if (!file)
		return;
	while (line > 0 && getline(&text, &room, file) > 0)
		line--;
	if (!line && text) {
		for (char *tab = text; (tab = strchr(tab, '\t'));)
			*tab = ' ';
		fputs(may_have_changed(file, code, address) ? ":  [file may have changed]" : ":",
		      stdout);
		print_and_free("  ", text_of("%.*s", LONGEST_SOURCE_TEXT, trim(text)));
	}
	free(text);
	fclose(file);
}
