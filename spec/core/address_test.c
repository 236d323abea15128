/* The address rule, with no socket. */
#include "unit.h"

#include "http/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

enum { TEXT_SIZE = 400 };

static bool is_public(const char *text) {
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1)
        return su_address_is_public((struct sockaddr *)&ipv4);
    assert_int_equal(1, inet_pton(AF_INET6, text, &ipv6.sin6_addr));
    return su_address_is_public((struct sockaddr *)&ipv6);
}

static bool host_may_be_public(const char *host) {
    return !su_host_is_private(host);
}

static void expect(bool (*judge)(const char *), bool expected, const char *words) {
    char word[TEXT_SIZE];
    while (*words) {
        size_t size = strcspn(words, " ");
        snprintf(word, sizeof word, "%.*s", (int)size, words);
        if (judge(word) != expected)
            fail_msg("%s should be %s", word, expected ? "public" : "refused");
        words += size + (words[size] == ' ');
    }
}

static void ipv4_ranges_end_where_they_should(void **state) {
    (void)state;
    expect(is_public, false,
           "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255 "
           "169.254.0.0 169.254.255.255 172.16.0.0 172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.1 192.88.99.1 "
           "192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.1 203.0.113.1 224.0.0.0 "
           "239.255.255.255 240.0.0.0 255.255.255.255");
    expect(is_public, true,
           "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255 "
           "169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 "
           "198.20.0.0 223.255.255.255");
}

static void only_global_ipv6_is_public(void **state) {
    (void)state;
    expect(is_public, false,
           ":: ::1 fe80::1 febf::1 fec0::1 fc00::1 fdff::1 ff02::1 ff0e::1 100::1 2001::1 2001:1ff::1 2001:db8::1 "
           "3fff::1 1fff::1 4000::1 ::127.0.0.1 ::11.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::b00:1");
    expect(is_public, true, "2001:200::1 2001:db9::1 2003::1 2606::1 2a00::1 3ffe::1");
}

static void ipv4_inside_ipv6_is_judged_as_itself(void **state) {
    (void)state;
    uint64_t seed = 1;
    int refused = 0;
    for (int i = 0; i < 5000; i++) {
        int a = between(&seed, 0, 255), b = between(&seed, 0, 255), c = between(&seed, 0, 255);
        char text[TEXT_SIZE];
        snprintf(text, sizeof text, "%d.%d.%d.1", a, b, c);
        bool expected = is_public(text);
        refused += !expected;
        snprintf(text, sizeof text, "::ffff:%d.%d.%d.1 64:ff9b::%d.%d.%d.1 2002:%02x%02x:%02x01::1", a, b, c, a, b, c,
                 a, b, c);
        expect(is_public, expected, text);
    }
    assert_in_range(refused, 500, 1000);
}

static void other_families_are_refused(void **state) {
    (void)state;
    assert_false(su_address_is_public(&(struct sockaddr){.sa_family = AF_UNIX}));
}

static void hosts_are_read_in_every_spelling(void **state) {
    (void)state;
    expect(host_may_be_public, false,
           "localhost LocalHost. a.b.localhost a.localhost.. 127.0.0.1 127.0.0.1. 127.1 2130706433 0x7f000001 "
           "0177.0.0.1 0x7F.0.1 0 10.1 192.168.257 [::1] [0:0:0:0:0:0:0:1] [::ffff:127.0.0.1] [::FFFF:7f00:1] "
           "[fe80::1%25eth0] [nonsense]");
    expect(host_may_be_public, true,
           "shop.test notlocalhost localhost.test 127.0.0.1.test 11.0.0.1 184549377 [2606::1] [::ffff:11.0.0.1]");
    char padded[TEXT_SIZE];
    snprintf(padded, sizeof padded, "%0300d.0.0.1", 177);
    assert_true(su_host_is_private(padded));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        UNIT_TEST(ipv4_ranges_end_where_they_should),    UNIT_TEST(only_global_ipv6_is_public),
        UNIT_TEST(ipv4_inside_ipv6_is_judged_as_itself), UNIT_TEST(other_families_are_refused),
        UNIT_TEST(hosts_are_read_in_every_spelling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
