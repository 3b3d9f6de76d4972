// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * libiberty writes a symbol in several forms, with and without parameters, return type and hash.
 * A typed name is compared with each, after both have been given the same spacing.
 */
#include <ctype.h>
#include <stdint.h>

#include "lib/base/array.h"
#include "spelling.h"

/* Without this, libiberty declares a basename() that conflicts with libc's. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#define WHOLE (DMGL_PARAMS | DMGL_ANSI)
#define OPERATOR "operator"
#define ANONYMOUS "(anonymous namespace)::"

static bool is_mangled(const char *symbol)
{
	return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static char *demangle(const char *symbol, int options)
{
	char *name;

	if (!is_mangled(symbol))
		return NULL;
	/* Rust's legacy names are valid C++ names too, so Rust is tried first. */
	name = rust_demangle(symbol, options & DMGL_VERBOSE);
	/* Without parameters, libiberty would drop a suffix such as .avx2 as well. */
	if (!name)
		name = cplus_demangle_v3(symbol, strchr(symbol, '.') ? options | WHOLE : options);
	return name;
}

char *ipt_demangle(const char *symbol, bool with_parameters)
{
	return demangle(symbol, with_parameters ? WHOLE : DMGL_NO_OPTS);
}

static bool begins(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

static bool is_letter(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (is_letter(text[length]))
		length++;
	return length;
}

static const char *after_space(const char *text)
{
	return text + strspn(text, IPT_SPACE);
}

/* Returns the length of a name such as "operator <<" at @text, or 0. */
static size_t operator_length(const char *text)
{
	static const char signs[][4] = {
		"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "==", "!=", "&&",
		"||",  "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^="
	};
	const char *sign, *next;

	if (!begins(text, OPERATOR))
		return 0;
	sign = after_space(text + strlen(OPERATOR));
	if (!*sign)
		return 0;
	for (size_t n = 0; n < sizeof(signs) / sizeof(*signs); n++)
		if (begins(sign, signs[n]))
			return sign + strlen(signs[n]) - text;
	next = after_space(sign + 1);
	if ((*sign == '(' && *next == ')') || (*sign == '[' && *next == ']'))
		return next + 1 - text;
	/* In C, a function can be called "operator" and be given a size. */
	if (isdigit((unsigned char)*next))
		return 0;
	return strchr("+-*/%^&|~!=<>,", *sign) ? sign + 1 - text : 0;
}

/* Returns the length of the operator's name, word or arrow at @text, or else 1. */
static size_t token_length(const char *text)
{
	size_t length = operator_length(text);

	if (!length)
		length = word_length(text);
	if (length)
		return length;
	return begins(text, "->") ? 2 : 1;
}

/* Inside other brackets, an angle bracket can be a comparison, and so is not counted. */
static size_t group_length(const char *text)
{
	int depth = 0, angles = 0;

	for (const char *at = text; *at; at += token_length(at)) {
		if (strchr("([{", *at))
			depth++;
		else if (strchr(")]}", *at))
			depth--;
		else if (!depth)
			angles += (*at == '<') - (*at == '>');
		if (depth < 0)
			break;
		if (!depth && !angles)
			return at + 1 - text;
	}
	return 1;
}

size_t ipt_spelling_step(const char *text)
{
	if (!*text)
		return 0;
	return strchr("([{<", *text) ? group_length(text) : token_length(text);
}

size_t ipt_spelling_span(const char *text, const char *separators)
{
	size_t at = 0;

	while (!strchr(separators, text[at]))
		at += ipt_spelling_step(text + at);
	return at;
}

/* A space stays only between two words, and always follows an operator's name. */
static char *put_token(const char *start, char *end, const char *token, size_t length)
{
	if (end > start && is_letter(end[-1]) && is_letter(*token))
		*end++ = ' ';
	for (size_t n = 0; n < length; n++)
		if (!strchr(IPT_SPACE, token[n]))
			*end++ = token[n];
	if (operator_length(token))
		*end++ = ' ';
	return end;
}

/* Tells whether a token adds nothing: void in "(void)", or "::" at the start or before a "<". */
static bool is_redundant(const char *token, size_t length, char before)
{
	if (begins(token, "::"))
		return !before || *after_space(token + 2) == '<';
	return before == '(' && length == 4 && begins(token, "void") &&
	       *after_space(token + 4) == ')';
}

char *ipt_spelling_normalize(const char *name)
{
	char *start = calloc(2, strlen(name) + 1), *end = start;
	/* Each open bracket has a bit, which is set while a const waits for its type to end. */
	uint64_t waiting = 0;
	size_t length;

	if (!start)
		return NULL;
	for (name = after_space(name); *name; name = after_space(name + length)) {
		const char *before = end > start ? end - 1 : "";

		length = begins(name, "::") ? 2 : token_length(name);
		if (is_redundant(name, length, *before))
			continue;
		if (length == 5 && begins(name, "const") && *before && strchr("(<,", *before)) {
			waiting |= 1;
			continue;
		}
		if ((waiting & 1) && strchr("*&,)>", *name)) {
			end = put_token(start, end, "const", 5);
			waiting--;
		}
		if (strchr("(<", *name))
			waiting <<= 1;
		else if (strchr(")>", *name))
			waiting >>= 1;
		end = put_token(start, end, name, length);
	}
	return start;
}

/* Returns the length of what may be left out at @name, which is not the start of a Rust type. */
static size_t optional_length(const char *name)
{
	size_t length;

	if (begins(name, ANONYMOUS))
		return strlen(ANONYMOUS);
	length = *name == '<' || begins(name, "[abi:") ? group_length(name) : 0;
	return length > 1 ? length : 0;
}

/* Tells whether @typed is @name without some of its optional parts or last qualifiers. */
static bool is_shortened(const char *typed, const char *name)
{
	char last = '\0';

	while (*name) {
		size_t length = *typed == *name ? 0 : optional_length(name);

		if (!*typed && last == ')')
			return !strpbrk(name, "(:[");
		if (*typed == *name) {
			last = *typed++;
			name++;
		} else if (length && (last || *name != '<')) {
			name += length;
		} else {
			return false;
		}
	}
	return !*typed;
}

/* Turns Rust's "<Type>::f" and "<Type as Trait>::f" into "Type::f". */
static bool unwrap_type(char *name)
{
	size_t end = *name == '<' ? group_length(name) : 0, at = 1;

	if (end < 2)
		return false;
	while (at < end - 1 && !begins(name + at, " as "))
		at += ipt_spelling_step(name + at);
	if (at >= end)
		return false;
	memmove(name, name + 1, at - 1);
	memmove(name + at - 1, name + end, strlen(name + end) + 1);
	return true;
}

static int fit_name(const char *typed, const char *name)
{
	char *normal = ipt_spelling_normalize(name);
	int fit = IPT_FIT_NONE;

	if (!normal)
		return ipt_fail_memory();
	if (!strcmp(typed, normal))
		fit = IPT_FIT_WHOLE;
	else if (is_shortened(typed, normal))
		fit = IPT_FIT_SHORTENED;
	free(normal);
	return fit;
}

static int at_most_shortened(int fit)
{
	return fit == IPT_FIT_WHOLE ? IPT_FIT_SHORTENED : fit;
}

static int fit_form(const char *typed, const char *symbol, int options)
{
	char *name = demangle(symbol, options);
	int fit = name ? fit_name(typed, name) : IPT_FIT_NONE;

	if (!fit && name && unwrap_type(name))
		fit = at_most_shortened(fit_name(typed, name));
	free(name);
	return fit;
}

/* Every form of a name has the words before its first bracket. This spares most symbols. */
static bool has_first_words(const char *typed, const char *symbol)
{
	char *name = demangle(symbol, DMGL_NO_OPTS);
	const char *at = name;
	bool has_all = name;

	while (has_all && *at && !strchr("([{<", *at)) {
		size_t length = word_length(at);

		has_all = memmem(typed, strlen(typed), at, length);
		at += length ? length : 1;
	}
	free(name);
	return has_all;
}

static int fit_symbol(const char *typed, const char *symbol)
{
	/* The verbose forms are those of c++filt, and have Rust's hashes. */
	static const int forms[] = { WHOLE, WHOLE | DMGL_RET_DROP, DMGL_NO_OPTS };
	int best = IPT_FIT_NONE;

	if (!is_mangled(symbol))
		return strcmp(typed, symbol) != 0 ? IPT_FIT_NONE : IPT_FIT_WHOLE;
	if (!has_first_words(typed, symbol))
		return IPT_FIT_NONE;
	for (size_t n = 0; n < 2 * sizeof(forms) / sizeof(*forms); n++) {
		int fit = fit_form(typed, symbol, forms[n / 2] | (n % 2 ? DMGL_VERBOSE : 0));

		if (fit < 0 || (fit == IPT_FIT_WHOLE && forms[n / 2] == WHOLE))
			return fit;
		if (fit)
			best = IPT_FIT_SHORTENED;
	}
	return best;
}

static bool has_suffix(const char *name, const char *suffix)
{
	for (; (name = strstr(name, suffix)); name++)
		if (name[-1] != '.' && strchr(".]", name[strlen(suffix)]))
			return true;
	return false;
}

static bool is_split_off(const char *name)
{
	return *name && (has_suffix(name + 1, ".cold") || has_suffix(name + 1, ".part"));
}

/* Returns the length of @symbol without the suffixes that mark a compiler's copy of a function. */
static size_t original_length(const char *symbol)
{
	static const char suffixes[][12] = { ".isra.", ".constprop.", ".lto_priv.", ".llvm.",
					     ".__uniq." };
	const char *dot;

	for (dot = strchrnul(symbol, '.'); *dot; dot = strchrnul(dot + 1, '.'))
		for (size_t n = 0; n < sizeof(suffixes) / sizeof(*suffixes); n++)
			if (begins(dot, suffixes[n]) &&
			    isdigit((unsigned char)dot[strlen(suffixes[n])]))
				return dot - symbol;
	return dot - symbol;
}

int ipt_spelling_fit(const char *typed, const char *symbol)
{
	size_t length = original_length(symbol);
	char *original;
	int fit;

	if (is_split_off(symbol))
		return is_split_off(typed) ? fit_symbol(typed, symbol) : IPT_FIT_NONE;
	fit = fit_symbol(typed, symbol);
	if (fit || !symbol[length])
		return fit;
	original = strndup(symbol, length);
	fit = original ? at_most_shortened(fit_symbol(typed, original)) : ipt_fail_memory();
	free(original);
	return fit;
}

size_t ipt_length_without_piece(const char *symbol)
{
	static const char *const suffixes[] = { ".cold", ".eh", ".__part" };

	for (const char *at = symbol; (at = strchr(at, '.')); at++) {
		for (size_t n = 0; n < sizeof(suffixes) / sizeof(*suffixes); n++) {
			size_t length = strlen(suffixes[n]);

			if (strncmp(at, suffixes[n], length) != 0)
				continue;
			if (!at[length] || (at[length] == '.' && isdigit((uint8_t)at[length + 1])))
				return at - symbol;
		}
	}
	return strlen(symbol);
}
