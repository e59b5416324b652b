/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "util/elf_imports.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TABLE_BYTES_MAX (64 << 20)
#define NAME_BYTES_MAX 64

struct elf {
	int fd;
	Elf64_Shdr *sections;
	size_t section_count;
};

/* NULL on failure. The caller frees it. */
static void *read_part(int fd, uint64_t offset, uint64_t len)
{
	void *part = len && len <= TABLE_BYTES_MAX ? malloc(len) : NULL;

	if (part && pread(fd, part, len, (off_t) offset) == (ssize_t) len)
		return part;
	free(part);
	return NULL;
}

static const Elf64_Shdr *find_section(const struct elf *elf, uint32_t type)
{
	for (size_t i = 0; i < elf->section_count; i++)
		if (elf->sections[i].sh_type == type &&
		    elf->sections[i].sh_link < elf->section_count)
			return &elf->sections[i];
	return NULL;
}

/* Whether the name at `index` of the section's strings starts with those bytes.
 */
static bool name_starts(const struct elf *elf, const Elf64_Shdr *section,
			uint64_t index, const char *start, size_t len)
{
	uint64_t offset = elf->sections[section->sh_link].sh_offset + index;
	char name[NAME_BYTES_MAX];

	return len <= sizeof(name) &&
	       pread(elf->fd, name, len, (off_t) offset) == (ssize_t) len &&
	       !memcmp(name, start, len);
}

static bool needs(const struct elf *elf, const char *library)
{
	const Elf64_Shdr *section = find_section(elf, SHT_DYNAMIC);
	Elf64_Dyn *entries = section ? read_part(elf->fd, section->sh_offset,
						 section->sh_size) :
				       NULL;
	bool found = false;

	for (size_t i = 0;
	     entries && !found && i < section->sh_size / sizeof(*entries); i++)
		found = entries[i].d_tag == DT_NEEDED &&
			name_starts(elf, section, entries[i].d_un.d_val,
				    library, strlen(library));
	free(entries);
	return found;
}

static bool leaves_undefined(const struct elf *elf, const char *symbol)
{
	const Elf64_Shdr *section = find_section(elf, SHT_DYNSYM);
	Elf64_Sym *entries = section ? read_part(elf->fd, section->sh_offset,
						 section->sh_size) :
				       NULL;
	bool found = false;

	for (size_t i = 0;
	     entries && !found && i < section->sh_size / sizeof(*entries); i++)
		found = entries[i].st_shndx == SHN_UNDEF &&
			name_starts(elf, section, entries[i].st_name, symbol,
				    strlen(symbol) + 1);
	free(entries);
	return found;
}

bool elf_imports(const char *path, const char *library, const char *symbol)
{
	struct elf elf = { .fd = open(path,
				      O_RDONLY | O_NONBLOCK | O_CLOEXEC) };
	Elf64_Ehdr header;
	bool imports;

	if (elf.fd < 0)
		return false;
	if (pread(elf.fd, &header, sizeof(header), 0) == sizeof(header) &&
	    !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
	    header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    (elf.sections = read_part(elf.fd, header.e_shoff,
				      header.e_shnum * sizeof(Elf64_Shdr))))
		elf.section_count = header.e_shnum;
	imports = needs(&elf, library) && leaves_undefined(&elf, symbol);
	free(elf.sections);
	close(elf.fd);
	return imports;
}
