# Compiler settings that every target shares.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes)
include_directories(${PROJECT_SOURCE_DIR}/csrc)

if(SU_TESTS)
  add_compile_options(-g)
endif()
# A newer compiler or library brings new warnings, which must not stop a user's build.
if(SU_WERROR)
  add_compile_options(-Werror)
endif()
if(SU_SANITIZE)
  add_compile_options(-fsanitize=${SU_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SU_SANITIZE})
endif()
if(SU_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
