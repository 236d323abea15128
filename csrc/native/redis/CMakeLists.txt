su_library(hiredis hiredis/async.h hiredis libhiredis-dev)
su_module(su.native.redis SOURCES connection.c gate_backend.c module.c LIBRARIES su_loop hiredis)
