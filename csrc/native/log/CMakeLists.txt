# su.native.log.
su_library(zstd zstd.h zstd libzstd-dev)
su_module(su.native.log FOR "jobs" SOURCES log.c LIBRARIES su_loop zstd)
