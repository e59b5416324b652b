/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/directory.h"

#include "util/map.h"

struct watch {
	SLIST_ENTRY(watch) entry;
	const struct listing *watcher;
};

struct listing {
	uint32_t node;
	uint8_t edition;
	bool ended;
	enum link_end end;
	struct blob *contact;
	SLIST_HEAD(, watch) watches;
};

struct directory {
	const struct directory_ops *ops;
	void *arg;
	struct map listings;
};

struct directory *directory_create(const struct directory_ops *ops, void *arg)
{
	struct directory *directory = mem_new(struct directory);

	directory->ops = ops;
	directory->arg = arg;
	return directory;
}

static void listing_empty(struct listing *listing)
{
	struct watch *watch;

	while ((watch = SLIST_FIRST(&listing->watches))) {
		SLIST_REMOVE_HEAD(&listing->watches, entry);
		free(watch);
	}
	blob_unref(listing->contact);
	listing->contact = NULL;
}

static void listing_destroy(void *listing)
{
	listing_empty(listing);
	free(listing);
}

void directory_destroy(struct directory *directory)
{
	if (!directory)
		return;
	map_clear(&directory->listings, listing_destroy);
	free(directory);
}

static struct listing *listing_of(struct directory *directory, uint32_t node)
{
	struct listing *listing =
		map_get(&directory->listings, &node, sizeof(node));

	if (!listing) {
		listing = mem_new(struct listing);
		listing->node = node;
		map_put(&directory->listings, &node, sizeof(node), listing);
	}
	return listing;
}

void directory_publish(struct directory *directory, uint32_t node,
		       uint8_t edition, struct blob *contact)
{
	struct listing *listing = listing_of(directory, node);
	const struct watch *watch;

	if (listing->ended || edition <= listing->edition)
		return;
	blob_unref(listing->contact);
	listing->contact = blob_ref(contact);
	listing->edition = edition;
	SLIST_FOREACH(watch, &listing->watches, entry)
	if (!watch->watcher->ended)
		directory->ops->tell_contact(directory->arg,
					     watch->watcher->node, contact);
}

void directory_watch(struct directory *directory, uint32_t watcher,
		     uint32_t node, uint8_t edition)
{
	struct listing *listing = listing_of(directory, node);
	struct watch *watch;

	if (listing->ended) {
		directory->ops->tell_end(directory->arg, watcher, node,
					 listing->end);
		return;
	}
	watch = mem_new(struct watch);
	watch->watcher = listing_of(directory, watcher);
	SLIST_INSERT_HEAD(&listing->watches, watch, entry);
	if (listing->edition > edition)
		directory->ops->tell_contact(directory->arg, watcher,
					     listing->contact);
}

void directory_end(struct directory *directory, uint32_t node,
		   enum link_end end)
{
	struct listing *listing = listing_of(directory, node);
	const struct watch *watch;

	if (listing->ended)
		return;
	listing->ended = true;
	listing->end = end;
	SLIST_FOREACH(watch, &listing->watches, entry)
	if (!watch->watcher->ended)
		directory->ops->tell_end(directory->arg, watch->watcher->node,
					 node, end);
	listing_empty(listing);
}
