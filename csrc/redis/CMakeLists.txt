su_library(hiredis hiredis/async.h hiredis libhiredis-dev)
su_module(su.native.redis SOURCES gate_store.c link.c module.c LIBRARIES su_loop hiredis)
