-- What Lua 5.4 and LuaJIT have between them; the suite runs under both.
std = "max"
max_line_length = 120
exclude_files = { "build" }
files["spec"] = { std = "+busted" }
