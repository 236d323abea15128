--- su-lua check-provider: the contract suite, and recordings of the API, on one provider.
local Api = require "su.contract.api"
local CHECKS = require "su.contract.checks"
local check_fields = require "su.contract.fields"
local errors = require "su.errors"
local flags = require "su.cli.flags"
local messages = require "su.util.messages"
local options = require "su.util.options"
local outcome = require "su.cli.outcome"
local provider = require "su.request.provider"
local replies = require "su.contract.replies"

local command = {}

---@param parser table
function command.define(parser)
  parser:argument("provider", "A provider's name, or its FILE.lua.")
  parser:argument("recording", "A reply saved by curl -i, named for what it means: page.txt, quota-2.txt."):args("*")
end

---@param path string
---@return { name: string, run: fun(api: su.contract.Api) }
local function check_of_recording(path)
  local kind = path:match("([^/]*)$"):lower():match("^[%a_]*"):gsub("_+$", "")
  if kind ~= "page" and not errors.kinds[kind] then
    local known = options.merge(errors.kinds, { page = true })
    options.misuse(("%s must be named for what it means: %s"):format(path, messages.unknown("kind", kind, known)))
  end
  local file = options.open(path, "rb", "cannot read")
  local reply = replies.recorded(file:read("a") or "")
  file:close()
  if not reply then
    options.misuse(path .. " does not start with a status line and headers; save it with curl -i")
  end
  local function run(api)
    local page, err = api:client(reply):fetch("https://shop.test/")
    if (page and "page" or err.kind) ~= kind then
      error("it gives " .. (page and "a page" or tostring(err)), 0)
    end
  end
  return { name = ("%s gives %s"):format(path, kind), run = run }
end

---@param name string
---@param problem? string
local function show(name, problem)
  local details = problem and ("\n" .. problem):gsub("\n", "\n        ") or ""
  print(messages.printable_lines((problem and "FAILED  " or "ok      ") .. name .. details))
end

---@param args table
---@return integer
function command.run(args)
  return outcome.of(function()
    local source = provider.find(flags.provider_named(args.provider))
    if source.send then
      options.misuse(source.name .. " has no API to check")
    end
    local checks = options.merge(CHECKS)
    for _, path in ipairs(args.recording) do
      table.insert(checks, check_of_recording(path))
    end
    local problems = check_fields(source)
    show("every field is known, and none is missing", problems[1] and table.concat(problems, "\n"))
    if problems[1] then
      return outcome.SOME_FAILED
    end
    local code = outcome.DONE
    local is_finished = Api.serve_during(source, function(api)
      for _, check in ipairs(checks) do
        local passed, result = pcall(check.run, api, source, source.endpoints.fetch)
        if result ~= false then
          show(check.name, not passed and tostring(result) or nil)
        end
        code = passed and code or outcome.SOME_FAILED
      end
    end)
    return is_finished and code or outcome.INTERRUPTED
  end)
end

return command
