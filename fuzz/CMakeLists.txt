# The libFuzzer targets. scripts/fuzz runs each with the dictionary of its name.
function(su_fuzzer name source)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

su_fuzzer(answer "answer.c;../csrc/json/quote.c" su_engine)
su_fuzzer(html html.c su_html)
su_fuzzer(selector selector.c su_html)

file(GLOB checks CONFIGURE_DEPENDS checks/*.lua)
foreach(check ${checks})
  get_filename_component(name ${check} NAME_WE)
  su_fuzzer(${name} lua_check.c liblua)
  target_compile_definitions(fuzz_${name} PRIVATE SU_CHECK="${check}" SU_BUILD_DIR="${PROJECT_BINARY_DIR}")
endforeach()
