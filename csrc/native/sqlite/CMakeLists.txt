su_library(sqlite sqlite3.h sqlite3 libsqlite3-dev)
su_library(zstd zstd.h zstd libzstd-dev)
su_module(su.native.sqlite SOURCES sqlite.c LIBRARIES sqlite)
su_module(su.native.zstd SOURCES zstd.c LIBRARIES zstd)
