# The C tests, and the C programs that the specs run.
su_library(cmocka cmocka.h cmocka libcmocka-dev)
su_require(cmocka liblua)
foreach(name address gate pause timers)
  add_executable(${name}_test core/${name}_test.c)
  target_link_libraries(${name}_test PRIVATE su_engine cmocka)
endforeach()

add_executable(embed ../examples/embed/main.c)
target_link_libraries(embed PRIVATE liblua Threads::Threads)

add_executable(interpreter support/interpreter.c)
target_link_libraries(interpreter PRIVATE liblua)

add_executable(watchdog support/watchdog.c)
