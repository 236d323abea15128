--- Opens a list of URLs. A slow pipe is waited for like a request, so pages keep coming in meanwhile.
local Feeder = require "su.crawl.feeder"
local events = require "su.runtime.events"
local formats = require "su.formats.input"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"
local scheduler = require "su.runtime.scheduler"
local tasks = require "su.runtime.tasks"

---@alias su.Row su.input.Row

local input = {}

local OPTION_TYPES = { column = "string", sheet = "string or number", url_template = "string", param_columns = "table" }

--- The engine watches one descriptor at a time; a second pipe is simply read.
local watching = false

---@param file file*
local function wait_for(file)
  if watching then
    return
  end
  local condition = {}
  condition.notify = scheduler.waker(condition)
  watching = true
  events.engine():await_input(native.descriptor(file), events.expect(condition))
  local fine, problem = pcall(tasks.park, condition)
  watching = false
  events.forget(condition)
  if not fine then
    error(problem, 0)
  end
end

--- Raises if the provider does not know a parameter that is to come from a column, whatever the first rows hold.
---@param client su.Client
---@param param_columns? string[]
function input.check_params(client, param_columns)
  for _, name in ipairs((formats.parameters(param_columns))) do
    client:prepare("fetch", { [name] = json.null })
  end
end

---@param path string
---@param given? su.InputOptions
---@return fun(): su.Row?
function input.open(path, given)
  options.check("su.input", given, OPTION_TYPES)
  local name = path == "-" and "standard input" or path
  local file = path == "-" and io.stdin or options.open(path, "rb", "cannot read")
  local kind, size = native.stat(file)
  local first_bytes, first_lines -- of the first chunk
  local counts_lines = false -- whether a line is about a row
  local line = 0

  local rows, known_rows_left = formats.rows(function()
    if kind == "other" then
      wait_for(file)
    end
    local chunk, failure = native.read(file)
    if not chunk then
      options.misuse(("cannot read %s: %s"):format(name, failure))
    elseif not first_bytes then
      first_bytes, first_lines = #chunk, select(2, chunk:gsub("\n", ""))
      counts_lines = chunk ~= "" and not chunk:find("^%s*[%[\31]")
    end
    return chunk ~= "" and chunk or nil
  end, name, given, kind == "file" and path ~= "-" and path or nil)

  local unchecked = given and given.param_columns
  local function next_row()
    local crawl = unchecked and Feeder.running_crawl()
    if crawl then
      input.check_params(crawl.client, unchecked)
      unchecked = nil
    end
    local row = rows()
    line = row and row.line or math.huge
    return row
  end
  local function rows_left()
    if known_rows_left() or kind ~= "file" or not counts_lines then
      return known_rows_left()
    end
    return math.max(0, first_lines * size / first_bytes - line)
  end
  Feeder.sources[next_row] = { path = kind == "file" and path or nil, rows_left = rows_left }
  return next_row
end

return input
