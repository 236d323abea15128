# su.native.shared, which needs only the C library.
su_module(su.native.shared SOURCES shared.c)
