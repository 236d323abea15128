/* Reads a rule from a provider's description. */
#include "account/rule.h"

#include <string.h>

static bool read_outcome(const char *name, enum su_outcome *outcome) {
    static const char *const names[] = {[SU_ANSWERED] = "answered",
                                        [SU_REFUSED] = "refused",
                                        [SU_BAN_RISK] = "ban_risk",
                                        [SU_ACCOUNT_CLOSED] = "closed"};
    for (size_t i = 0; i < SU_COUNT(names); i++) {
        if (names[i] && strcmp(name, names[i]) == 0) {
            *outcome = (enum su_outcome)i;
            return true;
        }
    }
    return false;
}

static bool read_trouble(const char *name, enum su_trouble *trouble) {
    static const char *const names[] = {[SU_NO_TROUBLE] = "url",
                                        [SU_SITE_TROUBLE] = "site",
                                        [SU_UNCLEAR_TROUBLE] = "unclear",
                                        [SU_API_TROUBLE] = "api"};
    for (size_t i = 0; i < SU_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *trouble = (enum su_trouble)i;
            return true;
        }
    }
    return false;
}

bool su_rule_read(json_t *source, struct su_rule *rule) {
    const char *outcome, *trouble = "url";
    bool has_conditions =
        json_unpack(source, "{s:[ii] s?[ii] s?b s?s s?s s?o s?o s?s s?s s?s s?o}", "status", &rule->low, &rule->high,
                    "origin", &rule->origin_low, &rule->origin_high, "target", &rule->target, "mode", &rule->mode,
                    "header", &rule->header, "value", &rule->values, "code", &rule->codes, "starts", &rule->starts,
                    "contains", &rule->contains, "field", &rule->field, "equals", &rule->equals) == 0;
    bool has_meaning = json_unpack(source, "{s:s s:s s?s s?b s?b}", "kind", &rule->kind, "outcome", &outcome, "trouble",
                                   &trouble, "whole_site", &rule->whole_site, "slows_site", &rule->slows_site) == 0;
    return has_conditions && has_meaning && read_outcome(outcome, &rule->outcome) &&
           read_trouble(trouble, &rule->trouble);
}
