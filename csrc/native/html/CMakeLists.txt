# gumbo is linked statically so that gumbo/guard.c and gumbo/repair.c can step into its calls.
set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
su_library(gumbo gumbo.h gumbo libgumbo-dev)
set(wrapped __assert_fail gumbo_add_error gumbo_lex gumbo_normalized_tagname gumbo_tagn_enum gumbo_vector_add strcasecmp)
list(TRANSFORM wrapped PREPEND LINKER:--wrap=)
target_link_options(gumbo INTERFACE ${wrapped} LINKER:--exclude-libs=libgumbo.a)

add_library(su_html STATIC arena.c build.c charset.c match.c selector.c write.c
  gumbo/guard.c gumbo/parse.c gumbo/repair.c)
target_link_libraries(su_html PUBLIC gumbo)

su_module(su.native.html SOURCES module.c node.c LIBRARIES su_html curl)

if(SU_FUZZ)
  foreach(name html selector)
    add_executable(fuzz_${name} ${PROJECT_SOURCE_DIR}/fuzz/${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE su_html)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
