--- Reads the entries of one sitemap, index, feed or list of URLs, a piece at a time.
local charset = require "su.html.charset"
local dates = require "su.util.feed_dates"
local gzip = require "su.util.gzip"
local messages = require "su.util.messages"
local resolve = require("su.html.url").resolve
local sniff = require "su.html.sniff"
local xml = require "su.native.xml"

--- The protocol allows 50 MB.
local MAX_MEGABYTES = 256

local LONGEST_LINE = 2 ^ 16

---@class su.SitemapEntry
---@field location string As written.
---@field base? string What it is relative to, if it may be.
---@field lastmod? string
---@field is_sitemap? boolean

--- Takes the next piece, or nil at the end, and adds to the entries. Returns what is wrong.
---@alias su.SitemapParser fun(piece: string?, entries: su.SitemapEntry[]): string?

--- By the root element: where the entries are, and which of their children hold what, the best first. Whatever lies
--- deeper or has another prefix, such as <image:loc> or <xhtml:link>, is no page.
local FORMATS = {
  urlset = { entry = "url", depth = 2, locations = { "loc" }, dates = { "lastmod" } },
  sitemapindex = { entry = "sitemap", depth = 2, locations = { "loc" }, dates = { "lastmod" }, of_sitemaps = true },
  feed = { entry = "entry", depth = 2, locations = { "link" }, dates = { "updated", "published" } },
  rdf = { entry = "item", depth = 2, locations = { "link" }, dates = { "dc:date" } },
  rss = {
    entry = "item", depth = 3, locations = { "link", "g:link", "guid" },
    dates = { "atom:updated", "pubDate", "dc:date" },
  },
}

local sitemap_entries = {}

---@param text string
---@return string?
local function trimmed(text)
  local first = text:find("%S")
  return first and text:match("^.*%S", first)
end

---@param fields table<string, string>
---@param names string[]
---@return string?
local function first_of(fields, names)
  for _, name in ipairs(names) do
    if fields[name] then
      return fields[name]
    end
  end
end

--- The value of an entry's child.
---@param name string
---@param attributes table<string, string>
---@param text string
---@return string?
local function value_of(name, attributes, text)
  if name == "guid" then
    return attributes.isPermaLink ~= "false" and text:find("^%s*https?://") and trimmed(text) or nil
  elseif attributes.href then
    return (attributes.rel or "alternate") == "alternate" and trimmed(attributes.href) or nil
  end
  return trimmed(text)
end

--- What to do with each kind of the reader's events.
---@param format table
---@param url string
---@param add fun(entry: su.SitemapEntry)
---@return table<string, fun(value: string)>
local function event_handlers(format, url, add)
  local on, depth, bases = {}, 0, { [0] = url }
  local prefix, fields, field, attributes, texts, attribute

  function on.o(name)
    depth = depth + 1
    bases[depth] = bases[depth - 1]
    prefix = prefix or name:match("^.*:") or ""
    name = prefix ~= "" and name:sub(1, #prefix) == prefix and name:sub(#prefix + 1) or name
    if depth == format.depth and name == format.entry then
      fields = {}
    elseif depth == format.depth + 1 and fields then
      field, attributes, texts = name, {}, {}
    end
  end

  function on.a(name)
    attribute = name
  end

  function on.v(value)
    if attribute == "xml:base" then
      bases[depth] = resolve(bases[depth], value)
    elseif field and depth == format.depth + 1 then
      attributes[attribute] = value
    end
  end

  function on.t(text)
    if field and depth == format.depth + 1 then
      texts[#texts + 1] = text
    end
  end

  function on.c()
    if field and depth == format.depth + 1 then
      fields[field] = fields[field] or value_of(field, attributes, table.concat(texts))
      field = nil
    elseif fields and depth == format.depth then
      local location, date = first_of(fields, format.locations), first_of(fields, format.dates)
      if location then
        local lastmod = date and dates.in_w3c_form(date)
        add { location = location, base = bases[depth], lastmod = lastmod, is_sitemap = format.of_sitemaps }
      end
      fields = nil
    end
    depth = depth - 1
  end

  return on
end

---@param format table
---@param url string
---@return su.SitemapParser
local function xml_parser(format, url)
  local reader, found = xml.reader(), nil
  local on = event_handlers(format, url, function(entry)
    found[#found + 1] = entry
  end)
  return function(piece, entries)
    local events, refusal = reader:read(piece)
    found = entries
    for index = 1, #events, 2 do
      local handle = on[events[index]]
      if handle then
        handle(events[index + 1])
      end
    end
    return refusal and "its XML is broken: " .. refusal
  end
end

---@return su.SitemapParser
local function lines_parser()
  local unfinished = ""
  return function(piece, entries)
    local text = unfinished .. (piece or "\n")
    local last = text:match("^.*()[\r\n]") or 0
    unfinished = text:sub(last + 1)
    for line in text:sub(1, last):gmatch("[^\r\n]+") do
      local location = trimmed(line)
      entries[#entries + 1] = location and not location:find("^#") and { location = location } or nil
    end
    return #unfinished > LONGEST_LINE and "it is not a sitemap: a line is far too long" or nil
  end
end

---@param start string
---@param url string
---@return su.SitemapParser?
---@return string? problem
local function parser_for(start, url)
  local root = sniff.root(start)
  if FORMATS[root] then
    return xml_parser(FORMATS[root], url)
  elseif root then
    return nil, ("it is not a sitemap or a feed: it starts with <%s>"):format(messages.shorten(root, 40))
  elseif not ("\n" .. start):find("[\r\n][ \t]*[Hh][Tt][Tt][Pp][Ss]?://") then
    return nil, start:find("%S") and "it is not a sitemap, a feed or a list of URLs" or "it is empty"
  end
  return lines_parser()
end

--- As gzip.pieces, but in UTF-8.
---@param page su.Page
---@return fun(): string?, string?
local function text_pieces(page)
  local next_piece = gzip.pieces(page.body, MAX_MEGABYTES)
  local start, left_over
  return function()
    local piece, problem = next_piece()
    if not start and piece and (piece:find("^.?.?.?%z") or piece:find("\27", 1, true)) then
      -- UTF-16 and ISO-2022-JP cannot be cut at just any ASCII byte.
      local bytes, too_large = gzip.unpack(page.body, MAX_MEGABYTES)
      start, next_piece = "", function() end
      return bytes and (charset.to_utf8(bytes, page.content_type)), too_large
    elseif not piece and not left_over then
      return nil, problem
    end
    local bytes = (left_over or "") .. (piece or "")
    local last = piece and (bytes:match("^.*()[%c >/]") or start and #bytes < LONGEST_LINE and 0) or #bytes
    local lead = start and " " or "" -- so that no later piece seems to start with a byte order mark
    start, left_over = start or bytes, piece and bytes:sub(last + 1)
    return charset.to_utf8(lead .. bytes:sub(1, last), page.content_type, start):sub(#lead + 1)
  end
end

--- The function gives lists of entries, which may be empty; then nil, and what is wrong if the rest cannot be read.
---@param page su.Page
---@return fun(): su.SitemapEntry[]?, string?
function sitemap_entries.of(page)
  local next_piece = text_pieces(page)
  local parse, has_ended, problem
  return function()
    if has_ended or problem then
      return nil, problem
    end
    local entries = {}
    local piece
    piece, problem = next_piece()
    if not (parse or problem) then
      parse, problem = parser_for(piece or "", page.final_url)
    end
    problem = problem or assert(parse)(piece, entries)
    has_ended = not piece
    return entries
  end
end

return sitemap_entries
