/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "stacks/symbols.h"

#include <dwarf.h>
#include <string.h>

#include "util/builder.h"
#include "util/text.h"

#define NAME_BYTES_MAX 120
#define ANONYMOUS "(anonymous namespace)::"
#define CALL_OPERATOR "operator()"

/* Of the C++ library, which has no header for C. */
char *demangle(const char *symbol, char *buffer, size_t *size,
	       int *status) __asm__("__cxa_demangle");

bool symbols_is_of_system(const char *path)
{
	return text_starts_with(path, "/usr/lib") ||
	       text_starts_with(path, "/lib") ||
	       text_starts_with(path, "/usr/include/") ||
	       strstr(path, "/include/c++/");
}

char *symbols_clean(const char *name)
{
	char clean[NAME_BYTES_MAX];

	text_escape(clean, sizeof(clean), name);
	return mem_strdup(clean);
}

/* "void a::b<int>::c(int) const" becomes "a::b<>::c". */
static char *shorten(const char *name)
{
	struct writer out = { 0 };
	int depth = 0;

	for (const char *at = name; *at; at++) {
		size_t operator_len = text_starts_with(at, CALL_OPERATOR) ?
					      strlen(CALL_OPERATOR) :
				      text_starts_with(at, "operator") ?
					      strcspn(at, "(") :
					      0;

		if (text_starts_with(at, ANONYMOUS)) {
			at += strlen(ANONYMOUS) - 1;
		} else if (!depth && operator_len) {
			put_raw(&out, at, operator_len);
			at += operator_len - 1;
		} else if (*at == '<' || *at == '(' || *at == '[') {
			if (!depth++ && *at == '<')
				builder_add(&out, "<>");
		} else if (*at == '>' || *at == ')' || *at == ']') {
			depth--;
		} else if (!depth && text_starts_with(at, " const")) {
			at += strlen(" const") - 1;
		} else if (!depth && *at == ' ') {
			/* What came before was the type that it returns. */
			out.len = at[1] == '[' || at[1] == '&' ? out.len : 0;
		} else if (!depth) {
			put_u8(&out, (uint8_t) *at);
		}
	}
	return builder_finish(&out);
}

char *symbols_find_function(Dwfl *modules, Dwarf_Addr address)
{
	Dwfl_Module *module = dwfl_addrmodule(modules, address);
	const char *symbol =
		module ? dwfl_module_addrname(module, address) : NULL;
	const char *file = module ? dwfl_module_info(module, NULL, NULL, NULL,
						     NULL, NULL, NULL, NULL) :
				    NULL;
	char *name, *full, *clean;

	if (symbol) {
		/* The profiling interface has the same functions under a second
		 * name. */
		symbol += text_starts_with(symbol, "PMPI_");
		name = mem_check(strndup(symbol, strcspn(symbol, "@")));
	} else {
		name = mem_printf("(%s)", file ? basename(file) : "unknown");
	}
	if (text_starts_with(name, "_Z") &&
	    (full = demangle(name, NULL, NULL, NULL))) {
		free(name);
		name = shorten(full);
		free(full);
	}
	clean = symbols_clean(name);
	free(name);
	return clean;
}

/* From a system header to the user's line that it was inlined into. */
static void leave_inlined(Dwarf_Die *unit, Dwarf_Addr address,
			  const char **file, int *line)
{
	Dwarf_Die *innermost = NULL, *scopes = NULL;
	int count = dwarf_getscopes(unit, address, &innermost) > 0 ?
			    dwarf_getscopes_die(innermost, &scopes) :
			    0;
	Dwarf_Word file_index, number;
	Dwarf_Attribute attribute;
	Dwarf_Files *files;

	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram;
	     i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine ||
		    dwarf_formudata(
			    dwarf_attr(&scopes[i], DW_AT_call_file, &attribute),
			    &file_index) ||
		    dwarf_formudata(
			    dwarf_attr(&scopes[i], DW_AT_call_line, &attribute),
			    &number) ||
		    dwarf_getsrcfiles(unit, &files, NULL))
			continue;
		if (*file && !symbols_is_of_system(*file))
			break;
		*file = dwarf_filesrc(files, file_index, NULL, NULL);
		*line = (int) number;
	}
	free(innermost);
	free(scopes);
}

char *symbols_find_line(Dwfl *modules, Dwarf_Addr address)
{
	Dwfl_Module *module = dwfl_addrmodule(modules, address);
	Dwfl_Line *entry = module ? dwfl_module_getsrc(module, address) : NULL;
	int line = 0;
	const char *file =
		entry ? dwfl_lineinfo(entry, NULL, &line, NULL, NULL, NULL) :
			NULL;
	Dwarf_Addr bias;
	Dwarf_Die *unit;
	char *name, *place;

	if (file && symbols_is_of_system(file) &&
	    (unit = dwfl_module_addrdie(module, address, &bias)))
		leave_inlined(unit, address - bias, &file, &line);
	if (!file || symbols_is_of_system(file))
		return NULL;
	name = symbols_clean(basename(file));
	place = mem_printf("%s:%d", name, line);
	free(name);
	return place;
}
