# su.native.os, which needs only the C library.
su_module(su.native.os SOURCES os.c)
