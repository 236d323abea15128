/* Keeps count of what each site lets go, so that finding the next attempt never looks at one that is held back. */
#include "account/queue.h"

#include <stdlib.h>

static void free_lines(struct su_site *site) {
    for (struct su_line *line = SLIST_FIRST(&site->lines), *next; line; line = next) {
        next = SLIST_NEXT(line, in_site);
        free(line);
    }
}

void su_queue_init(struct su_queue *queue) {
    *queue = (struct su_queue){0};
    TAILQ_INIT(&queue->entries);
    TAILQ_INIT(&queue->groups);
    STAILQ_INIT(&queue->changes);
    su_sites_init(&queue->sites, free_lines);
    su_streak_init(&queue->streak);
}

void su_queue_free(struct su_queue *queue) {
    su_sites_free(&queue->sites);
    for (struct su_group *group = TAILQ_FIRST(&queue->groups), *next; group; group = next) {
        next = TAILQ_NEXT(group, turn);
        free(group);
    }
}

static struct su_group *group_for(struct su_queue *queue, int ceiling) {
    struct su_group *group;
    TAILQ_FOREACH(group, &queue->groups, turn) {
        if (group->ceiling == ceiling)
            return group;
    }
    group = calloc(1, sizeof *group);
    if (!group)
        return NULL;
    group->ceiling = ceiling;
    TAILQ_INIT(&group->ready_lines);
    TAILQ_INSERT_TAIL(&queue->groups, group, turn);
    return group;
}

static bool same_terms(const struct su_terms *a, const struct su_terms *b) {
    return a->ceiling == b->ceiling && a->per_site == b->per_site && a->delay == b->delay && a->patient == b->patient;
}

static struct su_line *line_for(struct su_queue *queue, struct su_site *site, const struct su_terms *terms) {
    struct su_line *line;
    SLIST_FOREACH(line, &site->lines, in_site) {
        if (same_terms(&line->terms, terms))
            return line;
    }
    struct su_group *group = group_for(queue, terms->ceiling);
    line = group ? malloc(sizeof *line) : NULL;
    if (!line)
        return NULL;
    *line = (struct su_line){.site = site, .group = group, .terms = *terms};
    TAILQ_INIT(&line->entries);
    SLIST_INSERT_HEAD(&site->lines, line, in_site);
    return line;
}

static bool is_probing(const struct su_line *line) {
    return line->terms.patient && su_is_paused(&line->site->pause);
}

static double earliest_send(const struct su_line *line) {
    const struct su_site *site = line->site;
    double at = MAX(site->send_at, site->retry_at);
    if (line->terms.delay > 0)
        at = MAX(at, site->sent_at + line->terms.delay);
    return is_probing(line) ? MAX(at, site->pause.probe_at) : at;
}

static int count_ready(const struct su_line *line) {
    const struct su_site *site = line->site;
    int ready = line->length;
    if (line->terms.per_site)
        ready = MIN(ready, line->terms.per_site - site->in_flight);
    if (site->cap)
        ready = MIN(ready, site->cap - site->in_flight);
    /* A delay counts from the real send, which a handshake puts off. */
    if (line->terms.delay > 0)
        ready = MIN(ready, site->connecting ? 0 : 1);
    if (is_probing(line))
        ready = MIN(ready, 1);
    return MAX(ready, 0);
}

static void set_ready(struct su_line *line, int ready) {
    struct su_group *group = line->group;
    if (ready && !line->ready)
        TAILQ_INSERT_TAIL(&group->ready_lines, line, turn);
    else if (!ready && line->ready)
        TAILQ_REMOVE(&group->ready_lines, line, turn);
    group->ready += ready - line->ready;
    line->ready = ready;
}

/* Drops what has run out, and returns when the next such thing does. Until then the site must not be forgotten. */
static double expire(struct su_site *site, double now) {
    double next = SU_NEVER;
    if (site->cap && now >= site->capped_at + SU_CAP_LASTS)
        site->cap = 0;
    if (site->cap)
        next = site->capped_at + SU_CAP_LASTS;
    double delay_end = site->sent_at + site->delay;
    if (now < site->retry_at)
        delay_end = MAX(delay_end, site->retry_at);
    site->in_delay = now < delay_end;
    if (site->in_delay)
        next = MIN(next, delay_end);
    if (site->queued > 0)
        return next;
    /* A review would bring a suspected site's turn forward. */
    if (!site->suspected || now >= site->pause.probe_at)
        su_pause_review(&site->pause, false, now);
    if (su_is_paused(&site->pause))
        next = MIN(next, site->pause.probe_at + SU_PAUSE_EXPIRES);
    return next;
}

static struct su_site_state state_of(const struct su_site *site) {
    bool paused = su_is_paused(&site->pause);
    bool paced = site->in_delay || (site->delay > 0 && site->in_flight > 0);
    return (struct su_site_state){.paused = paused,
                                  .probes = paused ? site->pause.probes : 0,
                                  .cap = site->cap,
                                  .paced = paced,
                                  .pace_allows = paced ? site->in_flight + !site->in_delay : 0};
}

static bool differs_from_told(const struct su_site *site) {
    struct su_site_state state = state_of(site);
    const struct su_site_state *told = &site->told;
    return state.paused != told->paused || state.probes != told->probes || state.cap != told->cap ||
           state.paced != told->paced || state.pace_allows != told->pace_allows;
}

static void review_idleness(struct su_queue *queue, struct su_site *site) {
    bool in_use = site->queued > 0 || site->in_flight > 0 || site->changed || su_timer_is_set(&site->timer);
    su_sites_set_idle(&queue->sites, site, !in_use);
}

void su_queue_review(struct su_queue *queue, struct su_site *site, double now) {
    double next = expire(site, now);
    struct su_line *line;
    SLIST_FOREACH(line, &site->lines, in_site) {
        double at = earliest_send(line);
        set_ready(line, now >= at ? count_ready(line) : 0);
        if (now < at && line->length > 0)
            next = MIN(next, at);
    }
    su_timer_set(&queue->timers, &site->timer, next);
    if (!site->changed && differs_from_told(site)) {
        site->changed = true;
        STAILQ_INSERT_TAIL(&queue->changes, site, change);
    }
    review_idleness(queue, site);
}

void su_queue_advance(struct su_queue *queue, double now) {
    while (su_timers_next(&queue->timers) <= now)
        su_queue_review(queue, SU_OWNER(su_timers_take(&queue->timers, now), struct su_site, timer), now);
}

const struct su_site *su_queue_next_change(struct su_queue *queue) {
    struct su_site *site = STAILQ_FIRST(&queue->changes);
    if (!site)
        return NULL;
    STAILQ_REMOVE_HEAD(&queue->changes, change);
    site->changed = false;
    site->told = state_of(site);
    review_idleness(queue, site);
    return site;
}

static void count_queued(struct su_queue *queue, struct su_line *line, int change) {
    line->length += change;
    line->site->queued += change;
    line->group->queued += change;
    queue->length += change;
}

bool su_queue_add(struct su_queue *queue, struct su_entry *entry, const char *site_name, double now) {
    struct su_site *site = su_sites_get(&queue->sites, site_name);
    struct su_line *line = site ? line_for(queue, site, &entry->terms) : NULL;
    if (!line)
        return false;
    entry->line = line;
    if (entry->terms.patient)
        su_doubt_suspect(&queue->doubt, site, now);
    /* Probes are taken from the end, and one that has failed before may be a bad URL. */
    if (entry->repeated && entry->terms.patient && (su_is_paused(&site->pause) || su_is_paused(&queue->pause))) {
        TAILQ_INSERT_HEAD(&line->entries, entry, in_line);
        TAILQ_INSERT_HEAD(&queue->entries, entry, in_queue);
    } else {
        TAILQ_INSERT_TAIL(&line->entries, entry, in_line);
        TAILQ_INSERT_TAIL(&queue->entries, entry, in_queue);
    }
    count_queued(queue, line, 1);
    su_queue_review(queue, site, now);
    return true;
}

void su_queue_remove(struct su_queue *queue, struct su_entry *entry, double now) {
    struct su_line *line = entry->line;
    TAILQ_REMOVE(&line->entries, entry, in_line);
    TAILQ_REMOVE(&queue->entries, entry, in_queue);
    count_queued(queue, line, -1);
    su_queue_review(queue, line->site, now);
}

static int ready_in(const struct su_group *group) {
    return group->ceiling ? MIN(group->ready, group->ceiling - group->in_flight) : group->ready;
}

int su_queue_ready(const struct su_queue *queue) {
    int ready = 0;
    const struct su_group *group;
    TAILQ_FOREACH(group, &queue->groups, turn) {
        ready += ready_in(group);
    }
    return ready;
}

int su_queue_ceiling(const struct su_queue *queue, int if_idle) {
    int highest = 0;
    const struct su_group *group;
    TAILQ_FOREACH(group, &queue->groups, turn) {
        if (group->queued == 0 && group->in_flight == 0)
            continue;
        if (group->ceiling == 0)
            return 0;
        highest = MAX(highest, group->ceiling);
    }
    return highest ? highest : if_idle;
}

/* The newest attempt is the furthest from a run of bad URLs. */
static struct su_entry *next_probe(const struct su_queue *queue) {
    struct su_entry *entry;
    TAILQ_FOREACH_REVERSE(entry, &queue->entries, su_entries, in_queue) {
        if (entry->line->ready > 0 && ready_in(entry->line->group) > 0)
            return entry;
    }
    return NULL;
}

/*
 * A site's probe looks for a good URL among bad ones, so it is one that has not failed. Mostly it is the newest, but
 * every other one of a long pause lies a fraction further back than the last, since good URLs may be in between.
 */
static struct su_entry *next_site_probe(const struct su_line *line) {
    enum { FIRST_SPREAD_PROBE = 5, STEP_PER_MILLE = 382 };
    int probes = line->site->pause.probes;
    bool is_spread = probes >= FIRST_SPREAD_PROBE && probes % 2 == 1;
    long to_skip = is_spread ? (long)probes * STEP_PER_MILLE % 1000 * line->length / 1000 : 0;
    struct su_entry *probe = TAILQ_LAST(&line->entries, su_entries), *entry;
    TAILQ_FOREACH_REVERSE(entry, &line->entries, su_entries, in_line) {
        if (entry->repeated)
            continue;
        probe = entry;
        if (to_skip-- == 0)
            break;
    }
    return probe;
}

struct su_entry *su_queue_next(const struct su_queue *queue) {
    if (su_is_paused(&queue->pause))
        return next_probe(queue);
    const struct su_group *group;
    TAILQ_FOREACH(group, &queue->groups, turn) {
        if (ready_in(group) == 0)
            continue;
        struct su_line *line = TAILQ_FIRST(&group->ready_lines);
        return is_probing(line) ? next_site_probe(line) : TAILQ_FIRST(&line->entries);
    }
    return NULL;
}

void su_queue_take(struct su_queue *queue, struct su_entry *entry, double now) {
    struct su_line *line = entry->line;
    struct su_site *site = line->site;
    struct su_group *group = line->group;
    entry->site_probe = su_is_paused(&site->pause);
    entry->account_probe = su_is_paused(&queue->pause);
    entry->connecting = true;
    if (is_probing(line))
        su_pause_probe_sent(&site->pause, now);
    if (is_probing(line) && su_queue_doubts(queue, site))
        site->pause.probe_at = su_doubt_next_turn(&queue->doubt, now);
    su_streak_add(&site->streak, &entry->at_site);
    if (!queue->no_api)
        su_streak_add(&queue->streak, &entry->at_account);
    site->in_flight++;
    site->connecting++;
    group->in_flight++;

    /* The line and its group go to the back. */
    set_ready(line, 0);
    TAILQ_REMOVE(&queue->groups, group, turn);
    TAILQ_INSERT_TAIL(&queue->groups, group, turn);
    su_queue_remove(queue, entry, now);
}

void su_queue_sent(struct su_queue *queue, struct su_entry *entry, double now) {
    struct su_site *site = entry->line->site;
    entry->connecting = false;
    site->connecting--;
    site->sent_at = now;
    site->delay = entry->terms.delay;
    su_queue_review(queue, site, now);
}
