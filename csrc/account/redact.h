/* Blots the API key out of what a server sends back. */
#ifndef SU_REDACT_H
#define SU_REDACT_H

#include <stddef.h>

/* Overwrites each spelling of the key with as many '*': as it is, or with any of its characters escaped as in JSON,
 * in JSON within JSON, in a URL or in HTML. The text may be NULL. */
void su_redact(char *text, size_t size, const char *key);

#endif
