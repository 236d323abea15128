# su.native.redis.
su_library(hiredis hiredis/async.h hiredis libhiredis-dev)
su_module(su.native.redis FOR "Redis" SOURCES connection.c gate_backend.c module.c LIBRARIES su_loop hiredis)
