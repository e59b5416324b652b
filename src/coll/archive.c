/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "coll/archive.h"

/* Past this, the oldest is forgotten, though never the last. */
#define ARCHIVE_BYTES_MAX ((size_t) 256 << 20)

struct kept {
	TAILQ_ENTRY(kept) entry;
	struct coll_id id;
	struct blob *result;
	bool is_old;
};

void archive_init(struct archive *archive)
{
	*archive = (struct archive){ 0 };
	TAILQ_INIT(&archive->all);
}

static size_t cost_of(const struct blob *result)
{
	return 2 * sizeof(struct kept) + result->len;
}

static void kept_free(void *kept)
{
	blob_unref(((struct kept *) kept)->result);
	free(kept);
}

void archive_clear(struct archive *archive)
{
	map_clear(&archive->by_name, kept_free);
	archive_init(archive);
}

void archive_forget(struct archive *archive,
		    const uint8_t name[COLL_NAME_BYTES])
{
	struct kept *kept =
		map_remove(&archive->by_name, name, COLL_NAME_BYTES);

	if (!kept)
		return;
	archive->bytes -= cost_of(kept->result);
	TAILQ_REMOVE(&archive->all, kept, entry);
	kept_free(kept);
}

void archive_keep(struct archive *archive, const struct coll_id *id,
		  struct blob *result)
{
	struct kept *kept = mem_new(struct kept);

	archive_forget(archive, id->name);
	archive->bytes += cost_of(result);
	while (archive->bytes > ARCHIVE_BYTES_MAX &&
	       !TAILQ_EMPTY(&archive->all))
		/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): unlisted */
		archive_forget(archive,
			       TAILQ_LAST(&archive->all, kept_list)->id.name);
	kept->id = *id;
	kept->result = blob_ref(result);
	map_put(&archive->by_name, id->name, COLL_NAME_BYTES, kept);
	TAILQ_INSERT_HEAD(&archive->all, kept, entry);
}

struct blob *archive_find(const struct archive *archive,
			  const struct coll_id *id)
{
	const struct kept *kept =
		map_get(&archive->by_name, id->name, COLL_NAME_BYTES);

	return kept && kept->id.generation == id->generation ? kept->result :
							       NULL;
}

void archive_age(struct archive *archive)
{
	struct kept *kept, *next;

	TAILQ_FOREACH_SAFE (kept, &archive->all, entry, next) {
		if (kept->is_old)
			archive_forget(archive, kept->id.name);
		else
			kept->is_old = true;
	}
}

void archive_visit(const struct archive *archive, size_t most,
		   coll_result_f *visit, void *arg)
{
	for (const struct kept *kept = TAILQ_FIRST(&archive->all);
	     kept && most--; kept = TAILQ_NEXT(kept, entry))
		visit(arg, &kept->id, kept->result);
}
