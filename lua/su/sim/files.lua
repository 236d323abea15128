-- The files that an answer only links to, such as large bodies and screenshots. The oldest make room for new ones.

local answers = require "su.sim.answers"

local MOST_FILES = 10000

---@type table<integer, { type: string, body: string, fails: integer }>
local kept = {}
local oldest, newest, kept_bytes = 1, 0, 0

local files = {}

---@param call su.sim.Call
---@param settings su.sim.Settings
---@param content_type string
---@param body string
---@return string # its URL
function files.add(call, settings, content_type, body)
  newest, kept_bytes = newest + 1, kept_bytes + #body
  kept[newest] = { type = content_type, body = body, fails = call.steering.download_fails or 0 }
  while oldest < newest and (kept_bytes > answers.MAX_BODY_BYTES or newest - oldest >= MOST_FILES) do
    kept_bytes = kept_bytes - #kept[oldest].body
    kept[oldest], oldest = nil, oldest + 1
  end
  local origin = settings.download_origin or ("http://" .. (call.headers.host or "127.0.0.1"))
  return origin .. call.dialect.files.path .. newest
end

---@param call su.sim.Call
---@param settings su.sim.Settings
---@return su.sim.Answer
function files.download(call, settings)
  local dialect = call.dialect
  local key_error = dialect.files.needs_key and dialect.check_key(call, settings.key)
  if key_error then return dialect.failure(key_error, 0, nil, call) end
  local file = kept[tonumber(call.path:sub(#dialect.files.path + 1), 10)]
  if not file then return answers.new(404, "text/plain", "No such file") end
  if file.fails == 0 then return answers.new(200, file.type, file.body) end
  file.fails = file.fails - 1
  return dialect.failure("unavailable", 0, nil, call)
end

return files
