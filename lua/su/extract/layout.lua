-- A page as the row of texts that a reader passes, with the places of its title and of its buttons for buying.
local amounts = require "su.extract.amounts"
local native = require "su.native.html"
local phrases = require "su.extract.phrases"
local set_of = require "su.util.set_of"
local words = require "su.extract.words"

local UNREAD = set_of "head script style svg iframe select textarea noembed noframes"

local MAX_CANDIDATES = 300
local MAX_TITLE_TEXTS = 8
local TITLES = "h2, h3, [itemprop=name], [class*=title i], [class*=name i], [id*=title i], [id*=name i]"
local NOT_TITLES = "a[href], nav, [class*=breadcrumb i], [id*=breadcrumb i], [class*=logo i]:not(body, html)"
local TITLE_TAGS = { h1 = 0.4, h2 = 0.15, h3 = 0.05 }
local BUTTONS = [[button, [role=button], input:is([type=submit], [type=button], [type=image]),
  a:is([class*=btn i], [class*=button i], [class*=cart i], [class*=buy i]) ]]

---A place is an index in `texts`.
---@class su.Layout
---@field texts string[] as they stand
---@field holders su.Node[] the element of each
---@field first table<su.Node, integer> the place of an element's first text
---@field last table<su.Node, integer> and of its last, which is before `first` if it has none
---@field title integer? the place of the product's name
---@field title_end integer?
---@field name string?
---@field private plain_texts string[]
local Layout = {}
Layout.__index = Layout

---@param document su.Node
---@return su.Layout
function Layout.of(document)
  local texts, holders, span_of = native.texts(document, UNREAD)
  local first, last = {}, {}
  -- Few of a page's elements are ever asked about.
  local on_demand = {
    __index = function(places, node)
      first[node], last[node] = span_of(node)
      return rawget(places, node)
    end,
  }
  setmetatable(first, on_demand)
  setmetatable(last, on_demand)
  return setmetatable({ texts = texts, holders = holders, first = first, last = last, plain_texts = {} }, Layout)
end

---The text at a place, as `amounts.plain` gives it; empty beyond the ends.
---@param place integer
---@return string
function Layout:text(place)
  self.plain_texts[place] = self.plain_texts[place] or amounts.plain(self.texts[place] or "")
  return self.plain_texts[place]
end

---@param node su.Node
---@return integer
function Layout:size(node)
  return self.last[node] - self.first[node] + 1
end

---@param node su.Node
---@param place integer?
---@return boolean
function Layout:holds(node, place)
  return place ~= nil and self.first[node] <= place and place <= self.last[node]
end

---@param place integer
---@return boolean
function Layout:is_title(place)
  return self.title ~= nil and self.title <= place and place <= self.title_end
end

---The smallest element that holds the texts at two places.
---@param place integer
---@param other integer
---@return su.Node
function Layout:around(place, other)
  local node = self.holders[place]
  while not self:holds(node, other) do
    node = node:parent() or node:document()
  end
  return node
end

---Takes the heading that is most like the page's titles for the product's name.
---@param document su.Node
---@param titles su.WordSet[]
---@param page_title string
function Layout:find_title(document, titles, page_title)
  -- One <h1> is the title whatever it says. Where a page has many, they mean little.
  local best, tried = #document:select("h1") > 3 and 0.5 or 0.35, 0
  local function try(node, first, last)
    local start = {}
    for place = first, math.min(last, first + MAX_TITLE_TEXTS - 1) do
      start[#start + 1] = self.texts[place]:sub(1, 1000):gsub("%s+", " ")
    end
    local text = table.concat(start, " ")
    local score = words.compare(text, titles) + (TITLE_TAGS[node:tag()] or 0)
    tried = tried + 1
    if score > best and self.holders[first]:closest(NOT_TITLES) then
      score = score - 0.4
    end
    if score > best then
      best, self.title, self.title_end = score, first, first + #start - 1
      self.name = last - first < MAX_TITLE_TEXTS and node:text() or self:text(first)
    end
  end
  for _, css in ipairs { "h1", TITLES } do
    for _, node in ipairs(best < 1 and document:select(css) or {}) do
      local size = self.first[node] and self:size(node) or 0
      if tried < MAX_CANDIDATES and size > 0 and (size <= MAX_TITLE_TEXTS or css == "h1") then
        try(node, self.first[node], self.last[node])
      end
    end
  end
  for place, text in ipairs(best < 0.7 and self.texts or {}) do
    if tried < 2 * MAX_CANDIDATES and #text > 5 and #text < 500 and page_title:find(self:text(place), 1, true) then
      try(self.holders[place], place, place)
    end
  end
end

---@param document su.Node
---@return su.Node[]
function Layout:buy_buttons(document)
  local found = {}
  for _, node in ipairs(document:select(BUTTONS)) do
    local place = self.first[node]
    if place and #found < MAX_CANDIDATES then
      local label = self:size(node) > 0 and self:text(place):sub(1, 60) or node:attr("value") or node:attr("alt") or ""
      local names = ((node:attr("class") or "") .. (node:attr("id") or "") .. (node:attr("name") or "")):lower()
      if phrases.buy(words.spaced(label)) or names:find("add[_-]?to[_-]?[cb]a[rgs]") then
        found[#found + 1] = node
      end
    end
  end
  return found
end

return Layout
