-- Builds su-lua for LuaRocks, by way of CMake.
rockspec_format = "3.0"
package = "su-lua"
version = "0.2.0-1"

-- `luarocks make` builds the checkout that it is run in. To build from elsewhere, put that repository's URL here.
source = { url = "git+file://." }

description = {
  summary = "Lua client and command line for paid scraping APIs",
  detailed = "Keeps every paid slot busy, never exceeds the limit, pays for no page twice, and loses no result.",
  license = "MIT",
}

supported_platforms = { "linux" }

-- Lua 5.4 or LuaJIT. CMake checks that, and names any C library that is missing. Only the command uses argparse.
dependencies = { "lua >= 5.1, < 5.5", "lua-cjson >= 2.1", "argparse >= 0.7" }

build = {
  type = "cmake",
  variables = {
    LUA_INCDIR = "$(LUA_INCDIR)",
    CMAKE_INSTALL_PREFIX = "$(PREFIX)",
    SU_BINDIR = "$(BINDIR)",
    SU_LIBDIR = "$(LIBDIR)",
    SU_LUADIR = "$(LUADIR)",
  },
}
