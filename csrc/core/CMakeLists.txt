# The part that native modules share, so that they can run on the engine's thread.
add_library(su_loop STATIC buffer.c engine.c gate.c ledger.c limit.c poller.c standing.c timers.c)
target_link_libraries(su_loop PUBLIC Threads::Threads)

add_library(su_engine STATIC
  account.c classifier.c exchange.c headers.c lookout.c request.c sites.c store_machine.c store_private.c transport.c)
target_link_libraries(su_engine PUBLIC su_loop curl jansson crypto)

if(SU_FUZZ)
  add_executable(fuzz_answer ${PROJECT_SOURCE_DIR}/fuzz/answer.c ../bind/json_string.c)
  target_link_libraries(fuzz_answer PRIVATE su_engine)
  target_link_options(fuzz_answer PRIVATE -fsanitize=fuzzer)
endif()
