/* A hash table numbers the texts as they come, and each occurrence's number is written down. When the table is full,
 * its entries are sorted into a run on the disk, and it starts afresh. Merging the runs gives each entry its rank,
 * which is written over the run behind the reads. A last pass replaces the numbers by ranks, one run at a time. */
#include "ingest/dictionary.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "store/schema.h"

enum { FIRST_SLOTS = 1 << 10, FIRST_ARENA_BYTES = 64 << 10, PIECE_BYTES = 256 << 10, POLL_ENTRIES = 1 << 18 };
enum { WORD_BYTES = 4, FEW_ENTRIES = 48, AHEAD_ENTRIES = 16 };

typedef struct entry {
    uint32_t number;
    uint16_t bytes, defined; /* bytes of the whole entry, a multiple of its alignment */
    char text[];
} entry;
enum { MAX_ENTRY_BYTES = sizeof(entry) + GNN_TEXT_BYTES + _Alignof(entry) };

typedef struct ranked {
    uint32_t number, rank;
} ranked;

typedef struct run {
    int64_t start, n_entries, n_occurrences;
    gnn_stretch unread;
    char *buffer, *next, *end;
    gnn_appender results;
} run;

struct gnn_dictionary {
    gnn_job *job;
    size_t part_bytes; /* the most for the arena, and for the slots; each doubles into a third such part */
    gnn_buffer arena;
    gnn_buffer slots; /* uint64_t: 32 bits of hash above an entry's place in the arena, or 0 */
    size_t arena_bytes, used_bytes, n_slots;
    int64_t n_entries, n_occurrences; /* since the last run */
    gnn_appender numbers, entries;
    run *runs;
    int64_t n_runs;
};

static entry *entry_of(const gnn_dictionary *d, uint64_t slot)
{
    return (entry *)((char *)d->arena.data + (uint32_t)slot);
}

static int by_text(const void *left, const void *right, void *d)
{
    return strcmp(entry_of(d, *(const uint64_t *)left)->text, entry_of(d, *(const uint64_t *)right)->text);
}

/* Four bytes of a text that has at least `depth`, padded with zeros, as a number that orders like them. */
static uint64_t word_at(const char *text, size_t depth)
{
    uint64_t word = 0;
    text += depth;
    for (int i = 0; i < WORD_BYTES; i++, text += *text != '\0') word = word << 8 | (unsigned char)*text;
    return word;
}

/* A radix sort by the upper 32 bits, which skips the bytes that all share. */
static void sort_by_word(uint64_t *slots, uint64_t *spare, int64_t n)
{
    uint64_t differing = 0, *from = slots, *to = spare;
    for (int64_t i = 0; i < n; i++) differing |= slots[i] ^ slots[0];
    for (int shift = 32; shift < 64; shift += 8) {
        if (!(differing >> shift & 0xff)) continue;
        uint32_t starts[257] = {0};
        for (int64_t i = 0; i < n; i++) starts[(from[i] >> shift & 0xff) + 1]++;
        for (int digit = 0; digit < 256; digit++) starts[digit + 1] += starts[digit];
        for (int64_t i = 0; i < n; i++) to[starts[from[i] >> shift & 0xff]++] = from[i];
        uint64_t *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != slots) memcpy(slots, from, (size_t)n * sizeof *slots);
}

/* Sorts entries that agree on their first `depth` bytes. Comparing texts would miss the cache at every step, so the
 * next word of each takes the place of its hash. The texts are distinct, so those that share a word go on after it. */
static void sort_entries(gnn_dictionary *d, uint64_t *slots, uint64_t *spare, int64_t n, size_t depth)
{
    if (n <= FEW_ENTRIES) {
        if (n > 1) qsort_r(slots, (size_t)n, sizeof *slots, by_text, d);
        return;
    }
    for (int64_t i = 0; i < n; i++) {
        __builtin_prefetch(entry_of(d, slots[gnn_min(i + AHEAD_ENTRIES, n - 1)])->text + depth);
        slots[i] = word_at(entry_of(d, slots[i])->text, depth) << 32 | (uint32_t)slots[i];
    }
    sort_by_word(slots, spare, n);
    for (int64_t first = 0, end = 0; first < n; first = end) {
        for (; end < n && slots[end] >> 32 == slots[first] >> 32; end++)
            __builtin_prefetch(entry_of(d, slots[gnn_min(end + AHEAD_ENTRIES, n - 1)])->text);
        sort_entries(d, slots + first, spare, end - first, depth + WORD_BYTES);
    }
}

static gnn_status empty_table(gnn_dictionary *d, gnn_error *err)
{
    d->n_entries = d->n_occurrences = 0;
    d->used_bytes = sizeof(entry); /* so that no slot is 0 */
    return gnn_buffer_alloc(&d->slots, d->n_slots, sizeof(uint64_t), err);
}

static gnn_status end_run(gnn_dictionary *d, gnn_error *err)
{
    run *runs = gnn_realloc(d->runs, (size_t)d->n_runs + 1, sizeof *runs);
    if (!runs) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    d->runs = runs;
    run *r = &runs[d->n_runs++];
    *r = (run){gnn_appender_end(&d->entries), d->n_entries, d->n_occurrences, .buffer = NULL};
    uint64_t *slots = d->slots.data;
    for (size_t at = sizeof(entry), n = 0; at < d->used_bytes; at += entry_of(d, at)->bytes) slots[n++] = at;
    sort_entries(d, slots, slots + d->n_entries, d->n_entries, 0); /* The table is at most half full. */
    gnn_status rc = GNN_OK;
    for (int64_t i = 0; i < d->n_entries && !rc; i++) {
        __builtin_prefetch(entry_of(d, slots[gnn_min(i + AHEAD_ENTRIES, d->n_entries - 1)]));
        rc = gnn_append(&d->entries, entry_of(d, slots[i]), entry_of(d, slots[i])->bytes, err);
    }
    r->unread = (gnn_stretch){.offset = r->start, .end = gnn_appender_end(&d->entries)};
    return rc ? rc : empty_table(d, err);
}

static gnn_status grow_slots(gnn_dictionary *d, gnn_error *err)
{
    gnn_buffer larger = {0};
    gnn_status rc = gnn_buffer_alloc(&larger, 2 * d->n_slots, sizeof(uint64_t), err);
    if (rc) return rc;
    uint64_t *slots = larger.data, mask = 2 * d->n_slots - 1;
    for (const uint64_t *old = d->slots.data, *end = old + d->n_slots; old < end; old++) {
        uint64_t at = *old >> 32 & mask;
        while (*old && slots[at]) at = (at + 1) & mask;
        if (*old) slots[at] = *old;
    }
    gnn_buffer_free(&d->slots);
    d->slots = larger;
    d->n_slots *= 2;
    return GNN_OK;
}

static gnn_status grow_arena(gnn_dictionary *d, gnn_error *err)
{
    gnn_buffer larger = {0};
    d->arena_bytes = (size_t)gnn_min(2 * (int64_t)d->arena_bytes, (int64_t)d->part_bytes);
    gnn_status rc = gnn_buffer_alloc(&larger, d->arena_bytes, 1, err);
    if (!rc) memcpy(larger.data, d->arena.data, d->used_bytes);
    gnn_buffer_free(&d->arena);
    d->arena = larger;
    return rc;
}

static gnn_status make_room(gnn_dictionary *d, gnn_error *err)
{
    gnn_status rc = GNN_OK;
    if (2 * (size_t)d->n_entries >= d->n_slots)
        rc = 2 * d->n_slots * sizeof(uint64_t) <= d->part_bytes ? grow_slots(d, err) : end_run(d, err);
    if (rc || d->used_bytes + MAX_ENTRY_BYTES <= d->arena_bytes) return rc;
    return d->arena_bytes < d->part_bytes ? grow_arena(d, err) : end_run(d, err);
}

static uint64_t hash_of(const char *text, size_t length)
{
    return XXH3_64bits(text, length) >> 32;
}

static inline gnn_status add(gnn_dictionary *d, const char *text, size_t length, uint64_t hash, bool defines,
                             gnn_error *err)
{
    gnn_status rc = make_room(d, err);
    if (rc) return rc;
    uint64_t *slots = d->slots.data, mask = d->n_slots - 1, at = hash & mask;
    while (slots[at] && (slots[at] >> 32 != hash || strcmp(entry_of(d, slots[at])->text, text) != 0))
        at = (at + 1) & mask;
    if (!slots[at]) {
        slots[at] = hash << 32 | d->used_bytes;
        entry *e = entry_of(d, slots[at]);
        *e = (entry){(uint32_t)d->n_entries++, (uint16_t)gnn_round_up(sizeof *e + length + 1, _Alignof(entry)), false};
        memcpy(e->text, text, length + 1);
        d->used_bytes += e->bytes;
    }
    entry *e = entry_of(d, slots[at]);
    e->defined |= defines;
    d->n_occurrences++;
    return gnn_append(&d->numbers, &e->number, sizeof e->number, err);
}

gnn_status gnn_dictionary_add(gnn_dictionary *d, const char *text, bool defines, gnn_error *err)
{
    const size_t length = strlen(text);
    return add(d, text, length, hash_of(text, length), defines, err);
}

/* A look-up misses the cache twice, at the slot and at the entry. Those of a group overlap. */
gnn_status gnn_dictionary_add_all(gnn_dictionary *d, const char *texts, const uint16_t *lengths, int64_t n,
                                  gnn_error *err)
{
    enum { GROUP = 64 };
    gnn_status rc = GNN_OK;
    for (; n > 0 && !rc; n -= GROUP, lengths += GROUP) {
        const int64_t size = gnn_min(n, GROUP);
        const uint64_t *slots = d->slots.data, mask = d->n_slots - 1;
        uint64_t hashes[GROUP];
        const char *text = texts;
        for (int64_t i = 0; i < size; text += lengths[i++] + 1) {
            hashes[i] = hash_of(text, lengths[i]);
            __builtin_prefetch(slots + (hashes[i] & mask));
        }
        for (int64_t i = 0; i < size; i++) __builtin_prefetch(entry_of(d, slots[hashes[i] & mask]));
        for (int64_t i = 0; i < size && !rc; texts += lengths[i++] + 1)
            rc = add(d, texts, lengths[i], hashes[i], true, err);
    }
    return rc;
}

/* Makes r->next a whole entry, unless the run has ended. */
static gnn_status refill(const gnn_dictionary *d, run *r, size_t buffer_bytes, gnn_error *err)
{
    size_t held = (size_t)(r->end - r->next);
    if (held >= sizeof(entry) && held >= ((entry *)r->next)->bytes) return GNN_OK;
    size_t bytes = (size_t)gnn_min((int64_t)(buffer_bytes - held), r->unread.end - r->unread.offset);
    r->next = memmove(r->buffer, r->next, held);
    r->end = r->next + held + bytes;
    return gnn_spill_read(d->entries.spill, &r->unread, r->next + held, bytes, err);
}

static bool precedes(const run *a, const run *b)
{
    return strcmp(((entry *)a->next)->text, ((entry *)b->next)->text) < 0;
}

static void sift_down(run **heap, int64_t n, int64_t at)
{
    for (int64_t child; (child = 2 * at + 1) < n; at = child) {
        child += child + 1 < n && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], heap[at])) break;
        run *parent = heap[at];
        heap[at] = heap[child];
        heap[child] = parent;
    }
}

/* Equal entries are a subtree at the top of the heap. */
static bool is_defined(run *const *heap, int64_t n, int64_t at)
{
    if (at >= n || (at && precedes(heap[0], heap[at]))) return false;
    return ((entry *)heap[at]->next)->defined || is_defined(heap, n, 2 * at + 1) || is_defined(heap, n, 2 * at + 2);
}

static gnn_status merge_heap(gnn_dictionary *d, run **heap, size_t buffer_bytes, gnn_appender *texts,
                             gnn_text_list *list, gnn_error *err)
{
    char text[GNN_TEXT_BYTES + 1] = "";
    uint32_t rank = GNN_NO_RANK;
    int64_t n = d->n_runs, total = 0;
    for (int64_t i = 0; i < n; i++) total += d->runs[i].n_entries;
    for (int64_t i = n; i--;) sift_down(heap, n, i);
    gnn_status rc = GNN_OK;
    for (int64_t done = 0; n && !rc; done++) {
        run *r = heap[0];
        const entry *e = (entry *)r->next;
        if (!done || strcmp(text, e->text) != 0) {
            size_t bytes = strlen(e->text) + 1;
            memcpy(text, e->text, bytes);
            bool defined = is_defined(heap, n, 0);
            rank = defined ? (uint32_t)list->n++ : GNN_NO_RANK;
            if (defined) rc = gnn_append(texts, text, bytes, err);
        }
        if (!rc) rc = gnn_append(&r->results, &(ranked){e->number, rank}, sizeof(ranked), err);
        r->next += e->bytes;
        if (!rc) rc = refill(d, r, buffer_bytes, err);
        if (r->next == r->end) heap[0] = heap[--n];
        if (!rc) sift_down(heap, n, 0);
        if (!rc && done % POLL_ENTRIES == 0) rc = gnn_progress(d->job->observer, "sorting names", done, total, err);
    }
    return rc;
}

static gnn_status merge(gnn_dictionary *d, gnn_text_list *list, gnn_error *err)
{
    size_t share = (size_t)gnn_min((int64_t)d->part_bytes / gnn_max(d->n_runs, 1), PIECE_BYTES);
    size_t buffer_bytes = gnn_round_up((size_t)gnn_max((int64_t)share, MAX_ENTRY_BYTES), sizeof(ranked));
    gnn_buffer heap = {0}, buffers = {0};
    gnn_appender texts = {0};
    gnn_status rc = gnn_buffer_alloc(&heap, (size_t)d->n_runs, sizeof(run *), err);
    if (!rc) rc = gnn_buffer_alloc(&buffers, (size_t)d->n_runs, buffer_bytes, err);
    if (!rc) rc = gnn_appender_open(&texts, list->spill, 0, PIECE_BYTES, err);
    for (int64_t i = 0; i < d->n_runs && !rc; i++) {
        run *r = ((run **)heap.data)[i] = &d->runs[i];
        r->buffer = r->next = r->end = (char *)buffers.data + (size_t)i * buffer_bytes;
        rc = gnn_appender_open(&r->results, d->entries.spill, r->start, buffer_bytes, err);
        if (!rc) rc = refill(d, r, buffer_bytes, err);
    }
    if (!rc) rc = merge_heap(d, heap.data, buffer_bytes, &texts, list, err);
    for (int64_t i = 0; i < d->n_runs; i++) rc = gnn_appender_close(&d->runs[i].results, rc, err);
    list->bytes = gnn_appender_end(&texts);
    gnn_buffer_free(&heap);
    gnn_buffer_free(&buffers);
    return gnn_appender_close(&texts, rc, err);
}

static gnn_status translate(gnn_dictionary *d, const run *r, gnn_stretch *numbers, void *piece, gnn_error *err)
{
    gnn_buffer room = {0};
    gnn_stretch results = {r->start, r->start + r->n_entries * (int64_t)sizeof(ranked), PIECE_BYTES, .last_use = true};
    gnn_status rc = gnn_buffer_alloc(&room, (size_t)r->n_entries, sizeof(uint32_t), err);
    uint32_t *ranks = room.data, *values = piece;
    while (!rc && results.offset < results.end) {
        size_t bytes = (size_t)gnn_min(PIECE_BYTES, results.end - results.offset);
        rc = gnn_spill_read(d->entries.spill, &results, piece, bytes, err);
        for (const ranked *p = piece; !rc && p < (ranked *)piece + bytes / sizeof *p; p++) ranks[p->number] = p->rank;
    }
    for (int64_t left = r->n_occurrences * (int64_t)sizeof *values, bytes; !rc && left; left -= bytes) {
        bytes = gnn_min(PIECE_BYTES, left);
        rc = gnn_progress(d->job->observer, "ranking names", numbers->offset, numbers->end, err);
        if (!rc) rc = gnn_spill_read(d->numbers.spill, numbers, values, (size_t)bytes, err);
        for (size_t i = 0; !rc && i < (size_t)bytes / sizeof *values; i++) values[i] = ranks[values[i]];
        if (!rc) rc = gnn_spill_write(d->numbers.spill, numbers->offset - bytes, values, (size_t)bytes, err);
    }
    gnn_buffer_free(&room);
    return rc;
}

gnn_status gnn_dictionary_finish(gnn_dictionary *d, gnn_text_list *list, gnn_error *err)
{
    gnn_status rc = d->n_entries ? end_run(d, err) : GNN_OK;
    gnn_stretch numbers = {0, gnn_appender_end(&d->numbers), .ahead_bytes = 4 * PIECE_BYTES};
    rc = gnn_appender_close(&d->entries, gnn_appender_close(&d->numbers, rc, err), err);
    gnn_buffer_free(&d->slots);
    gnn_buffer_free(&d->arena);
    if (!rc) rc = gnn_spill_create(d->job, 0, &list->spill, err);
    if (!rc) rc = merge(d, list, err);
    gnn_buffer piece = {0};
    if (!rc) rc = gnn_buffer_alloc(&piece, PIECE_BYTES, 1, err);
    for (int64_t i = 0; i < d->n_runs && !rc; i++) rc = translate(d, &d->runs[i], &numbers, piece.data, err);
    gnn_buffer_free(&piece);
    if (!rc) rc = gnn_spill_settle(list->spill, err);
    return rc ? rc : gnn_spill_settle(d->numbers.spill, err);
}

gnn_status gnn_dictionary_create(gnn_job *job, size_t memory_bytes, gnn_spill *ranks, gnn_dictionary **out,
                                 gnn_error *err)
{
    gnn_dictionary *d = *out = gnn_calloc(1, sizeof *d);
    if (!d) return gnn_fail(err, GNN_ENOMEM, "out of memory");
    *d = (gnn_dictionary){.job = job, .arena_bytes = FIRST_ARENA_BYTES, .n_slots = FIRST_SLOTS};
    d->part_bytes = (size_t)gnn_min(gnn_max((int64_t)memory_bytes / 3, FIRST_ARENA_BYTES), INT32_MAX);
    gnn_status rc = gnn_spill_create(job, 0, &d->entries.spill, err);
    if (!rc) rc = gnn_appender_open(&d->entries, d->entries.spill, 0, PIECE_BYTES, err);
    if (!rc) rc = gnn_appender_open(&d->numbers, ranks, 0, PIECE_BYTES, err);
    if (!rc) rc = gnn_buffer_alloc(&d->arena, d->arena_bytes, 1, err);
    return rc ? rc : empty_table(d, err);
}

void gnn_dictionary_destroy(gnn_dictionary *d)
{
    if (!d) return;
    gnn_free(d->numbers.buffer);
    gnn_free(d->entries.buffer);
    gnn_spill_destroy(d->entries.spill);
    gnn_buffer_free(&d->arena);
    gnn_buffer_free(&d->slots);
    gnn_free(d->runs);
    gnn_free(d);
}
