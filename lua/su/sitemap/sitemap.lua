--- su.sitemap: the pages that a site lists, as rows for a crawl.
local Client = require "su.client"
local Counts = require "su.util.counts"
local Feeder = require "su.crawl.feeder"
local Fetcher = require "su.sitemap.fetcher"
local Links = require "su.crawl.links"
local Queue = require "su.util.queue"
local Run = require "su.runtime.run"
local SitemapQueue = require "su.sitemap.queue"
local Template = require "su.request.template"
local age = require "su.util.age"
local counters = require "su.request.counters"
local dates = require "su.util.feed_dates"
local errors = require "su.errors"
local messages = require "su.util.messages"
local options = require "su.util.options"
local patterns = require "su.util.patterns"
local resolve = require("su.html.url").resolve
local robots = require "su.direct.robots"
local scheduler = require "su.runtime.scheduler"
local sitemap_entries = require "su.sitemap.entries"
local tasks = require "su.runtime.tasks"

---@class su.SitemapOptions
---@field match? string|string[] Lua patterns, of which a page's URL must have one.
---@field since? string|number A date such as "2026-12-24", or seconds as from os.time.
---@field trust_lastmod? string|number An age up to which a new round takes a page over, if its lastmod is the same.
---@field client? su.Client By default the crawl's.

local OPTION_TYPES = {
  match = "string or table", since = "string or number", trust_lastmod = "string or number", client = "table",
}

--- Where to look if robots.txt leads to nothing.
local USUAL_PLACES = { "/sitemap.xml", "/sitemap_index.xml" }

--- The protocol has no index within an index. Sites do, but only one that makes up addresses goes on for ever.
local MAX_DEPTH = 8

local MOST_REASONS = 4

local BROKEN_HINT = "Look at the sitemap in a browser. The job keeps it; --refetch-failed buys it again."

---@class su.Sitemap
---@field private url string
---@field private matches? fun(url: string): boolean
---@field private since? number
---@field private trust? number
---@field private client su.Client
---@field private crawl? su.Crawl
---@field private links su.Links
---@field private counts su.Counts
---@field private fetcher su.SitemapFetcher
---@field private queue su.SitemapQueue
---@field private places string[] The usual ones that have not been tried.
---@field private guess? string The one that is being tried.
---@field private current? su.OpenSitemap
---@field private rows su.Queue
---@field private listed integer Pages, wanted or not, and sitemaps that were too old.
---@field private given integer
---@field private reasons string[] Why sitemaps gave nothing.
---@field private has_ended? boolean
local Sitemap = {}
Sitemap.__index = Sitemap

---@class su.OpenSitemap
---@field request su.SitemapRequest
---@field depth integer
---@field next_entries? fun(): su.SitemapEntry[]?, string?
---@field pages integer Those that have become rows.
---@field is_index? boolean
---@field unusable integer Entries.
---@field problem? string With the first of those.

---@param text string
---@param base? string
---@return string?
local function absolute(text, base)
  local url = not text:find("[%c ]") and Template.site_of(text) and text or resolve(base, text)
  return url and Template.site_of(url) and url
end

--- Counts and reports a failure, unless it only shows that a guess was wrong.
---@private
---@param err su.Error
---@param is_guess? boolean
function Sitemap:fail(err, is_guess)
  local reason = ("%s: %s"):format(messages.shorten(err.url or "", 200), err.message)
  self.reasons[#self.reasons + 1] = #self.reasons < MOST_REASONS and reason or nil
  local is_absent = err.kind == "not_found" or err.kind == "no_content" or err.kind == "unexpected"
    or err.kind == "target_status" and (err.target_status or 0) < 500
  if not (is_guess and is_absent) then
    counters.fail(err, self.client.counters)
    scheduler.report(messages.printable("cannot read all of the sitemap " .. reason))
    if self.crawl then
      self.crawl:count_failure()
    end
  end
end

--- Returns the page of a request that has ended. Raises the error of one that was left undone.
---@private
---@param request su.SitemapRequest
---@param is_guess? boolean
---@return su.Page?
function Sitemap:page_of(request, is_guess)
  local err, crawl = request.err, self.crawl
  if crawl then
    crawl:wake() -- so that its next step saves the answer
  end
  if err and err.kind == "cancelled" and crawl and crawl.job.options.replay then
    crawl.job:count_missing(1)
    self.reasons[#self.reasons + 1] = not self.reasons[1] and request.url .. ": " .. err.message or nil
  elseif err and errors.interrupts(err, request.ref) then
    if errors.stops_work(err.kind) then
      counters.fail(err, self.client.counters)
    end
    error(err, 0)
  elseif err then
    self:fail(err, is_guess)
  end
  return request.page
end

---@private
---@param origin string
function Sitemap:read_robots(origin)
  local request = self.fetcher:start(origin .. "/robots.txt")
  self.fetcher:await(request)
  local page = self:page_of(request, true)
  if page then
    for _, location in ipairs(robots.parse(page:text()).sitemaps) do
      local url = absolute(location, page.final_url)
      if url then
        self.queue:add(url, 1)
      end
    end
    self.reasons[1] = not self.queue:peek() and request.url .. ": it names no sitemap" or nil
  end
  for index, path in ipairs(USUAL_PLACES) do
    self.places[index] = origin .. path
  end
end

--- Only the first call for a row shows which crawl it is for.
---@private
function Sitemap:begin()
  local crawl, run = Feeder.running_crawl(), Run.current()
  self.crawl = crawl
  self.links = crawl and crawl.links or Links.new {}
  local recipe = crawl and not self.client and crawl.recipe or {}
  self.client = self.client or crawl and crawl.client or Client.new(run)
  self.counts = Counts.open()
  self.fetcher = Fetcher.new(self.client, recipe, crawl and crawl.job or run.context --[[@as su.Job?]])
  self.queue = SitemapQueue.new(self.fetcher, self.counts)
  local origin, path = self.url:match("^(%a+://[^/?#]*)([^#]*)")
  if path == "" or path == "/" or path == "/robots.txt" then
    self:read_robots(origin)
  else
    self.queue:add(self.url, 1)
  end
end

---@private
---@param lastmod? string
---@return boolean
function Sitemap:is_too_old(lastmod)
  local last = self.since and lastmod and select(2, dates.span(lastmod))
  return last and last < self.since or false
end

---@private
---@param open su.OpenSitemap
---@param entry su.SitemapEntry
function Sitemap:take_entry(open, entry)
  local url = absolute(entry.location, entry.base)
  open.is_index = entry.is_sitemap
  if not url or entry.is_sitemap and open.depth == MAX_DEPTH then
    open.unusable = open.unusable + 1
    open.problem = open.problem or url and ("its indexes nest more than %d deep"):format(MAX_DEPTH)
      or messages.describe(entry.location) .. " is not a URL"
  elseif self:is_too_old(entry.lastmod) then
    self.listed = self.listed + 1
  elseif entry.is_sitemap then
    self.queue:add(url, open.depth + 1)
  else
    self.listed = self.listed + 1
    local is_wanted = (not self.matches or self.matches(url)) and self.links:allow(url)
    if is_wanted and self.counts:add(self.links:key { url = url }) == 1 then
      open.pages = open.pages + 1
      self.rows:push { url = url, data = { lastmod = entry.lastmod }, once = true, trust = self.trust }
    end
  end
end

---@private
---@param request su.SitemapRequest
---@param depth integer
function Sitemap:open(request, depth)
  local page = self:page_of(request, request.url == self.guess)
  self.current = page and
    { request = request, depth = depth, next_entries = sitemap_entries.of(page), pages = 0, unusable = 0 }
end

---@private
---@param open su.OpenSitemap
---@param problem? string
function Sitemap:close(open, problem)
  local request = open.request
  self.current = nil
  if not open.is_index then
    self.queue:note(open.pages, #request.page.body)
  end
  if SitemapQueue.is_large(request) then
    request.page, open.next_entries = nil, nil
    collectgarbage() -- or the next one would come before this one has gone
  end
  problem = problem or open.problem and ("%s (entries left out: %d)"):format(open.problem, open.unusable)
  if problem and request.may_refetch then
    request = self.fetcher:start(request.url, true)
    self.fetcher:await(request)
    self:open(request, open.depth)
  elseif problem then
    local err = errors.new { kind = "no_content", message = problem, hint = BROKEN_HINT, url = request.url }
    self:fail(err, request.url == self.guess and self.listed == 0 and not self.queue:peek())
  end
end

--- Reads a piece of the current sitemap.
---@private
---@param open su.OpenSitemap
function Sitemap:read_on(open)
  local entries, problem = assert(open.next_entries)()
  if not entries then
    return self:close(open, problem)
  end
  for _, entry in ipairs(entries) do
    self:take_entry(open, entry)
  end
  local has_limit = self.crawl and self.crawl.recipe.max_pages
  if entries[1] and not (open.is_index or has_limit or SitemapQueue.is_large(open.request)) then
    self.queue:ask_ahead()
  end
  if #entries > 100 and (self.rows.size == 0 or not self.crawl and scheduler.can_give_way()) then
    tasks.sleep(0) -- nothing else would give a turn to a crawl that gets no rows, or to the host of a plain loop
  end
end

--- Opens the next sitemap, and returns whether there was one that is needed.
---@private
---@return boolean
function Sitemap:open_next()
  while not self.queue:peek() and self.listed == 0 and self.places[1] do
    self.guess = table.remove(self.places, 1)
    self.queue:add(self.guess, 1)
  end
  local depth, is_asked = self.queue:peek()
  if not depth then
    return false
  end
  local needed = self.crawl and self.crawl.feeder:rows_needed(not is_asked)
  if needed == 0 then
    return false
  elseif not (needed and is_asked) then
    self.queue:ask_ahead(needed)
  end
  self:open(self.queue:take(), depth)
  return true
end

---@private
function Sitemap:finish()
  local is_cut_off = self.queue:peek() ~= nil
  self.has_ended = true
  self.fetcher.batch:abandon()
  self.counts:close()
  if self.listed == 0 and not is_cut_off then
    local reasons = self.reasons[1] and table.concat(self.reasons, "; ") or "it is empty"
    error(messages.printable(("found no pages in a sitemap of %s (%s)"):format(self.url, reasons)), 0)
  elseif self.given == 0 and not is_cut_off then
    scheduler.report(messages.printable(
      ("the sitemap of %s has no page that match, since and the crawl's limits allow"):format(self.url)))
  end
end

---@package
---@return su.Link?
function Sitemap:next_row()
  if not self.queue then
    self:begin()
  end
  while self.rows.size == 0 and not self.has_ended do
    if self.current then
      self:read_on(self.current)
    elseif not self:open_next() then
      self:finish()
    end
  end
  self.given = self.given + math.min(1, self.rows.size)
  return self.rows:pop()
end

local sitemap = {}

--- The pages of a site, for `su.crawl`'s `start`.
---@param url string Of the site, its robots.txt, an index, a sitemap or a feed.
---@param given? su.SitemapOptions
---@return fun(): su.Link?
function sitemap.open(url, given)
  options.check("su.sitemap", given, OPTION_TYPES)
  given = given or {}
  if type(url) ~= "string" or not Template.site_of(url) then
    options.misuse("su.sitemap takes an http:// or https:// URL, not " .. messages.describe(url))
  end
  local since = given.since
  if type(since) == "string" then
    since = dates.span(since)
      or options.misuse(('since must be a date such as "2026-12-24", not %s'):format(messages.describe(since)))
  end
  local self = setmetatable({
    url = url,
    matches = given.match and patterns.matcher("match", given.match),
    since = since,
    trust = given.trust_lastmod and age.read(given.trust_lastmod, "trust_lastmod"),
    client = given.client,
    places = {},
    rows = Queue.new(),
    listed = 0,
    given = 0,
    reasons = {},
  }, Sitemap)
  local function next_row()
    return self:next_row()
  end
  local match = type(given.match) == "table" and table.concat(given.match --[[@as string[] ]], " ") or given.match
  Feeder.sitemaps[next_row] = table.concat({ url, match }, " ")
  return next_row
end

return sitemap
