--- A crawl's links: how one is written down, by which keys the job knows it, and which may be followed.
local Recent = require "su.util.recent"
local Template = require "su.request.template"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local messages = require "su.util.messages"
local options = require "su.util.options"
local percent = require "su.util.percent"
local site_name = require "su.util.site_name"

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
---@field expect? su.Expect|false|integer Once it is checked, a function is a number; see su.crawl.templates.
---@field depth? integer Only a followed link has one.
---@field place? string That of its start row; see su.formats.output.places.
---@field once? boolean A row that is dropped, as a link is, if the crawl has seen its request.
---@field trust? number For how many seconds the `lastmod` in its data is trusted.
---@field is_redirect? boolean A page was redirected here, so it only counts as seen.
---@field problem? string Of a row that could not be read.
---@field repeated? integer An earlier row has the same request. This counts the rows that also have the same data.

---@class su.Links
---@field private base su.Wish What the crawl said of all its requests; see su.job.parameters.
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
  return link.escaped and map_strings(link.escaped, unescape_bytes) or link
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
  return { name = site_name(name or bare), port = port }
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

---@param base su.Wish
function Links:set_base(base)
  self.base, self.base_wish = base, identity.of_wish({}, base)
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

--- The key of a link's answer holds the crawl's base, since crawls share their answers.
---@param link su.Link
---@return su.Offer
function Links:offer(link)
  local canonical, plain = self:identify(link)
  local own_wish = says_more(link) and identity.of_wish(link --[[@as su.Wish]]) or ""
  local key = identity.key(canonical, own_wish)
  local offer = {
    key = key, page = key, spec = Links.encode(link), site = Links.site_of(link), mark = Links.mark(link),
  }
  if self.base_wish ~= "" or plain ~= canonical then
    local wish = says_more(link) and identity.of_wish(link --[[@as su.Wish]], self.base) or self.base_wish
    offer.page, offer.plain = identity.key(canonical, wish), plain ~= canonical and identity.key(plain, wish) or nil
  end
  offer.plain_link = link.depth and not says_more(link) and link.url or nil
  return offer
end

--- Adds the offers for a start row. A link to its page must count as seen however it orders its query.
---@param link su.Link
---@param offers su.Offer[]
function Links:add_row(link, offers)
  local offer = self:offer(link)
  offer.is_row, offer.link = not link.once, link
  offers[#offers + 1] = offer
  if link.url:find("?", 1, true) and identity.of_link(link.url) ~= identity.of_url(link.url) then
    offers[#offers + 1] = { key = self:key(options.merge(link, { depth = 0 })) }
  end
end

--- What the offers for these rows would be with that base.
---@param rows su.Link[]
---@param base su.Wish
---@return su.Offer[]
function Links:first_offers(rows, base)
  local links, offers = setmetatable({ canonical = self.canonical }, Links), {}
  links:set_base(base)
  for index, link in ipairs(rows) do
    offers[index] = links:offer(link)
    offers[index].link = link
  end
  return offers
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
