# su.native.redis.
su_library(hiredis hiredis/hiredis.h hiredis libhiredis-dev)
su_module(su.native.redis FOR "Redis" SOURCES connection.c gate_backend.c module.c socket.c
  LIBRARIES su_loop curl hiredis)
