/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Run-length encoding of the ranks' nodes, or of one period of them. */
#include "pmi/protocol/mapping.h"

#include <stdio.h>

#include "util/mem.h"

/* MPICH repeats from the first triple of node 0, so that must hold rank 0. */
static void renumber(uint32_t *nodes, uint32_t size)
{
	uint32_t highest = 0, count = 0;
	uint32_t *numbers;

	for (uint32_t rank = 0; rank < size; rank++)
		highest = MAX(highest, nodes[rank]);
	numbers = mem_alloc((size_t) highest + 1, sizeof(*numbers));
	for (uint32_t rank = 0; rank < size; rank++) {
		if (!numbers[nodes[rank]])
			numbers[nodes[rank]] = ++count;
		nodes[rank] = numbers[nodes[rank]] - 1;
	}
	free(numbers);
}

/* By the longest border, as in the Knuth-Morris-Pratt search. */
static uint32_t shortest_period(const uint32_t *nodes, uint32_t size)
{
	uint32_t *borders = mem_alloc(size, sizeof(*borders));
	uint32_t border = 0;

	for (uint32_t rank = 1; rank < size; rank++) {
		while (border && nodes[rank] != nodes[border])
			border = borders[border - 1];
		border += nodes[rank] == nodes[border];
		borders[rank] = border;
	}
	free(borders);
	return size - border;
}

/* How many ranks in a row, from `first` on, are on `node`. */
static uint32_t run_length(const uint32_t *nodes, uint32_t size, uint32_t first,
			   uint32_t node)
{
	uint32_t end = first;

	while (end < size && nodes[end] == node)
		end++;
	return end - first;
}

static char *encode(const uint32_t *nodes, uint32_t size, size_t len_max)
{
	char *text = mem_alloc(len_max + 1, 1);
	size_t len = snprintf(text, len_max + 1, "(vector");

	for (uint32_t rank = 0; rank < size && len < len_max;) {
		uint32_t first = nodes[rank], count = 0;
		uint32_t each = run_length(nodes, size, rank, first);

		for (; run_length(nodes, size, rank, first + count) == each;
		     count++)
			rank += each;
		len += snprintf(text + len, len_max + 1 - len, ",(%u,%u,%u)",
				first, count, each);
	}
	if (len >= len_max) {
		free(text);
		return NULL;
	}
	text[len] = ')';
	return text;
}

char *mapping_format(uint32_t *nodes, uint32_t size, size_t len_max)
{
	char *text;

	renumber(nodes, size);
	text = encode(nodes, size, len_max);
	return text ? text :
		      encode(nodes, shortest_period(nodes, size), len_max);
}
