--- su.test: runs a handler on a saved page, by the crawl's own code, with no network and no key.
local Batch = require "su.request.batch"
local Links = require "su.crawl.links"
local Offline = require "su.test.offline"
local Pages = require "su.test.pages"
local Run = require "su.runtime.run"
local Templates = require "su.crawl.templates"
local Visit = require "su.crawl.visit"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"

---@class su.TestOptions: su.TestPage
---@field url string
---@field handler? string By default "start", or the one that the job had for the page. So too the next two.
---@field data? any
---@field depth? integer
---@field pages? table<string, string|su.TestPage> The answers to the recipe's own requests, by URL.
---@field args? string[] For a file.
---@field crawl? integer|string Which of a file's crawls, by its place or its name.
---@field provider? string As --provider.

---@class su.TestResult
---@field records table[]
---@field links su.Link[] Each once, in the order in which they were followed.

local TYPES = options.merge(Pages.TYPES, {
  url = "string", handler = "string", data = "table, string, number or boolean", depth = "count", pages = "table",
  args = "table", crawl = "number or string", provider = "string",
})

--- A bare function may follow links to any handler.
---@param handler function
---@return su.Recipe
local function recipe_of(handler)
  local function any_name()
    return handler
  end
  return { start = {}, handlers = setmetatable({}, { __index = any_name }) }
end

---@param recipe string|su.Recipe|function
---@param args string[]
---@return function
local function script_of(recipe, args)
  if type(recipe) == "string" then
    local environment = setmetatable({ arg = options.merge(args, { [0] = recipe }) }, { __index = _G })
    local script, problem = loadfile(recipe, "t", environment)
    package.path = (recipe:match("^(.*/)") or "./") .. "?.lua;" .. package.path
    return script or error(problem, 0)
  elseif type(recipe) ~= "table" and type(recipe) ~= "function" then
    options.misuse("su.test takes a recipe's file, a recipe or a handler, not " .. messages.describe(recipe))
  end
  return function()
    local whole = type(recipe) == "function" and recipe_of(recipe) or options.merge({ start = {} }, recipe)
    require("su.job.recipe").check_and_run(Run.current(), whole)
  end
end

---@param recipe su.Recipe
---@param client su.Client
---@param pages su.TestPages
---@return su.VisitHost
local function host_of(recipe, client, pages)
  local function its_pages()
    return pages
  end
  return {
    recipe = recipe,
    links = Links.new(recipe),
    templates = Templates.new(recipe, client, {}),
    line = function(_, record) return json.line(record) end,
    scope = its_pages,
    outer_context = its_pages,
    on_requests = function() end,
  }
end

--- The page, by way of a request, so that the recipe's `expect` checks it.
---@param client su.Client
---@param ref su.Ref
---@param visit su.Visit
---@return su.Page
local function page_for(client, ref, visit)
  local batch = Batch.new(client)
  batch.on_page, batch.counts_failures = Visit.label, false
  batch:add(visit.crawl.templates:of(visit.link), visit.link.url, ref, visit)
  local request = assert(batch:poll())
  return request.page or error("the page would reach no handler: " .. tostring(request.err), 0)
end

---@param visit su.Visit
---@return su.TestResult
local function outcome_of(visit)
  local records, links = {}, {}
  for index, line in ipairs(visit.records) do
    local record = json.decode(line)
    for name in pairs(options.merge(record)) do
      if record[name .. "_encoding"] == "base64" then
        record[name], record[name .. "_encoding"] = json.bytes(record, name), nil
      end
    end
    records[index] = record
  end
  local seen = { [visit.crawl.links:key(options.merge(visit.link, { depth = 0 }))] = true }
  for _, offer in ipairs(visit.links) do
    if offer.spec and not seen[offer.key] then
      local link = Links.decode(offer.spec)
      link.handler, link.depth = link.handler or "start", nil
      table.insert(links, link)
    end
    seen[offer.key] = true
  end
  return { records = records, links = links }
end

---@param given su.TestOptions
---@return su.Link link
---@return su.Result result
local function read_page(given)
  local in_job = given.job and not (given.body or given.file or given.error)
  local found = in_job and Pages.find_in_job(given.job, given.url) or {}
  local kept = found.link or {}
  local link = options.merge(
    { url = kept.url or given.url, handler = kept.handler, data = kept.data, depth = kept.depth, params = kept.params },
    { handler = given.handler, data = given.data, depth = given.depth })
  link.depth = link.depth ~= 0 and link.depth or nil
  return link, found.result and Pages.as_it_came(found.result) or Pages.result_of(given, given.url)
end

--- Raises the handler's error, with its traceback.
---@param recipe string|su.Recipe|fun(page: su.CrawlPage) A file that calls `su.crawl`, what that takes, or a handler.
---@param given su.TestOptions
---@return su.TestResult
return function(recipe, given)
  options.check("su.test", given, TYPES)
  if not (given and given.url) then
    options.misuse("su.test needs the page's url")
  end
  local link, result = read_page(given)
  local pages, args, visit = Pages.new(given.pages, given.job), given.args or {}, nil
  Offline.within(given, pages, function(offline)
    local script = script_of(recipe, args)
    offline:find_crawl(pages, function()
      script((table.unpack or unpack)(args)) ---@diagnostic disable-line: deprecated
    end)
    local found, client = offline.recipe, offline.client
    if not (found and client) then
      local which = given.crawl and "the crawl " .. messages.describe(given.crawl) or "su.crawl"
      return options.misuse(("%s ended without %s"):format(tostring(recipe), which))
    end
    local host = host_of(found, client, pages)
    host.templates:check(link)
    visit = Visit.new(host, { key = "", page = "", spec = Links.encode(link) }, "drop")
    Offline.call(visit, function()
      local page = page_for(client, pages:ref_to(result), visit) --[[@as su.CrawlPage]]
      if visit:receive(page) then
        found.handlers[link.handler or "start"](page)
      end
    end)
    visit:close()
  end)
  return outcome_of(visit --[[@as su.Visit]])
end
