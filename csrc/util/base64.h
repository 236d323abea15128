/* Reads base64, by OpenSSL. */
#ifndef SU_BASE64_H
#define SU_BASE64_H

#include "util/base.h"

#include <openssl/evp.h>
#include <string.h>

/* `bytes` has room for `size` bytes. Returns how many there are, or -1 if the text is not base64. */
static inline int su_base64_decode(char *bytes, const char *text, size_t size) {
    EVP_ENCODE_CTX *state = size < INT32_MAX ? EVP_ENCODE_CTX_new() : NULL;
    if (!state)
        return -1;
    unsigned char *out = (unsigned char *)bytes;
    int most = 0, rest = 0;
    EVP_DecodeInit(state);
    /* OpenSSL takes a hyphen for the end, and would drop what follows it. */
    bool valid = !memchr(text, '-', size) &&
                 (size == 0 || EVP_DecodeUpdate(state, out, &most, (const unsigned char *)text, (int)size) >= 0) &&
                 EVP_DecodeFinal(state, out + most, &rest) == 1;
    EVP_ENCODE_CTX_free(state);
    return valid ? most + rest : -1;
}

#endif
