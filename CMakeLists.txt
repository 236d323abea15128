# Builds the client, and each other part whose libraries are found. See docs/install.md.
cmake_minimum_required(VERSION 3.18)
project(su-lua VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "Lua client for the ScrapeUnblocker and ZenRows scraping APIs")

set(SU_LUA "5.4" CACHE STRING "Lua to build for: 5.4, or 5.1 for LuaJIT")
set(SU_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined")
option(SU_COMPLETE "Fail if a part would be left out for want of a library" OFF)
option(SU_TESTS "Build the C tests, and treat warnings as errors" OFF)
option(SU_BENCH "Build the benchmarks' bare libcurl client" OFF)
option(SU_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(cmake/settings.cmake)
include(cmake/libraries.cmake)
include(cmake/modules.cmake)

find_package(Threads REQUIRED)
su_library(curl curl/curl.h curl libcurl4-openssl-dev)
su_library(jansson jansson.h jansson libjansson-dev)
su_library(crypto openssl/sha.h crypto libssl-dev)
su_require(curl jansson crypto)

add_subdirectory(csrc)
add_subdirectory(csrc/native/html)
add_subdirectory(csrc/native/idn)
add_subdirectory(csrc/native/os)
add_subdirectory(csrc/native/redis)
add_subdirectory(csrc/native/sqlite)
add_subdirectory(csrc/native/csv)
if(SU_LUA STREQUAL "5.4")
  add_subdirectory(csrc/cli)
  add_subdirectory(csrc/native/sim)
endif()
if(SU_TESTS AND SU_LUA STREQUAL "5.4")
  add_subdirectory(spec)
endif()

if(SU_BENCH)
  add_executable(floor bench/peers/floor.c)
  target_link_libraries(floor PRIVATE su_loop curl)
endif()

include(cmake/package.cmake)
su_report_left_out()
