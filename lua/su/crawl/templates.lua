--- Gives each of a crawl's links its template. Links that ask for the same share one.
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"

local NOT_STORED = "a link is stored for other runs and workers, so here its expect must be a selector;"
  .. " the recipe's expect may be a function, and sees page.data"

---@class su.TemplateTerms
---@field is_stored? boolean Links outlive this run, or go to other workers.
---@field needs_lease? boolean

---@class su.Templates
---@field private recipe su.Recipe
---@field private client su.Client
---@field private terms su.TemplateTerms
---@field private shared table<string, su.Template>
---@field private checks table<function|integer, function|integer> The functions of links, by number, and the reverse.
local Templates = {}
Templates.__index = Templates

---@param recipe su.Recipe
---@param client su.Client
---@param terms su.TemplateTerms
---@return su.Templates
function Templates.new(recipe, client, terms)
  local shared = setmetatable({}, { __mode = "v" })
  return setmetatable({ recipe = recipe, client = client, terms = terms, shared = shared, checks = {} }, Templates)
end

--- An index can stand for the function of a link only if each run rebuilds its links.
---@private
---@param link su.Link
function Templates:number_check(link)
  local expect = link.expect
  if type(expect) ~= "function" then
    return
  elseif self.terms.is_stored then
    options.misuse(NOT_STORED)
  elseif not self.checks[expect] then
    table.insert(self.checks, expect)
    self.checks[expect] = #self.checks
  end
  link.expect = self.checks[expect] --[[@as integer]]
end

---@private
---@param link su.Link
---@return su.Expect|false|nil
function Templates:expect_of(link)
  if type(link.expect) == "number" then
    return self.checks[link.expect] --[[@as function]] or options.misuse(NOT_STORED)
  elseif link.expect == nil and (link.endpoint or "fetch") == "fetch" then
    return self.recipe.expect
  end
  return link.expect --[[@as su.Expect|false|nil]]
end

---@param link su.Link
---@return su.Template
function Templates:of(link)
  local endpoint, recipe = link.endpoint or "fetch", self.recipe
  local name
  if not (link.method or link.body or link.headers) then
    name = (link.params or link.expect ~= nil) and endpoint .. json.encode { link.params or false, link.expect }
      or endpoint
  end
  local template = self.shared[name]
  if not template then
    template = self.client:prepare(endpoint, options.merge(recipe.params, link.params), {
      method = link.method,
      body = link.body,
      headers = link.headers,
      expect = self:expect_of(link),
      routes = recipe.routes,
    })
    if self.terms.needs_lease then
      template:require_lease()
    end
    if name then
      self.shared[name] = template
    end
  end
  return template
end

--- Raises on a mistake in a link now, while its author can still be told.
---@param link su.Link
function Templates:check(link)
  if not self.recipe.handlers[link.handler or "start"] then
    options.misuse(messages.unknown("handler", link.handler or "start", self.recipe.handlers))
  end
  self:number_check(link)
  self:of(link)
end

return Templates
