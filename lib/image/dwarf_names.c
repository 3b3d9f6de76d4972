// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <errno.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dwarf_names.h"
#include "lib/base/array.h"
#include "lib/base/search.h"
#include "spelling.h"

/* Longer chains of references, and scopes beyond this many, are not followed. */
#define MOST_STEPS 32

struct kept_function {
	struct ipt_dwarf_function public;
	/* The function's name, unless that is its symbol. */
	char *name;
	int column;
	/* The declaration itself if nothing else tells it from others, and otherwise NULL. */
	const void *entry;
};

/* Many copies refer to one entry as their origin, and that is slow to read. */
struct known_origin {
	const void *entry;
	const struct iptflow_function *function;
};

/* An entry does not say which one it lies in, and a search along its siblings is slow. */
struct known_scope {
	const void *entry;
	Dwarf_Die *children;
	size_t count;
};

static int compare_paths(const void *left, const void *right)
{
	return strcmp(left, right);
}

const char *ipt_dwarf_path(struct ipt_dwarf_names *names, Dwarf_Die *unit, const char *path)
{
	Dwarf_Attribute attribute;
	const char *folder;
	char *joined, **kept;

	if (!path || *path == '/')
		return path;
	folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	if (!folder || *folder != '/' || asprintf(&joined, "%s/%s", folder, path) < 0)
		return path;
	kept = tsearch(joined, &names->paths, compare_paths);
	if (!kept || *kept != joined)
		free(joined);
	return kept ? *kept : path;
}

static int compare_pointers(const void *a, const void *b)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* A struct known_origin and a struct known_scope both have their entry first. */
static int compare_entries(const void *left, const void *right)
{
	return compare_pointers(*(const void *const *)left, *(const void *const *)right);
}

static int compare_functions(const void *left, const void *right)
{
	const struct kept_function *a = left, *b = right;
	int order = strcmp(a->public.function.symbol, b->public.function.symbol);

	order = order ?: strcmp(a->public.function.name, b->public.function.name);
	order = order ?: strcmp(a->public.file ?: "", b->public.file ?: "");
	order = order ?: (a->public.line > b->public.line) - (a->public.line < b->public.line);
	order = order ?: (a->column > b->column) - (a->column < b->column);
	return order ?: compare_pointers(a->entry, b->entry);
}

/* Follows the references from a copy to its function, and from there to the first declaration. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
	Dwarf_Attribute attribute;
	Dwarf_Die next;

	for (int n = 0; n < MOST_STEPS; n++, entry = next)
		if (!dwarf_formref_die(dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) ?:
					       dwarf_attr(&entry, DW_AT_specification, &attribute),
				       &next))
			break;
	return entry;
}

static void free_scope(void *element)
{
	struct known_scope *scope = element;

	free(scope->children);
	free(scope);
}

/* Returns NULL without memory. */
static const struct known_scope *read_scope(struct ipt_dwarf_names *names, Dwarf_Die *entry)
{
	struct known_scope wanted = { .entry = entry->addr }, *scope;
	struct known_scope **found = tfind(&wanted, &names->scopes, compare_entries);
	Dwarf_Die child, *kept = &child;

	if (found)
		return *found;
	scope = malloc(sizeof(*scope));
	if (!scope)
		return NULL;
	*scope = wanted;
	for (int end = dwarf_child(entry, &child); !end && kept;
	     end = dwarf_siblingof(&child, &child)) {
		kept = IPT_APPEND(scope->children, scope->count);
		if (kept)
			*kept = child;
	}
	if (kept && tsearch(scope, &names->scopes, compare_entries))
		return scope;
	free_scope(scope);
	return NULL;
}

/* Replaces @entry by the one around it. Returns 1; 0 if that is the compilation unit; or -ENOMEM. */
static int go_to_scope(struct ipt_dwarf_names *names, Dwarf_Die *entry)
{
	Dwarf_Die outer;

	if (!dwarf_diecu(entry, &outer, NULL, NULL))
		return 0;
	for (bool is_nested = false;; is_nested = true) {
		const struct known_scope *scope = read_scope(names, &outer);
		size_t count;

		if (!scope)
			return -ENOMEM;
		count = IPT_COUNT_BEFORE(scope->count, n, scope->children[n].addr <= entry->addr);
		if (!count)
			return 0;
		if (scope->children[count - 1].addr == entry->addr) {
			*entry = outer;
			return is_nested;
		}
		outer = scope->children[count - 1];
	}
}

/* Puts the namespaces, classes and functions around @entry before @name. The caller frees that. */
static char *with_scopes(struct ipt_dwarf_names *names, Dwarf_Die entry, const char *name)
{
	char *whole = strdup(name);
	int found = 0;

	for (int n = 0; whole && n < MOST_STEPS && (found = go_to_scope(names, &entry)) > 0; n++) {
		int tag = dwarf_tag(&entry);
		const char *unnamed = tag == DW_TAG_namespace ? "(anonymous namespace)" :
								"{unnamed type}";
		char *inner = whole;

		if (tag == DW_TAG_lexical_block)
			continue;
		entry = declaration_of(entry);
		if (asprintf(&whole, "%s::%s", dwarf_diename(&entry) ?: unnamed, inner) < 0)
			whole = NULL;
		free(inner);
	}
	if (found >= 0)
		return whole;
	free(whole);
	return NULL;
}

/* Removes each "." and each "FOLDER/..", since units reach one header by different paths. */
static void shorten_path(char *path)
{
	char *start = path + (*path == '/'), *end = start;

	for (const char *at = start; *at;) {
		size_t length = strcspn(at, "/");
		bool is_up = !strncmp(at, "../", 3);

		length += !!at[length];
		if (is_up && end > start) {
			for (end--; end > start && end[-1] != '/';)
				end--;
		} else if (*at != '/' && strncmp(at, "./", 2) != 0) {
			end = (char *)memmove(end, at, length) + length;
			start = is_up ? end : start;
		}
		at += length;
	}
	*end = '\0';
}

/*
 * Notes where @entry is declared, if it says so. Returns false without memory. dwarf_decl_file()
 * would miss file 0 of DWARF 5, and abort for a .dwo file.
 */
static bool read_place(struct kept_function *kept, Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;
	const char *path, *folder;
	Dwarf_Files *files;
	Dwarf_Word number;
	Dwarf_Die unit;

	if (dwarf_formudata(dwarf_attr_integrate(entry, DW_AT_decl_file, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
		return true;
	errno = 0;
	if (dwarf_getsrcfiles(&unit, &files, NULL))
		return errno != ENOMEM;
	path = dwarf_filesrc(files, number, NULL, NULL);
	if (!path || dwarf_decl_line(entry, &kept->public.line))
		return true;
	dwarf_decl_column(entry, &kept->column);
	/* libdw has already joined the unit's folder to the files that lie right in it. */
	folder = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
	if (!folder || *path == '/' ||
	    (!strncmp(path, folder, strlen(folder)) && path[strlen(folder)] == '/'))
		folder = ".";
	if (asprintf(&kept->public.file, "%s/%s", *path == '/' ? "" : folder, path) < 0) {
		kept->public.file = NULL;
		return false;
	}
	shorten_path(kept->public.file);
	return true;
}

static const char *read_text(Dwarf_Die *entry, unsigned int code)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, code, &attribute));
}

static bool is_in_cxx(Dwarf_Die *entry)
{
	Dwarf_Die unit;
	int language = dwarf_srclang(dwarf_diecu(entry, &unit, NULL, NULL));

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/*
 * Fills in all that tells the function of @copy from others. Returns false without memory.
 * Compilers give no linker's name to a function of C, nor gcc to one that is local to its file.
 */
static bool describe(struct ipt_dwarf_names *names, struct kept_function *kept, Dwarf_Die *copy)
{
	const char *linked = read_text(copy, DW_AT_linkage_name) ?:
				     read_text(copy, DW_AT_MIPS_linkage_name);
	const char *symbol = linked ?: read_text(copy, DW_AT_name) ?: "??";
	bool is_local_cxx = !linked && is_in_cxx(copy);
	Dwarf_Die declaration = declaration_of(*copy), scope = declaration;
	const char *name;

	kept->name = is_local_cxx ? with_scopes(names, declaration, symbol) :
				    ipt_demangle(symbol, true);
	if ((is_local_cxx && !kept->name) || !read_place(kept, copy))
		return false;
	name = kept->name ?: symbol;
	kept->public.function = (struct iptflow_function){ .name = name, .symbol = symbol };
	/* A lambda has no place but that of its class. with_scopes() has read that scope already. */
	if (is_local_cxx && !kept->public.file && go_to_scope(names, &scope) > 0 &&
	    !read_place(kept, &scope))
		return false;
	/* Only overloads need the column, which differs between compilers. */
	if (!is_local_cxx)
		kept->column = 0;
	/* gcc gives one name to the instances of a template for all lambdas of a function. */
	if (!linked && (!kept->public.file || strstr(name, "<lambda") || strstr(name, "{unnamed")))
		kept->entry = declaration.addr;
	return true;
}

static void free_function(void *element)
{
	struct kept_function *kept = element;

	free(kept->public.file);
	free(kept->name);
	free(kept);
}

static const struct iptflow_function *keep_function(struct ipt_dwarf_names *names, Dwarf_Die *copy)
{
	struct kept_function *kept = calloc(1, sizeof(*kept)), **found = NULL;

	if (!kept)
		return NULL;
	if (describe(names, kept, copy))
		found = tsearch(kept, &names->functions, compare_functions);
	if (!found || *found != kept)
		free_function(kept);
	return found ? &(*found)->public.function : NULL;
}

const struct iptflow_function *ipt_dwarf_function(struct ipt_dwarf_names *names, Dwarf_Die *entry)
{
	struct known_origin wanted = { .entry = entry->addr }, **found, *known;
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &origin))
		wanted.entry = origin.addr;
	found = tfind(&wanted, &names->origins, compare_entries);
	if (found)
		return (*found)->function;
	known = malloc(sizeof(*known));
	if (!known)
		return NULL;
	*known = (struct known_origin){ wanted.entry, keep_function(names, entry) };
	if (known->function && tsearch(known, &names->origins, compare_entries))
		return known->function;
	free(known);
	return NULL;
}

void ipt_dwarf_names_free(struct ipt_dwarf_names *names)
{
	tdestroy(names->paths, free);
	tdestroy(names->origins, free);
	tdestroy(names->scopes, free_scope);
	tdestroy(names->functions, free_function);
}
