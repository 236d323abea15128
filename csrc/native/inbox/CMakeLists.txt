# su.native.inbox.
su_module(su.native.inbox SOURCES inbox.c)
