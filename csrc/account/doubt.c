/* Spaces the probes of the sites that are in doubt, and says how long doubt lasts. All times are in seconds. */
#include "account/doubt.h"

/* The more sites fail in a row, the likelier it is an outage, and the longer it is worth waiting. */
static const double SHORTEST_DOUBT = 5, DOUBT_PER_SITE = 1;

/* A few sites may well break on one day, and many hardly will. */
static const double DOUBT_PER_SUDDEN_SITE = 30;
enum { FEW_SITES = 5 };

double su_doubt_next_turn(struct su_doubt *doubt, double now) {
    struct su_pause *pause = &doubt->pause;
    double turn = MAX(pause->probe_at, now);
    pause->probes++;
    pause->probe_at = turn + su_pause_gap(pause);
    return turn;
}

void su_doubt_suspect(struct su_doubt *doubt, struct su_site *site, double now) {
    if (!su_is_paused(&doubt->pause) || su_is_paused(&site->pause))
        return;
    site->pause = doubt->pause;
    site->pause.probes = 0;
    site->pause.probe_at = site->failures > 0 ? su_doubt_next_turn(doubt, now) : now;
    site->suspected = true;
    doubt->sites++;
}

bool su_doubt_has_lapsed(const struct su_doubt *doubt, double now) {
    const struct su_pause *pause = &doubt->pause;
    if (!su_is_paused(pause))
        return false;
    if (doubt->is_outage)
        return now >= pause->probe_at + SU_PAUSE_EXPIRES;
    double for_sudden_sites = DOUBT_PER_SUDDEN_SITE * MAX(0, doubt->sudden_sites - FEW_SITES);
    return now >= pause->since + SHORTEST_DOUBT + DOUBT_PER_SITE * doubt->sites + for_sudden_sites;
}
