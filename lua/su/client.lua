--- What scripts call to make requests.
local Account = require "su.request.account"
local Batch = require "su.request.batch"
local Each = require "su.request.each"
local Template = require "su.request.template"
local errors = require "su.errors"
local events = require "su.runtime.events"
local finalizer = require "su.util.finalizer"
local options = require "su.util.options"
local settings = require "su.request.settings"
local counters = require "su.request.counters"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

---@class su.Client
---@field run su.Run
---@field settings su.Settings
---@field counters su.Counters
---@field budget? su.Budget
---@field private made { direct?: su.Client }
---@field private plain_templates table<string, su.Template>
local Client = {}
Client.__index = Client

---@class su.Stats: su.Counters
---@field in_flight integer Of this Lua state, on this key.
---@field queued integer
---@field limit? integer The slots that the gate uses now.
---@field closed boolean

---@param run su.Run
---@param given? su.ClientOptions
---@return su.Client
function Client.new(run, given)
  local resolved = settings.resolve(run, given)
  -- The settings hold the key, so they stay out of sight of anything that prints or encodes the client.
  local hidden = setmetatable({ run = run, settings = resolved, plain_templates = {}, made = {} }, Client)
  local client = setmetatable({ counters = counters.new() }, { __index = hidden, __name = "su.Client" })
  if given and given.max_credits then
    client.budget = require("su.request.budget").new(given.max_credits)
  else
    client.budget = run.budget
  end
  for name in pairs(resolved.params) do
    local known = false
    for _, endpoint in pairs(resolved.provider.endpoints) do
      known = known or (endpoint.params or {})[name] ~= nil
    end
    if not known then
      Template.new(resolved, "fetch", { [name] = true }) -- raises, with a suggestion
    end
  end
  if resolved.expect then
    require("su.request.check").validate(resolved.expect)
  end
  if resolved.routes then
    require("su.routes.plan").read(client, resolved.routes)
  end
  return client
end

--- What a client's direct route takes over from it.
local FOR_DIRECT = {
  "allow_private", "robots", "user_agent", "per_site", "delay", "timeout", "patience", "max_wait", "cacert",
}

--- The client of its direct route, which counts with it.
---@return su.Client
function Client:direct()
  if not self.made.direct then
    local given = { provider = "direct", routes = false }
    for _, name in ipairs(FOR_DIRECT) do
      given[name] = self.settings[name]
    end
    local direct = Client.new(self.run, given)
    -- The command line's limit and parameters are the API's.
    direct.settings.concurrency = direct.settings.provider.defaults.concurrency
    direct.counters = self.counters
    self.made.direct = direct
  end
  return self.made.direct
end

---@return su.Cache?
function Client:cache()
  return self.settings.cache and require("su.request.cache").open(self.settings.cache) or nil
end

---@param client su.Client
---@param endpoint string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Template
local function new_template(client, endpoint, params, asked)
  local template = Template.new(client.settings, endpoint, params, asked)
  local routes = template.options.routes
  if routes == nil then
    routes = client.settings.routes
  end
  if template.options.expect then
    require("su.request.check").validate(template.options.expect)
  end
  if routes and template.endpoint.subject == "url" then
    require("su.routes.plan").attach(template, client, routes)
  end
  return template
end

---@param endpoint string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Template
function Client:prepare(endpoint, params, asked)
  if params ~= nil or asked ~= nil then
    return new_template(self, endpoint, params, asked)
  end
  self.plain_templates[endpoint] = self.plain_templates[endpoint] or new_template(self, endpoint)
  return self.plain_templates[endpoint]
end

---@param run su.Run
---@return su.Context?
local function context_of(run)
  local task = tasks.running()
  return task and task.context or run.context
end

---@param batch su.Batch
---@param template su.Template
---@param subject? string
local function add(batch, template, subject)
  local context = not template.problem and context_of(batch.client.run)
  batch:add(template, subject, context and context:ref(batch, template, subject) or nil)
end

---@param client su.Client
---@param endpoint string
---@param subject? string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Page?
---@return su.Error?
local function perform(client, endpoint, subject, params, asked)
  if type(client) ~= "table" or not client.prepare then
    options.misuse(("call it with a colon: client:%s(...)"):format(endpoint))
  end
  local template = client:prepare(endpoint, params, asked)
  if template.endpoint.subject and type(subject) ~= "string" then
    options.misuse(("the %s must be a string, not %s"):format(template.endpoint.subject, messages.describe(subject)))
  end
  local context = context_of(client.run)
  local batch = Batch.new(client, context and context:is_patient())
  add(batch, template, subject)
  while true do
    local finished = batch:poll()
    if finished then
      return finished.page, finished.err
    end
    batch:wait()
  end
end

--- Fetches a page. Yields, or blocks where it cannot, until the page or the last error is there.
---@param url string
---@param params? table The vendor's parameters.
---@param asked? su.RequestOptions
---@return su.Page? page
---@return su.Error? err
function Client:fetch(url, params, asked)
  return perform(self, "fetch", url, params, asked)
end

--- Searches; `page:json()` has the results.
---@param keyword string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Page? page
---@return su.Error? err
function Client:serp(keyword, params, asked)
  return perform(self, "serp", keyword, params, asked)
end

--- Fetches an image; `page.body` has its bytes.
---@param url string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Page? page
---@return su.Error? err
function Client:image(url, params, asked)
  return perform(self, "image", url, params, asked)
end

--- Calls a plugin, such as "/marketplace/amazon-product". Its parameters are sent unchecked.
---@param path string
---@param params? table
---@param asked? su.RequestOptions
---@return su.Page? page
---@return su.Error? err
function Client:call(path, params, asked)
  return perform(self, "call", path, params, asked)
end

--- The account's plan and quota, as the vendor words them. Free, and takes no slot.
---@return table? usage
---@return su.Error? err
function Client:usage()
  if type(self) == "table" and self.settings and self.settings.provider.free then
    options.misuse(self.settings.provider.name .. " has no account and costs nothing, so there is no usage to show")
  end
  local page, err = perform(self, "usage")
  if not page then
    return nil, err
  end
  local valid, usage = pcall(page.json, page)
  if valid and type(usage) == "table" then
    return usage
  end
  local message = "the usage endpoint did not answer with JSON"
  return nil, errors.new { kind = "unknown", message = message, status = page.status, body = page.body }
end

--- An object that abandons the requests when the loop is left, or, on LuaJIT, when the loop is collected.
---@param each su.Each
---@return any
local function guard_of(each)
  local function close()
    each:abandon()
  end
  -- A finalizer can run in the middle of anything, so it only leaves word.
  local function collect()
    if each:is_busy() then
      events.defer(close)
    end
  end
  return finalizer.new(collect, close)
end

--- Fetches many URLs with every slot busy, and gives `url, page, err` in order of completion.
--- Input is taken only as there is room for it, or to read past a site that is held back. It waits out pauses.
---@param urls string[]|fun(): string?
---@param params? table
---@param asked? su.RequestOptions
---@return fun(): string?, su.Page?, su.Error?
---@return any, nil, any
function Client:each(urls, params, asked)
  local template = self:prepare("fetch", params, asked)
  local batch = Batch.new(self, true)
  if template.problem then
    options.misuse(template.problem)
  elseif type(urls) ~= "table" and type(urls) ~= "function" then
    options.misuse("each takes a list or an iterator of URLs, not " .. messages.describe(urls))
  end

  local each = Each.new(batch, urls, function(url)
    add(batch, template, url)
  end)
  local guard = guard_of(each)
  return function()
    local finished = guard and each:next() -- naming the guard keeps it alive as long as this function
    if finished then
      return finished.subject, finished.page, finished.err
    end
  end, guard, nil, guard
end

--- This client's counters, and the state of its key's gate.
---@return su.Stats
function Client:stats()
  events.dispatch()
  local account = Account.all[self.settings.account_name]
  local state = account and account:snapshot() or { in_flight = 0, queued = 0, limit = 0, closed = false }
  local limit = self.settings.concurrency
  if state.limit > 0 then
    limit = math.min(state.limit, limit or state.limit)
  end
  return options.merge(self.counters, {
    in_flight = state.in_flight,
    queued = state.queued,
    limit = limit,
    closed = state.closed,
  })
end

return Client
