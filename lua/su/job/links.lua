--- A crawl's links: how one is written down, by which keys the job knows it, and which may be followed.
local Recent = require "su.util.recent"
local Template = require "su.request.template"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local percent = require "su.util.percent"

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
---@field expect? su.Expect|false|integer Once it is checked, a function is a number; see su.job.templates.
---@field depth? integer Only a followed link has one.
---@field row? integer Of a start row that is not offered yet: its number in the input.
---@field place? string That of its start row, if the output may be a table; see su.formats.output.places.
---@field once? boolean A row that is dropped, as a link is, if the crawl has seen its request.
---@field problem? string Of a row that could not be read.
---@field repeated? integer An earlier row has the same request. This counts the rows that also have the same data.
---@field never_buy? boolean That row is of format 1, and so its page may be paid for but not kept.

--- A link as a store takes it. The store admits it unless it has seen the key.
---@class su.Offer
---@field key string
---@field tag string Stored with the key, and given back when the key comes again.
---@field old_keys? string[] The key in format 1, which a job of that time has seen instead.
---@field spec? string Without one, the key only counts as seen.
---@field page? string The key of its answer.
---@field plain? string
---@field site? string
---@field plain_link? string The URL, if it is a followed link that says no more.
---@field repeats? string The key of the first row with this request.
---@field place? string Of a row that repeats it.

---@class su.Links
---@field private base su.Wish What the crawl said of all its requests when it first ran.
---@field private has_old_keys? boolean
---@field private names_sites? boolean
---@field canonical? fun(url: string): string
---@field private sites? { name: string, port?: string }[]
---@field private allowed? fun(url: string): boolean
---@field private denied? fun(url: string): boolean
---@field private base_wish string
---@field private followed su.Recent
local Links = {}
Links.__index = Links

local FOLLOWED_BYTES = 2 ^ 19

local REPLACEMENT_CHARACTER = "\239\191\189"

---@param value any
---@param change fun(text: string): string
---@return any
local function map_strings(value, change)
  if type(value) == "string" then
    return change(value)
  elseif type(value) ~= "table" then
    return value
  end
  local copy = setmetatable({}, getmetatable(value))
  for key, item in pairs(value) do
    copy[map_strings(key, change)] = map_strings(item, change)
  end
  return copy
end

---@param text string
---@return string
local function escape_bytes(text)
  return percent.escape(text, "[%%\128-\255]")
end

---@param text string
---@return string
local function unescape_bytes(text)
  return (text:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

---@param link table
---@return boolean
local function is_bare(link)
  for name in pairs(link) do
    if name ~= "url" and name ~= "place" then
      return false
    end
  end
  return link.url ~= nil and link.url:find("^h") ~= nil
end

--- A bare URL is written as it is, after its place, and any other link as JSON. That holds only UTF-8, so a link with
--- other bytes in it has all its strings escaped.
---@param link table
---@return string
function Links.encode(link)
  if is_bare(link) then
    return link.place and link.place .. " " .. link.url or link.url
  end
  local spec = json.encode(link)
  if spec:find(REPLACEMENT_CHARACTER, 1, true) then
    return json.encode { escaped = map_strings(link, escape_bytes) }
  end
  return spec
end

---@param spec string
---@return su.Link
function Links.decode(spec)
  if spec:find("^h") then
    return { url = spec }
  elseif spec:find("^%d") then
    local place, url = spec:match("^(%S+) (.*)")
    return { url = url, place = place }
  end
  local link = json.decode(spec)
  if link.escaped then
    return map_strings(link.escaped, unescape_bytes)
  end
  link.url, link.body = json.bytes(link, "url"), json.bytes(link, "body") -- as format 1 wrote other bytes
  return link
end

---@param url string The identity of a URL.
---@return string? name
---@return string? port
local function name_and_port(url)
  local scheme, authority = url:match("^(https?)://([^/]*)")
  if scheme then
    local name, port = authority:match("([^@]*):(%d+)$")
    return name or authority:match("[^@]*$"), port or (scheme == "https" and "443" or "80")
  end
end

--- People write a site as "shop.test", "*.shop.test", "shop.test:8443" or "https://shop.test/".
---@param text any
---@return { name: string, port?: string }
local function read_site(text)
  local bare = type(text) == "string" and text:match("^%s*(.-)/?%s*$"):lower() or ""
  bare = bare:gsub("^https?://", ""):gsub("^%*?%.", "")
  if bare == "" or bare:find("[/?#@*%s]") or not core.url_parts("https://" .. bare, "host") then
    options.misuse(('hosts takes names of sites, such as "shop.test", not %s'):format(messages.describe(text)))
  end
  local name, port = bare:match("^(.*):(%d+)$")
  return { name = identity.of_site(name or bare), port = port }
end

---@param recipe su.Recipe|{}
---@return su.Links
function Links.new(recipe)
  local self = setmetatable({ base = {}, base_wish = "", followed = Recent.new(FOLLOWED_BYTES) }, Links)
  if recipe.hosts then
    self.sites = {}
    for key, text in pairs(recipe.hosts) do
      table.insert(self.sites, read_site(type(key) == "number" and text or recipe.hosts))
    end
  end
  self.allowed = recipe.allow and require("su.util.patterns").matcher("allow", recipe.allow)
  self.denied = recipe.deny and require("su.util.patterns").matcher("deny", recipe.deny)
  self.canonical = recipe.canonical and function(url)
    local chosen = recipe.canonical(url)
    if chosen and type(chosen) ~= "string" then
      options.misuse("canonical must return a string or nil, not " .. messages.describe(chosen))
    end
    return chosen and identity.of_url(chosen) or url
  end
  return self
end

--- Takes up the keys that the job has given this crawl so far.
---@param note su.CrawlNote
---@param names_sites boolean For a store that cannot tell a link's site itself.
function Links:resume(note, names_sites)
  self.names_sites = names_sites
  self.base = note.base
  self.base_wish = identity.of_wish({}, note.base)
  self.has_old_keys = note.has_old_keys
end

--- Whether the recipe's `hosts` allow the URL.
---@param url string
---@return boolean
function Links:allow_site(url)
  if not self.sites then
    return true
  end
  local name, port = name_and_port(identity.of_url(url))
  for _, site in ipairs(name and self.sites or {}) do
    local within = name == site.name or name and name:sub(-#site.name - 1) == "." .. site.name
    if within and (site.port or port) == port then
      return true
    end
  end
  return false
end

--- Whether its `hosts`, `allow` and `deny` do.
---@param url string
---@return boolean
function Links:allow(url)
  if self.allowed or self.denied then
    url = identity.of_url(url)
    if self.allowed and not self.allowed(url) or self.denied and self.denied(url) then
      return false
    end
  end
  return self:allow_site(url)
end

---@param link su.Link
---@return boolean
function Links.has_url(link)
  return link.endpoint ~= "serp" and link.endpoint ~= "call" and not link.problem
end

--- The site whose queue the link waits in at the gate.
---@param link su.Link
---@return string
function Links.site_of(link)
  return Links.has_url(link) and Template.site_of(link.url) or ""
end

---@param link su.Link
---@return boolean
local function says_more(link)
  return (link.params or link.endpoint or link.method or link.body or link.headers) ~= nil
end

--- The identity of the link's URL, with and without the recipe's `canonical`.
---@private
---@param link su.Link
---@return string canonical
---@return string plain
function Links:identify(link)
  local url = link.url --[[@as string]]
  if not Links.has_url(link) then
    url = link.problem or url
    return url, url
  end
  url = link.depth and identity.of_link(url) or identity.of_url(url)
  return self.canonical and self.canonical(url) or url, url
end

--- A link is the same as another of its crawl if it would send the same; its handler and data play no part.
---@param link su.Link
---@return string
function Links:key(link)
  return identity.key((self:identify(link)), says_more(link) and identity.of_wish(link --[[@as su.Wish]]) or "")
end

--- Format 1 knew a request by its URL as it was spelt.
---@param link su.Link
---@param url? string
---@return string
function Links.old_key(link, url)
  local wish = says_more(link) and json.decode(identity.of_wish(link --[[@as su.Wish]]):match(".+") or "{}") or {}
  wish.problem = link.problem
  return core.digest((url or link.url) .. (next(wish) and json.line(wish) or ""))
end

--- The keys of the link's answer. They hold the crawl's parameters, since crawls share their answers.
---@param link su.Link
---@return string page
---@return string? plain
function Links:page_keys(link)
  local wish = says_more(link) and identity.of_wish(link --[[@as su.Wish]], self.base) or self.base_wish
  local canonical, plain = self:identify(link)
  return identity.key(canonical, wish), plain ~= canonical and identity.key(plain, wish) or nil
end

---@param link su.Link
---@param tag string
---@return su.Offer
function Links:offer(link, tag)
  local offer = { key = self:key(link), tag = tag, spec = Links.encode(link) }
  if self.base_wish ~= "" or self.canonical then
    offer.page, offer.plain = self:page_keys(link)
  else
    offer.page = offer.key
  end
  offer.plain_link = link.depth and not says_more(link) and link.url or nil
  offer.site = self.names_sites and Links.site_of(link) or nil
  if self.has_old_keys then
    offer.old_keys = { Links.old_key(link), Links.old_key(link, (self:identify(link))) }
  end
  return offer
end

--- A visit has ended with these offers, so the store has seen them.
---@param offers su.Offer[]
function Links:note_followed(offers)
  for _, offer in ipairs(offers) do
    if offer.plain_link then
      self.followed:put(offer.plain_link, true, #offer.plain_link)
    end
  end
end

--- Whether a link is surely one that the crawl has followed before. Most of a page's are, and need no keys made.
---@param link su.Link
---@return boolean
function Links:is_followed(link)
  return not says_more(link) and self.followed:get(link.url, Recent.key_bytes) ~= nil
end

--- What tells two rows with the same request apart. It is "" for a bare URL.
---@param link su.Link
---@return string
function Links.mark(link)
  local handler = link.handler or "start"
  if link.data == nil and handler == "start" then
    return ""
  end
  return core.digest(Links.encode { handler, link.data }):sub(1, 12)
end

return Links
