# su.native.sqlite and su.native.zstd.
su_library(sqlite sqlite3.h sqlite3 libsqlite3-dev)
su_library(zstd zstd.h zstd libzstd-dev)
# Nothing may be bought for a job that could not then compress it, so this one needs both.
su_module(su.native.sqlite FOR "jobs and the cache" SOURCES checkpoint.c sqlite.c LIBRARIES sqlite zstd)
su_module(su.native.zstd FOR "compressed pages" SOURCES zstd.c LIBRARIES zstd)
