# su.core: the engine and its binding, which is all that the client needs.

# The part that native modules share, so that they can run on the engine's thread.
add_library(su_loop STATIC util/buffer.c loop/engine.c loop/poller.c loop/timers.c loop/workers.c
  gate/gate.c gate/key_health.c gate/ledger.c gate/limit.c gate/pause.c)
target_link_libraries(su_loop PUBLIC Threads::Threads)

add_library(su_engine STATIC loop/fd_watch.c gate/backend_machine.c gate/backend_process.c
  http/address.c http/group.c http/headers.c http/markup.c http/pool.c http/site_transfer.c http/transfer.c
  account/account.c account/attempt.c account/challenge.c account/classifier.c account/doubt.c
  account/download.c account/envelope.c account/queue.c account/redact.c account/rule.c account/sites.c
  account/streak.c account/trouble.c account/unsent.c json/screen.c json/tree.c)
target_link_libraries(su_engine PUBLIC su_loop curl jansson yajl crypto m)

su_module(su.core
  SOURCES bind/attempts.c bind/encoding.c bind/engine.c bind/markup.c bind/module.c bind/relay.c
    bind/stacks.c bind/watchdog.c bind/work.c json/decoder.c json/depth.c json/encoder.c json/quote.c
  LIBRARIES su_engine)
target_compile_definitions(su_core PRIVATE SU_VERSION="${PROJECT_VERSION}")
