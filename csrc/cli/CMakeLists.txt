# The su-lua binary.
su_library(liblua lua.h lua5.4 liblua5.4-dev lua5.4 lua54)
su_needs(needs liblua)
if(needs)
  su_leave_out("the su-lua command" "${needs}")
  return()
endif()

add_executable(su-lua main.c prompt.c signals.c simulator.c)
target_link_libraries(su-lua PRIVATE liblua Threads::Threads)
set_target_properties(su-lua PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS su-lua DESTINATION ${SU_BINDIR})
