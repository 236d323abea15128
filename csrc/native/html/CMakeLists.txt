# su.native.html.
include(gumbo/library.cmake)

su_needs(needs gumbo)
if(NOT needs)
  add_library(su_html STATIC arena.c build.c charset.c match.c selector.c write.c
    gumbo/guard.c gumbo/parse.c gumbo/repair.c gumbo/shortcut.c)
  target_link_libraries(su_html PUBLIC gumbo)
endif()

su_module(su.native.html FOR "HTML" SOURCES module.c node.c routine.c LIBRARIES su_html gumbo curl)
