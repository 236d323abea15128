--- One link of a crawl, from its claim to its outcome, and what its handler may do.
local Links = require "su.crawl.links"
local Page = require "su.request.body"
local Template = require "su.request.template"
local counters = require "su.request.counters"
local errors = require "su.errors"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local page_record = require "su.formats.page_record"
local tasks = require "su.runtime.tasks"

---@class su.CrawlPage: su.Page
---@field data any
---@field depth integer
---@field follow fun(page: su.CrawlPage, url?: string|su.Node, link?: su.Link|string): boolean

local LINK_TYPES = {
  handler = "string", data = "table, string, number or boolean", params = "table", endpoint = "string",
  method = "string", body = "string or table", headers = "table", expect = "string, function or boolean",
}

local LONGEST_MESSAGE = 1000

--- Stands for an empty list until `added` makes one, since most outcomes never need theirs.
local NONE = {}

---@generic T
---@param list T[]
---@param item T
---@return T[]
local function added(list, item)
  if list == NONE then
    return { item }
  end
  list[#list + 1] = item
  return list
end

--- Which of a page's anchors a crawl meets first is chance, and must not show in its records. An app's route stays.
---@param url string
---@return string
local function without_fragment(url)
  return url:match("^([^#]*)#[^/!]") or url:match("^([^#]*)#$") or url
end

--- What a visit needs of its crawl.
---@class su.VisitHost
---@field recipe su.Recipe
---@field links su.Links
---@field templates su.Templates
---@field walls? su.Walls
---@field line fun(self: any, record: table): string
---@field scope fun(self: any, visit: su.Visit, name: string): su.Scope For the handler's own requests.
---@field outer_context fun(self: any): su.Context For those of a task that outlives its handler.
---@field on_requests fun(self: any, visit: su.Visit, are_open: boolean)

--- Once it is over, it is its own outcome.
---@class su.Visit: su.Context, su.ScopeOwner, su.Outcome
---@field crawl su.VisitHost
---@field key string Of its answer.
---@field link su.Link
---@field page? su.Page
---@field has_page? boolean Or has had.
---@field wall? su.Wall What its page is, if many more are like it.
---@field err? su.Error
---@field open_requests integer Of its handler's own.
---@field left_for? su.Stop Why it is left undone, through no fault of its own.
---@field private over? boolean
---@field private own_scope? su.Scope
---@field package document? su.Node
---@field private base_url? string
local Visit = {}
Visit.__index = Visit

---@param crawl su.VisitHost
---@param claim su.Claim
---@param fate su.Fate
---@return su.Visit
function Visit.new(crawl, claim, fate)
  local link = claim.link or Links.decode(claim.spec)
  if claim.occurrence then
    link.repeated = claim.occurrence
  end
  return setmetatable({
    crawl = crawl,
    claim = claim,
    key = claim.page,
    link = link,
    place = link.place,
    fate = fate,
    open_requests = 0,
    records = NONE,
    links = NONE,
    specs = NONE,
    refs = NONE,
  }, Visit)
end

--- Lets go of the page, which would otherwise live until the commit.
function Visit:close()
  self.over = true
  self.page, self.document = nil, nil
  for _, ref in ipairs(self.refs) do
    self.time = ref.time and math.min(ref.time, self.time or ref.time) or self.time
  end
  self.time = self.time or os.time()
end

---@private
function Visit:check_open()
  if self.over then
    options.misuse("this page's handler has returned; it must wait for the tasks that emit or follow for it")
  end
end

function Visit:emit(record)
  self:check_open()
  self.records = added(self.records, self.crawl:line(record))
  self.holds_page = page_record.is(record) or nil
end

function Visit.is_patient()
  return true
end

function Visit:ref(batch, template, subject)
  if self.over then
    return self.crawl:outer_context():ref(batch, template, subject)
  end
  self.own_scope = self.own_scope
    or self.crawl:scope(self, self.key .. Links.mark(self.link) .. (self.link.repeated or ""))
  return self.own_scope:ref(batch, template, subject)
end

--- The place of its own page among the job's answers.
---@param answers su.KeptAnswers
---@param template su.Template
---@return su.KeptRef
function Visit:own_ref(answers, template)
  local link = self.link
  local ref = { answers = answers, key = self.key, asked = template:digest(), is_brief = self.fate ~= "keep" }
  ref.plain, ref.stored = self.claim.plain, self.claim.stored
  ref.lastmod = link.once and link.data and link.data.lastmod or nil
  ref.trust = link.trust
  self.refs = added(self.refs, ref)
  return ref
end

--- For its handler: the page may be a wall. Returns whether that is likely, since others were like it.
---@param wall? su.Wall
---@return boolean
function Visit:suspect(wall)
  self.wall = wall
  return wall ~= nil and (not wall.likeness or self.crawl.walls:count(wall.likeness, self.link.url) > 1)
end

--- It waits for the verdict on its wall, for which it needs no page.
function Visit:hold()
  self.page, self.document = nil, nil
end

--- The verdict has come.
---@return su.Wall
function Visit:take_wall()
  local wall = self.wall --[[@as su.Wall]]
  self.wall = nil
  return wall
end

--- Its pages stay until the crawl's end, although it has succeeded.
function Visit:spare_pages()
  self.fate = "spare"
end

function Visit:request_started(ref)
  ref.is_brief = self.fate ~= "keep"
  self.refs, self.open_requests = added(self.refs, ref), self.open_requests + 1
  self.crawl:on_requests(self, true)
end

function Visit:stop(stop)
  self.left_for = self.left_for or stop
end

function Visit:request_ended(request)
  if request.err and errors.interrupts(request.err, request.ref) then
    self:stop(errors.stop_of(request.err))
  end
  self.open_requests = self.open_requests - 1
  self.crawl:on_requests(self, self.open_requests > 0 or self.over == true)
end

--- What relative links on the page are resolved against.
---@private
---@return string
function Visit:base()
  local page = self.page --[[@as su.Page]]
  if not self.base_url then
    local may_have_one = self.document or not (page.content_type or ""):find("json")
      and (page.body:find("<base", 1, true) or page.body:find("<BASE", 1, true) or page.body:find("<Base", 1, true))
    local element = may_have_one and page:html():first("base[href]")
    self.base_url = element and require("su.html").resolve(page.final_url, element:attr("href") or "") or page.final_url
  end
  return self.base_url
end

--- The absolute http(s) URL of a link on the page, if it has one.
---@private
---@param text string
---@return string?
function Visit:resolve(text)
  -- An absolute URL goes to the API as it was written, but for what a browser would drop.
  local url = text:find("[%c ]") and (text:match("^[%c ]*(.*[^%c ])") or ""):gsub("[\t\r\n]", "") or text
  if Template.site_of(url) then
    return url
  end
  local resolved
  if url:find("?", 1, true) and url:find("[\128-\255]") and require("su.html.sniff").root(self.page.body) then
    resolved = require("su.html.links").resolve(self.page:html(), url) -- the query is in the page's charset
  else
    resolved = require("su.html").resolve(self:base(), url)
  end
  return resolved and Template.site_of(resolved) and resolved
end

--- All links are noted, so that a later run can follow them without the handler. Only new ones are offered.
---@private
---@param link su.Link
---@param is_followed boolean
function Visit:add_link(link, is_followed)
  local offer = not is_followed and self.crawl.links:offer(link)
  self.has_links = self.has_links or not is_followed
  self.specs = added(self.specs, offer and offer.spec or Links.encode(link))
  self.links = offer and added(self.links, offer) or self.links
end

--- Returns whether the link is within the crawl's limits.
---@param target? string|su.Node
---@param given? su.Link|string
---@return boolean
function Visit:follow(target, given)
  self:check_open()
  local crawl = self.crawl
  local link = type(given) == "string" and { handler = given } or options.merge(given --[[@as table]])
  options.check("follow", link, LINK_TYPES)
  link.handler = link.handler or self.link.handler
  link.depth = (self.link.depth or 0) + 1
  link.place = self.link.place
  crawl.templates:check(link)
  if not target or target == json.null then
    return false
  elseif type(target) == "string" then
    link.url = target
  elseif type(target) == "userdata" then
    link.url = (target --[[@as su.Node]]):link()
  else
    options.misuse("page:follow takes a URL, a node or nil, not " .. messages.describe(target))
  end
  local is_followed = link.url ~= nil and crawl.links:is_followed(link)
  if link.url and not is_followed and Links.has_url(link) then
    link.url = self:resolve(link.url)
    link.url = link.url and crawl.links:allow(link.url) and without_fragment(link.url) or nil
  end
  if not link.url then
    return false
  elseif link.depth > (crawl.recipe.max_depth or math.huge) then
    self.specs = added(self.specs, Links.encode(link)) -- a later run may go deeper
    return false
  end
  self:add_link(link, is_followed)
  return true
end

--- Takes over the outcome of an earlier run, in place of its handler. Returns false if its records are out of date.
---@param earlier su.EarlierOutcome
---@return boolean
function Visit:restore(earlier)
  local crawl, claim = self.crawl, self.claim
  self.records, self.error, self.holds_page = earlier.records, earlier.error, earlier.holds_page
  self.time = earlier.time
  for _, spec in ipairs(earlier.specs) do
    local link = Links.decode(spec)
    link.place = self.place
    if link.is_redirect then
      self.links = added(self.links, { key = crawl.links:key(link) })
    elseif link.depth <= (crawl.recipe.max_depth or math.huge)
      and (not Links.has_url(link) or crawl.links:allow(link.url)) then
      self.links = crawl.links:is_followed(link) and self.links or added(self.links, crawl.links:offer(link))
    end
  end
  self.specs = earlier.specs
  if claim.is_kept then
    self.refs = { { key = self.key, was_stored = true } } -- a kill has kept it from being dropped
  end
  if earlier.edited_from and crawl.recipe.adapt and self.records[1] then
    self.records = { crawl.recipe.adapt(self.records[1], Links.decode(earlier.edited_from), self.link) }
    self.is_adapted = true
  end
  return not earlier.edited_from or self.is_adapted == true
end

---@param page su.CrawlPage
---@return su.Visit?
local function visit_of(page)
  local visit = (tasks.running() or {}).context
  return visit and visit.page == page and visit or nil
end

---@param target? string|su.Node
---@param given? su.Link|string
---@return boolean
local function follow(page, target, given)
  local visit = visit_of(page)
  if not visit then
    options.misuse("page:follow works only in that page's handler, and is called with a colon")
  end
  ---@cast visit -?
  return visit:follow(target, given)
end

--- Holds on to the tree, so that `follow` need not parse the page again to find its <base>.
---@param page su.CrawlPage
---@return su.Node
local function html(page)
  local visit, document = visit_of(page), Page.html(page)
  if visit then
    visit.document = document
  end
  return document
end

--- Says which link the page is for.
---@param page su.Page
---@param visit su.Visit
function Visit.label(page, visit)
  ---@cast page su.CrawlPage
  page.data = visit.link.data
  page.depth = visit.link.depth or 0
end

--- Takes the page, and returns whether it is one for the handler: a followed link may have led off the crawl's sites.
---@param page su.Page
---@return boolean
function Visit:receive(page)
  ---@cast page su.CrawlPage
  local link, links = self.link, self.crawl.links
  self.page, self.has_page = page, true
  Visit.label(page, self)
  page.follow = follow
  page.html = html
  if link.repeated then
    page.credits, page.cost = 0, nil -- the first row shows what it cost
  end
  if page.final_url == page.url or not Links.has_url(link) then
    return true
  end
  local target = options.merge(link, { url = page.final_url, depth = page.depth })
  self.links = added(self.links, { key = links:key(target) })
  target.is_redirect = true
  self.specs = added(self.specs, Links.encode(target))
  return not link.depth or links:allow_site(page.final_url)
end

--- Drops what the handler has done so far.
---@param err su.Error
---@param again boolean Whether the same command tries it again.
function Visit:fail(err, again)
  local brief = counters.brief(err)
  brief.message = messages.shorten(messages.printable(brief.message), LONGEST_MESSAGE)
  brief.billed = err.billed
  self.err = err
  self.error = json.encode(brief)
  self.again = again
  self.suspects_pages = self.has_page
  self.is_stop = errors.stops_work(err.kind)
  self.records, self.links, self.specs, self.holds_page = NONE, NONE, NONE, nil
end

function Visit:drop_records()
  self.records = NONE
end

return Visit
