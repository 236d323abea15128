--- Finds the shell's page: in a file, the job or the cache, and only otherwise at the provider.
local Client = require "su.client"
local Reader = require "su.job.reader"
local Run = require "su.runtime.run"
local errors = require "su.errors"
local facts = require "su.cli.facts"
local messages = require "su.util.messages"
local native = require "su.native.os"
local provider = require "su.request.provider"
local saved = require "su.request.saved"
local scheduler = require "su.runtime.scheduler"

local source = {}

---@param text string
local function say(text)
  scheduler.report(messages.printable(text))
end

---@param path string
---@param url? string
---@return su.Page
function source.from_file(path, url)
  local page = saved.page(saved.result(saved.read(path)), url or ("file://" .. (native.real_path(path) or path)))
  say(("from the file %s: %d bytes"):format(path, #page.body))
  return page
end

--- An unexpected page is what a selector is to be tried on, so it is a page as well as an error.
---@param url string
---@param args table
---@param params? table
---@return su.Page?
---@return su.Error?
local function from_job(url, args, params)
  local page, err
  Reader.with(args.output, args.store, function(reader)
    local found, others = reader:find(url, params)
    local result = found and found.result
    if not (found and result) or result.err and not result.err.billed and result.err.kind ~= "unexpected" then
      return say(url .. " " .. reader:why_none(found))
    end
    say("from the job: " .. table.concat(facts.of_found(found, others, url), "; "))
    err = result.err
    if not result.answer.kind or result.answer.kind == "unexpected" then
      local link = found.link or {}
      page = saved.page(result, link.url or url) --[[@as su.CrawlPage]]
      page.params, page.data, page.depth = result.answer.params or found.params or {}, link.data, link.depth or 0
    elseif not err then
      local message = result.answer.message or "the run stopped before it had dealt with this failure"
      err = errors.new { kind = result.answer.kind, message = message, url = url, body = result.answer.body }
    end
  end)
  return page, err
end

--- A replay reads the cache, needs no key and buys nothing. Without --provider, any provider's page will do.
---@param url string
---@param run su.Run
---@return su.Page?
local function from_cache(url, run)
  local replay = Run.new { defaults = run.defaults, replay = true, simulator = run.simulator }
  local function read(name)
    return (Client.new(replay, { provider = name, expect = false, retry = false }):fetch(url))
  end
  local page = read(nil) ---@type su.Page?
  for _, name in ipairs(run.defaults.provider and {} or messages.sorted_keys(provider.names)) do
    if not page then
      local suits, other = pcall(read, name) -- it may not know the parameters or the routes
      page = suits and other or nil
    end
  end
  return page
end

---@param url string
---@param args table
---@param run su.Run
---@param get_client fun(): su.Client
---@return su.Page?
---@return su.Error?
function source.from_url(url, args, run, get_client)
  local page, err
  if args.output or args.store then
    page, err = from_job(url, args, run.defaults.params)
  end
  if page or err then
    return page, err
  end
  page = args.cache and from_cache(url, run)
  if page then
    say("from the cache: " .. facts.of_page(page, true))
    return page
  end
  local client = get_client()
  local name = client.settings.provider.name .. (run.simulator and " (simulated)" or "")
  page, err = client:fetch(url)
  say(("from %s: %s"):format(name, page and facts.of_page(page) or tostring(err)))
  if err and err.kind == "unexpected" then
    page = saved.page(saved.result { body = err.body, status = err.status, headers = err.headers }, url)
  end
  return page, err
end

return source
