# Finds Lua and declares Lua modules. The build tree is laid out like an installed prefix.

# LuaRocks says which Lua by giving its headers; otherwise SU_LUA chooses them.
if(SU_LUA STREQUAL "5.1")
  find_path(LUA_INCDIR luajit.h PATH_SUFFIXES luajit-2.1)
else()
  find_path(LUA_INCDIR lua.h PATH_SUFFIXES lua5.4 lua54)
endif()
if(EXISTS ${LUA_INCDIR}/lua.h)
  file(STRINGS ${LUA_INCDIR}/lua.h is_lua54 REGEX "define LUA_VERSION_NUM[ \t]+504")
endif()
if(EXISTS ${LUA_INCDIR}/luajit.h)
  set(SU_LUA 5.1)
elseif(is_lua54)
  set(SU_LUA 5.4)
else()
  message(FATAL_ERROR "su-lua needs the headers of Lua 5.4 (on Debian: apt install liblua5.4-dev) or of LuaJIT "
    "(apt install libluajit-5.1-dev, or on Debian 12 libluajit2-5.1-dev, and LUA_INCDIR=/usr/include/luajit-2.1), "
    "but LUA_INCDIR is ${LUA_INCDIR}")
endif()
add_library(lua_headers INTERFACE)
target_include_directories(lua_headers SYSTEM INTERFACE ${LUA_INCDIR})

set(SU_BINDIR bin CACHE STRING "Where su-lua is installed")
set(SU_LUADIR share/lua/${SU_LUA} CACHE STRING "Where Lua modules are installed")
set(SU_LIBDIR lib/lua/${SU_LUA} CACHE STRING "Where native modules are installed")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/lua)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/share/lua/${SU_LUA} SYMBOLIC)
install(DIRECTORY lua/ DESTINATION ${SU_LUADIR})

# su_module(su.native.html [FOR <what users call it>] SOURCES ... LIBRARIES ...) makes the target su_native_html.
# If one of the libraries is lacking, the module is a stand-in that raises an error which says so.
# Lua itself is not linked: the host provides it.
function(su_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "FOR" "SOURCES;LIBRARIES")
  string(REPLACE "." "_" target ${name})
  string(REPLACE "." "/" path ${name})
  get_filename_component(folder ${path} DIRECTORY)
  get_filename_component(file ${path} NAME)
  su_needs(needs ${arg_LIBRARIES})
  if(needs)
    set(part ${name})
    if(arg_FOR)
      set(part "${arg_FOR} (${name})")
    endif()
    su_leave_out("${part}" "${needs}")
    add_library(${target} MODULE ${PROJECT_SOURCE_DIR}/csrc/native/stand_in.c)
    target_compile_definitions(${target} PRIVATE SU_OPEN=luaopen_${target} SU_PART="${part}" SU_NEEDS="${needs}")
  else()
    add_library(${target} MODULE ${arg_SOURCES})
    target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  endif()
  target_link_libraries(${target} PRIVATE lua_headers)
  # nodelete: a detached resolver thread may outlive the Lua state that loaded the module.
  target_link_options(${target} PRIVATE -Wl,-z,nodelete)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${file}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lua/${SU_LUA}/${folder})
  install(TARGETS ${target} DESTINATION ${SU_LIBDIR}/${folder})
endfunction()
