/* Writes bytes as a JSON string. Every scraped page passes through here, so it is the encoder's hot loop. */
#ifndef SU_JSON_QUOTE_H
#define SU_JSON_QUOTE_H

#include "util/buffer.h"

enum su_quoted { SU_QUOTED, SU_NOT_UTF8, SU_NO_MEMORY };

/* With `mend`, bytes that are not UTF-8 become U+FFFD. Without it they stop the work, and nothing is appended. */
enum su_quoted su_json_quote(struct su_buffer *out, const char *text, size_t size, bool mend);

#endif
