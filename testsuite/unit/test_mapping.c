/* SPDX-License-Identifier: GPL-2.0-or-later */
/* PMI's text for which rank is on which node. */
#include <string.h>

#include "pmi/protocol/mapping.h"
#include "unit.h"
#include "util/macros.h"
#include "util/mem.h"

/* Deals the ranks as the text says, and compares. */
static bool mapping_matches(const char *text, const uint32_t *nodes_of,
			    uint32_t size)
{
	char *next = NULL;

	for (uint32_t rank = 0; rank < size;) {
		unsigned long triple[3];

		if (!next || *next == ')')
			next = (char *) text + strcspn(text, ",");
		next++;
		for (size_t i = 0; i < ARRAY_SIZE(triple); i++)
			triple[i] = strtoul(next + 1, &next, 10);
		next++;
		for (size_t i = 0; i < triple[1] * triple[2] && rank < size;
		     i++)
			if (nodes_of[rank++] != triple[0] + i / triple[2])
				return false;
	}
	return true;
}

START_TEST(any_layout_maps_or_is_left_out)
{
	uint64_t random = 1;
	unsigned int mapped = 0;

	for (int round = 0; round < 2000; round++) {
		uint32_t given[40], layout[ARRAY_SIZE(given)];
		uint32_t size = 1 + unit_random(&random, ARRAY_SIZE(given));
		uint32_t period = 1 + unit_random(&random, size);
		bool sound = true;
		char *text;

		for (uint32_t i = 0; i < size; i++)
			layout[i] = given[i] = i < period ?
						       unit_random(&random, 4) :
						       given[i - period];
		text = mapping_format(layout, size, 80);
		for (uint32_t i = 0; i < size * size; i++)
			sound &= (given[i / size] == given[i % size]) ==
				 (layout[i / size] == layout[i % size]);
		ck_assert(sound && !layout[0] && (text || period > 9));
		ck_assert(!text || (strlen(text) <= 80 &&
				    mapping_matches(text, layout, size)));
		mapped += text != NULL;
		free(text);
	}
	ck_assert(mapped > 500 && mapped < 2000);
}
END_TEST

START_TEST(a_million_ranks_map_briefly)
{
	const uint32_t size = 1 << 20;
	uint32_t *layout = mem_alloc(size, sizeof(*layout));
	char *text;

	for (uint32_t rank = 0; rank < size; rank++)
		layout[rank] = _i ? rank % 4096 : rank / 64;
	text = mapping_format(layout, size, 900);
	ck_assert_str_eq(text,
			 _i ? "(vector,(0,4096,1))" : "(vector,(0,16384,64))");
	free(text);
	free(layout);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_test(tests, any_layout_maps_or_is_left_out);
	tcase_add_loop_test(tests, a_million_ranks_map_briefly, 0, 2);
}
