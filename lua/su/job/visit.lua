--- One request of a crawl: how it is written down, and what its handler may do.
local Template = require "su.request.template"
local answers = require "su.request.answer"
local core = require "su.core"
local json = require "su.json"
local options = require "su.util.options"
local counters = require "su.request.counters"
local tasks = require "su.runtime.tasks"
local messages = require "su.util.messages"

--- What to fetch, and what then.
---@class su.Link
---@field url? string Or the keyword or path, for those endpoints.
---@field handler? string By default "start", or the handler that follows it.
---@field data? any Comes back as `page.data`; it must be fit for JSON.
---@field params? table
---@field endpoint? "fetch"|"image"|"serp"|"call"
---@field method? string
---@field body? string|table
---@field headers? table<string, string>
---@field depth? integer
---@field problem? string Of a row that could not be read.

---@class su.CrawlPage: su.Page
---@field data any
---@field depth integer
---@field follow fun(page: su.CrawlPage, url?: string|su.Node, link?: su.Link|string): boolean

local LINK_TYPES = {
  handler = "string", data = "table, string, number or boolean", params = "table", endpoint = "string",
  method = "string", body = "string or table", headers = "table",
}

---@class su.Visit
---@field crawl su.Crawl
---@field link su.Link
---@field outcome su.Outcome
---@field page? su.Page
---@field err? su.Error
---@field over? boolean
local Visit = {}
Visit.__index = Visit

--- A request is the same as another if it would send the same; its handler and data play no part.
---@param link su.Link
---@return su.Entry
function Visit.entry(link)
  local request = {}
  if link.params or link.endpoint or link.method or link.body or link.headers or link.problem then
    local method = (link.method or link.body and "POST" or "GET"):upper()
    request.endpoint = link.endpoint ~= "fetch" and link.endpoint or nil
    request.method = method ~= "GET" and method or nil
    request.params = next(link.params or {}) and link.params
    request.body, request.headers, request.problem = link.body, link.headers, link.problem
  end
  return { key = core.digest(link.url .. (next(request) and json.line(request) or "")), spec = json.line(link) }
end

---@param crawl su.Crawl
---@param claim { ticket: any, spec: string, page?: string }
---@return su.Visit
function Visit.new(crawl, claim)
  local link = json.decode(claim.spec)
  link.url, link.body = json.bytes(link, "url"), json.bytes(link, "body")
  local outcome = { ticket = claim.ticket, records = {}, links = {}, saved = claim.page ~= nil }
  local visit = setmetatable({ crawl = crawl, link = link, outcome = outcome }, Visit)
  if claim.page then
    local answer, source, attempts = answers.unpack(claim.page, crawl.client.settings.provider)
    visit.page = answers.page(answer, source, link.url, attempts)
  end
  return visit
end

--- The page as the store keeps it until its handler has succeeded.
---@param request su.Request
---@return { ticket: any, page: string }
function Visit:save(request)
  self.outcome.saved = true
  return { ticket = self.outcome.ticket, page = answers.pack(request.answer, request.source, request.attempts) }
end

---@private
function Visit:check_open()
  if self.over then
    options.misuse("this page's handler has returned; it must wait for the tasks that emit or follow for it")
  end
end

---@param record table
function Visit:emit(record)
  self:check_open()
  local records = self.outcome.records
  records[#records + 1] = self.crawl.job:line(record)
end

---@param host string
---@param hosts string[]
---@return boolean
local function is_among(host, hosts)
  for _, allowed in ipairs(hosts) do
    if host == allowed:lower() or host:sub(-#allowed - 1) == "." .. allowed:lower() then
      return true
    end
  end
  return false
end

--- Returns whether the link is within the crawl's limits.
---@param target? string|su.Node
---@param given? su.Link|string
---@return boolean
function Visit:follow(target, given)
  self:check_open()
  local link = type(given) == "string" and { handler = given } or options.merge(given --[[@as table]])
  options.check("follow", link, LINK_TYPES)
  link.handler, link.depth = link.handler or self.link.handler, (self.link.depth or 0) + 1
  self.crawl:check(link)
  local recipe = self.crawl.recipe
  if target ~= nil and type(target) ~= "string" then
    target = target:link()
  end
  link.url = target --[[@as string?]]
  if link.url and link.endpoint ~= "serp" and link.endpoint ~= "call" then
    -- An absolute URL goes to the API as it was written.
    link.url = Template.site_of(link.url) and link.url or require("su.html").resolve(self.page.final_url, link.url)
    local host = link.url and Template.site_of(link.url)
    link.url = host and (not recipe.hosts or is_among(host, recipe.hosts)) and link.url or nil
  end
  if not link.url or link.depth > (recipe.max_depth or math.huge) then
    return false
  end
  table.insert(self.outcome.links, Visit.entry(link))
  return true
end

---@param target? string|su.Node
---@param given? su.Link|string
---@return boolean
local function follow(page, target, given)
  local visit = (tasks.running() or {}).context
  if not visit or visit.page ~= page then
    options.misuse("page:follow works only in that page's handler, and is called with a colon")
  end
  return visit:follow(target, given)
end

---@return su.CrawlPage
function Visit:page_for_handler()
  local page = self.page --[[@as su.CrawlPage]]
  page.data, page.depth, page.follow = self.link.data, self.link.depth or 0, follow
  return page
end

--- Drops what the handler has done so far.
---@param failure su.Failure
---@param again boolean
function Visit:fail(failure, again)
  local outcome, brief = self.outcome, counters.brief(failure)
  brief.message = messages.shorten(brief.message, 1000)
  outcome.error, outcome.again, outcome.records, outcome.links = json.encode(brief), again, {}, {}
end

return Visit
