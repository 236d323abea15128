/* Stores and checks the ledger's bytes, and divides the window among its rows. */
#include "gate/ledger.h"

#include <string.h>

static const uint64_t FNV_OFFSET = 0xcbf29ce484222325U, FNV_PRIME = 0x100000001b3U;

enum { HIGH_BITS_SHIFT = 29 };

/* FNV-1a by words, with a shift that carries high bits down. It detects damage, not malice. */
static uint64_t checksum(const void *bytes, size_t size) {
    uint64_t sum = FNV_OFFSET;
    for (size_t at = offsetof(struct su_ledger, format); at + sizeof(uint64_t) <= size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof word);
        sum = (sum ^ word) * FNV_PRIME;
        sum ^= sum >> HIGH_BITS_SHIFT;
    }
    return sum;
}

void su_ledger_init(struct su_ledger *ledger) {
    memset(ledger, 0, offsetof(struct su_ledger, rows));
    ledger->format = SU_LEDGER_FORMAT;
}

void su_ledger_copy(struct su_ledger *to, const struct su_ledger *from) {
    memcpy(to, from, su_ledger_size(from));
}

bool su_ledger_seal(struct su_ledger *ledger) {
    uint64_t before = ledger->checksum;
    ledger->checksum = checksum(ledger, su_ledger_size(ledger));
    return ledger->checksum != before;
}

bool su_ledger_load(struct su_ledger *ledger, const void *bytes, size_t size) {
    struct {
        uint64_t checksum;
        uint32_t format, row_count;
    } head;
    if (size < sizeof head)
        return false;
    memcpy(&head, bytes, sizeof head);
    size_t used = offsetof(struct su_ledger, rows) + head.row_count * sizeof(struct su_row);
    if (head.format != SU_LEDGER_FORMAT || head.row_count > SU_MAX_ROWS || used > size ||
        head.checksum != checksum(bytes, used))
        return false;
    memcpy(ledger, bytes, used);
    return true;
}

uint64_t su_ledger_serial(const void *bytes, size_t size) {
    uint64_t serial = 0;
    if (size >= offsetof(struct su_ledger, rows))
        memcpy(&serial, (const char *)bytes + offsetof(struct su_ledger, serial), sizeof serial);
    return serial;
}

struct su_row *su_ledger_find(struct su_ledger *ledger, uint64_t member) {
    for (uint32_t i = 0; i < ledger->row_count; i++)
        if (ledger->rows[i].member == member)
            return &ledger->rows[i];
    return NULL;
}

struct su_row *su_ledger_add(struct su_ledger *ledger, struct su_row row) {
    if (ledger->row_count == SU_MAX_ROWS)
        return NULL;
    struct su_row *added = &ledger->rows[ledger->row_count];
    *added = row;
    ledger->row_count++;
    return added;
}

void su_ledger_remove(struct su_ledger *ledger, struct su_row *row) {
    ledger->row_count--;
    *row = ledger->rows[ledger->row_count];
}

struct su_totals su_ledger_totals(const struct su_ledger *ledger) {
    struct su_totals totals = {0};
    for (uint32_t i = 0; i < ledger->row_count; i++) {
        const struct su_row *row = &ledger->rows[i];
        totals.held += row->held;
        if (row->lost)
            continue;
        totals.members++;
        totals.trials += row->trials;
        totals.ceiling = MAX(totals.ceiling, row->ceiling);
    }
    return totals;
}

static bool is_ahead(const struct su_row *other, const struct su_row *row) {
    if (other->served_at == row->served_at)
        return other->member < row->member;
    return other->served_at < row->served_at;
}

int su_ledger_share(const struct su_ledger *ledger, const struct su_row *row) {
    int slots = ledger->limit.window;
    int sharers = 1;
    int ahead = 0;
    for (const struct su_row *other = ledger->rows; other < ledger->rows + ledger->row_count; other++) {
        if (other == row)
            continue;
        if (!other->wants_more) {
            slots -= other->held;
            continue;
        }
        sharers++;
        if (is_ahead(other, row))
            ahead++;
    }
    int share = slots / sharers;
    /* What does not divide goes to those first in line. */
    if (ahead < slots % sharers)
        share++;
    return MAX(1, share);
}

/* Whether `row` must leave one slot free for `other`, which waits and has none. */
static bool owes_first_slot(const struct su_row *row, const struct su_row *other) {
    if (other == row || !other->wants_more || other->held)
        return false;
    return row->held || is_ahead(other, row);
}

int su_ledger_free_for(const struct su_ledger *ledger, const struct su_row *row) {
    int slots = ledger->limit.window;
    for (const struct su_row *other = ledger->rows; other < ledger->rows + ledger->row_count; other++) {
        slots -= other->held;
        if (owes_first_slot(row, other))
            slots--;
    }
    return MIN(slots, su_ledger_share(ledger, row) - row->held);
}
