/* The digest that names pages and ledgers: the first half of a SHA-256, in hex. */
#ifndef SU_DIGEST_H
#define SU_DIGEST_H

#include <openssl/sha.h>

enum { SU_DIGEST_LENGTH = SHA256_DIGEST_LENGTH };

struct su_digest {
    char hex[SU_DIGEST_LENGTH + 1];
};

/*
 * OpenSSL's older calls need no memory and cannot fail. The newer ones first load its providers, which takes
 * milliseconds, and crashes or hangs if memory runs out meanwhile.
 */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
static inline struct su_digest su_digest_of(const char *text, size_t size) {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    SHA256_CTX state;
    SHA256_Init(&state);
    SHA256_Update(&state, text, size);
    SHA256_Final(bytes, &state);
    struct su_digest digest = {0};
    for (size_t i = 0; i < SU_DIGEST_LENGTH; i++)
        digest.hex[i] = "0123456789abcdef"[bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return digest;
}
#pragma GCC diagnostic pop

#endif
