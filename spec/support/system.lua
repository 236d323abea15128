-- Files and processes for tests and benchmarks. `clean_up` ends whatever was started, and removes what was written.
local uv = require "luv"

local system = {}

system.root = assert(os.getenv("SU_ROOT"), "run this through scripts/test or bench/run")
system.bin = assert(os.getenv("SU_LUA_BIN"))
system.lua = assert(os.getenv("SU_LUA"))

local folder, processes, files = nil, {}, 0

function system.now()
  return uv.hrtime() / 1e9
end

function system.sleep(seconds)
  uv.sleep(math.ceil(seconds * 1000))
  uv.run("nowait")
end

-- Waits for something that is bound to happen. The limit only keeps a broken build from hanging.
function system.eventually(condition, limit, pause)
  local deadline = system.now() + (limit or tonumber(os.getenv("SU_PATIENCE")) or 60)
  repeat
    local result = condition()
    if result then
      return result
    end
    (pause or system.sleep)(0.01)
  until system.now() > deadline
  error("the condition never held", 2)
end

function system.path(name)
  if not folder then
    folder = assert(uv.fs_mkdtemp(uv.os_tmpdir() .. "/su-test-XXXXXX"))
    uv.fs_chmod(folder, tonumber("755", 8))
  end
  files = files + 1
  return folder .. "/" .. (name or files)
end

function system.read(path)
  local file = io.open(path, "rb")
  local text = file and file:read("*a")
  return file and file:close() and text
end

function system.write(name, text)
  local path = name and name:find("^/") and name or system.path(name)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  file:close()
  return path
end

local Process = {}
Process.__index = Process

function Process:out()
  return system.read(self.out_path)
end

function Process:err()
  return system.read(self.err_path)
end

function Process:signal(name)
  if not self.code then
    self.handle:kill("sig" .. name)
  end
  return self
end

function Process:running()
  uv.run("nowait")
  return not self.code
end

function Process:wait(limit)
  local timer, late = uv.new_timer(), false
  uv.update_time()
  timer:start((limit or 120) * 1000, 0, function() late = true end)
  while not self.code and not late do
    uv.run("once")
  end
  timer:close()
  assert(self.code, "the process did not end: " .. self:err())
  return self
end

-- `command` is a list of words, with optional env (false unsets), cwd, and input (text, or true for an open pipe).
function system.start(command)
  local process = setmetatable({ out_path = system.path(), err_path = system.path() }, Process)
  local environment, variables, words = {}, uv.os_environ(), {}
  for name in pairs(variables) do
    for _, provider in ipairs(require "su.providers") do
      variables[name] = not name:find("^" .. provider:upper() .. "_") and variables[name]
    end
  end
  -- The binary must find its own modules, whichever Lua runs the tests.
  if command[1] ~= system.lua then
    variables.LUA_PATH, variables.LUA_CPATH = nil, nil
  end
  for name, value in pairs(command.env or {}) do
    variables[name] = value
  end
  for name, value in pairs(variables) do
    environment[#environment + 1] = value and name .. "=" .. value or nil
  end
  for index = 2, #command do
    words[index - 1] = tostring(command[index])
  end

  process.stdin = command.input == true and uv.new_pipe() or nil
  local mode = tonumber("644", 8)
  local streams = {
    process.stdin or uv.fs_open(command.input and system.write(nil, command.input) or "/dev/null", "r", mode),
    uv.fs_open(process.out_path, "w", mode),
    uv.fs_open(process.err_path, "w", mode),
  }
  local options = { args = words, env = environment, stdio = streams, cwd = command.cwd or folder }
  process.handle, process.pid = uv.spawn(command[1], options, function(code, signal)
    process.code = signal ~= 0 and 128 + signal or code
    process.handle:close()
  end)
  for index = process.stdin and 2 or 1, 3 do
    uv.fs_close(streams[index])
  end
  assert(process.handle, ("cannot start %s: %s"):format(command[1], process.pid))
  processes[#processes + 1] = process
  return process
end

function system.run(command)
  return system.start(command):wait(command.limit)
end

-- Returns the standard output of a command that must succeed.
function system.check(command)
  local process = system.run(command)
  assert(process.code == 0, ("%s ended with %d: %s%s"):format(command[1], process.code, process:out(), process:err()))
  return process:out()
end

function system.free_port()
  local socket = uv.new_tcp()
  socket:bind("127.0.0.1", 0)
  local port = socket:getsockname().port
  socket:close()
  uv.run("nowait")
  return port
end

-- A list of the words of all its arguments, which may be lists themselves; their other fields are kept.
function system.words(...)
  local words = {}
  for _, part in ipairs { ... } do
    for _, word in ipairs(type(part) == "table" and part or { part }) do
      words[#words + 1] = word
    end
    for name, value in pairs(type(part) == "table" and part or {}) do
      if type(name) == "string" then
        words[name] = value
      end
    end
  end
  return words
end

function system.clean_up()
  local reports = {}
  for index = #processes, 1, -1 do
    local process = processes[index]
    if process.stdin and not process.stdin:is_closing() then
      process.stdin:close()
    end
    process:signal("cont"):signal(process.stop_with or "kill"):wait()
    local err = process:err()
    reports[#reports + 1] = (err:find("Sanitizer") or err:find("%d: runtime error: ")) and err or nil
  end
  if folder then
    os.execute("rm -rf " .. folder)
  end
  folder, processes = nil, {}
  uv.run("nowait")
  assert(not reports[1], reports[1])
end

return system
