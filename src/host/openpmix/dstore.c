/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * OpenPMIx's own writer would wait for any rank that is stopped or dies while
 * it reads, and needs a record of its own for each rank. The format ended with
 * release 4, so it no longer changes:
 *
 * - The first file names the job, and says how many of the next two there are.
 * - Index files give each rank's place in the data files, the job's first.
 * - Data files are one space of entries: a length, a hash, a key and a value.
 * An entry with LINK_FLAG and an offset of 0 ends a list.
 * - The lock file has two mutexes for each client, who holds the second to
 * read.
 *
 * We cannot wait for a reader, so one may load a rank's offset and count while
 * we replace them, and on aarch64 in either order. Every mix must be sound.
 * With the old offset and the new count, it stops at the old list's end. With
 * the new offset and the old count, it still finds every key that it could
 * before, since a list starts with those of the last one, in their order. Its
 * loads of the list depend on the offset, and so come after that on any
 * processor.
 */
#include "host/openpmix/dstore.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/openpmix/response_private.h"
#include "util/descriptor.h"
#include "util/map.h"

/* The format's own sizes, whatever that of a page. */
#define FIRST_FILE_BYTES 4096
#define FILE_BYTES ((size_t) 4 << 20)
#define INDEX_ENTRIES \
	((FILE_BYTES - sizeof(size_t)) / sizeof(struct index_entry))
#define LINK_FLAG ((size_t) 1 << (8 * sizeof(size_t) - 1))
#define LINK_BYTES (3 * sizeof(size_t) + 1)
#define MUTEX_STRIDE 64
/* For programs that run in turn, as no client gives its place back. */
#define SPARE_PLACES 64
#define HOLES_TRIED_MAX 16

struct first_file {
	size_t job_count, is_full;
	struct {
		char name[PMIX_MAX_NSLEN + 1];
		size_t table_index;
		int track_index;
	} job;
	_Atomic size_t index_files, data_files;
};

struct index_entry {
	size_t position;
	_Atomic size_t offset, count;
};

struct lock_file {
	size_t bytes;
	uint32_t place_count;
	size_t stride, mutex_offset;
	_Atomic int32_t taken[];
};

/* As pairs, and as entries of a list. */
struct description {
	struct blob *pairs, *entries;
};

/* Where a rank's own pairs are. */
struct extent {
	struct description *description;
	struct dstore_record described_at;
	size_t offset, capacity;
	/* The file has pages for so many bytes. */
	size_t written;
};

/* A part of the data files that no rank's list is in any more. */
struct hole {
	size_t offset, capacity;
};

struct dstore {
	char *directory;
	uint32_t size;
	size_t limit;
	struct first_file *first;
	struct lock_file *locks;
	char **index;
	/* Each is NULL until a list in it is written again. */
	char **data;

	/* All zero until a client reads. */
	struct codec codec;
	struct writer packed_count;
	/* By the length of a key: that of the packed key, or 0. */
	uint16_t packed_key_len[PMIX_MAX_KEYLEN + 1];
	/* Kept from one dstore_set() to the next. */
	struct writer list;
	struct extent *extents;
	/* By offset, the pairs of each record from dstore_add(). */
	struct map descriptions;
	size_t used;
	/* Nobody reads the first `unread_count` of them. */
	struct hole *holes;
	size_t hole_count, unread_count;
	uint32_t locked_count;
	/* The data file that was written last. */
	int data_fd;
	size_t data_number;
};

_Static_assert(sizeof(pthread_mutex_t) <= MUTEX_STRIDE,
	       "a mutex fits its place");

/* `kind` starts its name. -1 on failure. */
static int open_file(const struct dstore *store, const char *kind,
		     size_t number)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "%s/%s-%s-%zu", store->directory,
			kind, store->first->job.name, number);
	return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* Closes `fd`. The part in use is allocated, as a full disk is SIGBUS. */
static void *map_file(int fd, size_t size, size_t in_use)
{
	void *map = fd < 0 || ftruncate(fd, (off_t) size) ||
				    posix_fallocate(fd, 0, (off_t) in_use) ?
			    MAP_FAILED :
			    mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
				 fd, 0);

	fd_close(&fd);
	return map == MAP_FAILED ? NULL : map;
}

static void *map_named(const char *directory, const char *name,
		       const char *suffix, size_t size)
{
	char path[PATH_MAX];

	(void) snprintf(path, sizeof(path), "%s/%s%s", directory, name, suffix);
	return map_file(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
			size, size);
}

static pthread_mutex_t *mutex_at(struct lock_file *locks, size_t number)
{
	return (void *) ((char *) locks + locks->mutex_offset +
			 number * MUTEX_STRIDE);
}

static struct lock_file *create_locks(const char *directory, const char *nspace,
				      uint32_t place_count)
{
	size_t offset = roundup(sizeof(struct lock_file) +
					place_count * sizeof(int32_t),
				MUTEX_STRIDE);
	size_t bytes = offset + (size_t) 2 * place_count * MUTEX_STRIDE;
	struct lock_file *locks =
		map_named(directory, "smlockseg-", nspace, bytes);
	pthread_mutexattr_t shared;

	if (!locks)
		return NULL;
	*locks = (struct lock_file){ bytes, place_count, MUTEX_STRIDE, offset };
	pthread_mutexattr_init(&shared);
	pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	for (size_t i = 0; i < (size_t) 2 * place_count; i++)
		pthread_mutex_init(mutex_at(locks, i), &shared);
	pthread_mutexattr_destroy(&shared);
	return locks;
}

struct dstore *dstore_create(const char *directory, const char *nspace,
			     uint32_t size, uint32_t local_size, size_t limit)
{
	struct dstore store = { .size = size, .limit = limit, .data_fd = -1 };

	if (mkdir(directory, S_IRWXU) ||
	    !(store.first = map_named(directory, "initial-pmix_shared-segment-",
				      "0", FIRST_FILE_BYTES)) ||
	    !(store.locks = create_locks(directory, nspace,
					 2 * local_size + SPARE_PLACES)))
		return NULL;
	memcpy(store.first->job.name, nspace, strnlen(nspace, PMIX_MAX_NSLEN));
	store.directory = mem_strdup(directory);
	store.data = mem_alloc(limit / FILE_BYTES + 1, sizeof(*store.data));
	return mem_copy(&store, sizeof(store));
}

/* Without waiting. Returns how many it got, which are all if nobody reads. */
static uint32_t lock_places(struct lock_file *locks)
{
	uint32_t got = 0;

	while (got < locks->place_count &&
	       !pthread_mutex_trylock(mutex_at(locks, (size_t) 2 * got + 1)))
		got++;
	return got;
}

static void unlock_places(struct lock_file *locks, uint32_t count)
{
	while (count--)
		pthread_mutex_unlock(mutex_at(locks, (size_t) 2 * count + 1));
}

/* Two clients that come to share a place only take turns. */
static void recycle_places(struct lock_file *locks)
{
	if (!locks->taken[locks->place_count / 2])
		return;
	for (uint32_t place = 0; place < locks->place_count; place++) {
		pthread_mutex_t *mutex =
			mutex_at(locks, (size_t) 2 * place + 1);

		if (!pthread_mutex_trylock(mutex)) {
			locks->taken[place] = 0;
			pthread_mutex_unlock(mutex);
		}
	}
}

static bool map_index(struct dstore *store)
{
	size_t entries = (size_t) store->size + 1;
	size_t files = howmany(entries, INDEX_ENTRIES);

	store->index = mem_alloc(files, sizeof(*store->index));
	for (size_t i = 0; i < files; i++) {
		size_t here = MIN(entries - i * INDEX_ENTRIES, INDEX_ENTRIES);

		store->index[i] = map_file(
			open_file(store, "smseg", i), FILE_BYTES,
			sizeof(size_t) + here * sizeof(struct index_entry));
		if (!store->index[i])
			return false;
	}
	store->first->index_files = files;
	return true;
}

static void release_description(void *arg)
{
	struct description *description = arg;

	blob_unref(description->pairs);
	blob_unref(description->entries);
	free(description);
}

bool dstore_admit(struct dstore *store, const struct response *response)
{
	recycle_places(store->locks);
	if (codec_equals(store->codec, response->codec))
		return false;
	/* If that fails, so does dstore_add(). */
	if (!store->index && !map_index(store))
		store->limit = 0;
	store->codec = response->codec;
	memset(store->packed_key_len, 0, sizeof(store->packed_key_len));
	store->packed_count.len = 0;
	if (codec_put(store->codec, &store->packed_count, "", PMIX_BYTE))
		store->packed_count.len--;
	store->used = store->hole_count = store->unread_count = 0;
	map_clear(&store->descriptions, release_description);
	free(store->extents);
	store->extents = mem_alloc(store->size, sizeof(*store->extents));
	return true;
}

/* 0 if there is no room. No list passes the end of a file. */
static size_t allocate(struct dstore *store, size_t len)
{
	size_t offset = store->used;

	if (offset % FILE_BYTES + len > FILE_BYTES)
		offset = roundup(offset, FILE_BYTES);
	offset += offset % FILE_BYTES ? 0 : sizeof(size_t);
	if (offset + len > store->limit)
		return 0;
	store->used = offset + len;
	return offset;
}

static bool write_at(struct dstore *store, size_t offset,
		     const struct writer *list)
{
	size_t number = offset / FILE_BYTES;

	if (store->data_fd < 0 || store->data_number != number) {
		fd_close(&store->data_fd);
		store->data_fd = open_file(store, "smdataseg", number);
		store->data_number = number;
	}
	if (number >= store->first->data_files) {
		if (number > store->first->data_files ||
		    ftruncate(store->data_fd, FILE_BYTES))
			return false;
		store->first->data_files = number + 1;
	}
	return pwrite(store->data_fd, list->data, list->len,
		      (off_t) (offset % FILE_BYTES)) == (ssize_t) list->len;
}

/* A mapping spares the system call, but only pwrite() can report a full disk.
 */
static bool write_extent(struct dstore *store, struct extent *extent,
			 const struct writer *list)
{
	size_t number = extent->offset / FILE_BYTES;

	if (list->len <= extent->written && !store->data[number])
		store->data[number] = map_file(
			open_file(store, "smdataseg", number), FILE_BYTES, 1);
	if (list->len <= extent->written && store->data[number]) {
		memcpy(store->data[number] + extent->offset % FILE_BYTES,
		       list->data, list->len);
		return true;
	}
	if (!write_at(store, extent->offset, list))
		return false;
	extent->written = list->len;
	return true;
}

/* 0 if it cannot be packed. */
static size_t packed_key_len(struct dstore *store, const char *key)
{
	size_t len = strlen(key);
	struct writer packed = { 0 };

	if (len > PMIX_MAX_KEYLEN)
		return 0;
	if (!store->packed_key_len[len] &&
	    codec_put(store->codec, &packed, &key, PMIX_STRING))
		store->packed_key_len[len] = (uint16_t) packed.len;
	free(packed.data);
	return store->packed_key_len[len];
}

static void put_entry_start(struct writer *list, size_t flags, const char *key,
			    size_t value_len)
{
	size_t words[2] = {
		flags | (sizeof(size_t) * 2 + strlen(key) + 1 + value_len), 0
	};

	for (const char *letter = key; *letter; letter++)
		words[1] += (size_t) *letter;
	put_raw(list, words, sizeof(words));
	put_raw(list, key, strlen(key) + 1);
}

/* A packed pair is a count of 1, a key and a value; readers want no key. */
static bool put_entry(struct dstore *store, struct writer *list,
		      const struct pair *pair)
{
	struct writer both = { 0 };
	const struct writer *count = &store->packed_count;
	const uint8_t *packed = pair->packed;
	size_t len = pair->len, key_len = packed_key_len(store, pair->key);
	bool fits = len < FILE_BYTES && key_len;

	if (fits && !codec_equals(store->codec, codec_native())) {
		fits = codec_put_pair(store->codec, &both, pair);
		packed = both.data;
		len = both.len;
	}
	fits = fits && len > key_len &&
	       list->len + len + 4 * LINK_BYTES < FILE_BYTES;
	if (fits) {
		put_entry_start(list, 0, pair->key, count->len + len - key_len);
		put_raw(list, count->data, count->len);
		put_raw(list, packed + key_len, len - key_len);
	}
	free(both.data);
	return fits;
}

/* Returns the number of entries. */
static size_t put_list(struct dstore *store, struct writer *list,
		       const struct blob *pairs)
{
	const size_t nowhere = 0;
	size_t count = 0;
	struct pair pair;

	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		count += !pair.qualified && put_entry(store, list, &pair);
	put_entry_start(list, LINK_FLAG, "", sizeof(nowhere));
	put_raw(list, &nowhere, sizeof(nowhere));
	return count;
}

struct dstore_record dstore_add(struct dstore *store, struct blob *pairs)
{
	struct writer list = { 0 };
	struct dstore_record record = { .count =
						put_list(store, &list, pairs) };

	if ((record.offset = allocate(store, list.len)) &&
	    !write_at(store, record.offset, &list))
		record.offset = 0;
	if (record.offset)
		map_put(&store->descriptions, &record.offset,
			sizeof(record.offset),
			mem_copy(&(struct description){ .pairs = blob_ref(
								pairs) },
				 sizeof(struct description)));
	free(list.data);
	return record;
}

static struct index_entry *entry_of(const struct dstore *store,
				    pmix_rank_t rank)
{
	size_t position = rank == PMIX_RANK_WILDCARD ? 0 : (size_t) rank + 1;
	struct index_entry *entries =
		(void *) (store->index[position / INDEX_ENTRIES] +
			  sizeof(size_t));

	return &entries[position % INDEX_ENTRIES];
}

void dstore_describe(struct dstore *store, pmix_rank_t rank,
		     struct dstore_record record)
{
	struct index_entry *entry = entry_of(store, rank);

	atomic_store_explicit(&entry->count, record.count,
			      memory_order_release);
	atomic_store_explicit(&entry->offset, record.offset,
			      memory_order_release);
	store->first->job_count = 1;
}

static bool has_reserved_key(const struct blob *pairs)
{
	struct pair pair;

	for (struct reader in = blob_reader(pairs); pairs_next(&in, &pair);)
		if (!strncmp(pair.key, "pmix", strlen("pmix")))
			return true;
	return false;
}

/* Only a reserved key can replace one of the description. */
static size_t put_described(struct dstore *store, struct writer *list,
			    struct extent *extent, struct blob *pairs)
{
	struct description *description = extent->description;
	struct blob *all;
	size_t count;

	if (description && description->entries && !has_reserved_key(pairs)) {
		put_raw(list, description->entries->data,
			description->entries->len);
		return extent->described_at.count +
		       put_list(store, list, pairs);
	}
	if (description && !description->entries) {
		put_list(store, list, description->pairs);
		description->entries =
			blob_copy(list->data, list->len - LINK_BYTES);
		list->len = 0;
	}
	all = pairs_merge(description ? description->pairs : NULL, pairs);
	count = put_list(store, list, all);
	blob_unref(all);
	return count;
}

static void add_hole(struct dstore *store, const struct extent *extent)
{
	if (powerof2(store->hole_count))
		store->holes =
			mem_resize(store->holes, 2 * store->hole_count + 1,
				   sizeof(*store->holes));
	store->holes[store->hole_count++] =
		(struct hole){ extent->offset, extent->capacity };
}

/* Ranks' lists are much alike, so the search is short. */
static struct hole take_room(struct dstore *store, size_t capacity)
{
	size_t least =
		store->unread_count - MIN(store->unread_count, HOLES_TRIED_MAX);
	struct hole hole;

	for (size_t i = store->unread_count; i-- > least;) {
		if ((hole = store->holes[i]).capacity < capacity)
			continue;
		store->holes[i] = store->holes[--store->unread_count];
		store->holes[store->unread_count] =
			store->holes[--store->hole_count];
		return hole;
	}
	hole.offset = allocate(store, capacity);
	hole.capacity = hole.offset ? capacity : 0;
	return hole;
}

static void move_extent(struct dstore *store, struct extent *extent, size_t len)
{
	bool grows = extent->capacity && len > extent->capacity;
	struct hole room = take_room(
		store, grows ? MIN(2 * len, FILE_BYTES - sizeof(size_t)) :
			       MAX(len, extent->capacity));

	if (extent->capacity)
		add_hole(store, extent);
	extent->offset = room.offset;
	extent->capacity = room.capacity;
	extent->written = 0;
}

void dstore_set(struct dstore *store, uint32_t rank, struct blob *pairs)
{
	struct extent *extent = store->extents ? &store->extents[rank] : NULL;
	struct writer *list = &store->list;
	size_t count;

	if (!extent || !store->first->job_count)
		return;
	if (!extent->description) {
		const struct index_entry *entry = entry_of(store, rank);

		extent->described_at =
			(struct dstore_record){ entry->offset, entry->count };
		extent->description =
			map_get(&store->descriptions,
				&extent->described_at.offset, sizeof(size_t));
	}
	list->len = 0;
	count = put_described(store, list, extent, pairs);
	if (list->len <= extent->capacity && !store->locked_count)
		store->locked_count = lock_places(store->locks);
	if (store->locked_count == store->locks->place_count)
		store->unread_count = store->hole_count;
	/* Else someone may be reading the old list, which then stays. */
	if (list->len > extent->capacity ||
	    store->locked_count < store->locks->place_count)
		move_extent(store, extent, list->len);
	dstore_describe(
		store, rank,
		extent->offset && write_extent(store, extent, list) ?
			(struct dstore_record){ extent->offset, count } :
			extent->described_at);
}

void dstore_unlock(struct dstore *store)
{
	unlock_places(store->locks, store->locked_count);
	store->locked_count = 0;
}
