-- What the surroundings of an element say about it: that it is a price, is hidden, or is about another product.
local marks = require "su.extract.marks"
local phrases = require "su.extract.phrases"
local words = require "su.extract.words"

local regions = {}

local MAX_CARD_TEXTS = 40
local NEAR_TEXTS = 12 -- the size of an element that is about one price
local LINK = "a[href]:not([href^='#'], [href^=javascript])"

---What an element and its ancestors say, below the first that holds the title too.
---@class su.Region: su.Marks
---@field in_link boolean?
---@field in_card boolean? it is in one of several like elements that each show a product

---Nothing else matters about a card, or about an aside but the cards in it, so their insides are not looked at.
---@type su.Region
local CARD = { in_card = true }

---Groups the small elements that hold a price by their parent, tag and first class.
---@param layout su.Layout
---@param shown su.ShownAmount[]
---@return su.Node[][]
local function group_alike(layout, shown)
  local seen, by_parent, groups = {}, {}, {}
  for _, amount in ipairs(shown) do
    local node = amount.currency and layout.holders[amount.place] or nil
    while node and not seen[node] and layout:size(node) <= MAX_CARD_TEXTS do
      local parent = node:parent() or node:document()
      local kind = node:tag() .. " " .. (node:attr("class") or ""):match("%s*([^%s%d]*)")
      local kinds = by_parent[parent] or {}
      local group = kinds[kind] or {}
      groups[#groups + 1] = not group[1] and group or nil
      by_parent[parent], kinds[kind], group[#group + 1] = kinds, group, node
      seen[node], node = true, node:parent()
    end
  end
  return groups
end

---@param node su.Node
---@return integer
local function signs_of_a_card(node)
  return ((node:tag() == "a" or node:first(LINK)) and 1 or 0)
    + (node:first("img, button") and 1 or 0)
    + (node:first("h2, h3, h4, h5") and 1 or 0)
end

---@param nodes su.Node[] siblings, in order
---@return boolean whether most of them follow one another
local function are_adjacent(nodes)
  local count = 0
  for index = 2, #nodes do
    count = count + (nodes[index]:previous() == nodes[index - 1] and 1 or 0)
  end
  return count >= math.max(2, #nodes / 2)
end

---A title that turns out to be one card's is dropped from the layout.
---@param layout su.Layout
---@param shown su.ShownAmount[]
---@return table<su.Node, true>
local function find_cards(layout, shown)
  local cards = {}
  for _, alike in ipairs(group_alike(layout, shown)) do
    local found, titled = {}, nil
    local is_list = are_adjacent(alike)
    for _, node in ipairs(#alike > 1 and alike or {}) do
      if layout:holds(node, layout.title) then
        titled = node
      elseif signs_of_a_card(node) >= (is_list and 1 or 2) then
        found[#found + 1] = node
      end
    end
    if titled and #found >= 2 and not titled:first("h1") and signs_of_a_card(titled) == 3 then
      found[#found + 1], layout.title, layout.name = titled, nil, nil
    end
    for _, node in ipairs(#found >= math.min(#alike, 3) and found or {}) do
      cards[node] = true
    end
  end
  return cards
end

---The elements that a heading such as "You may also like" introduces.
---@param layout su.Layout
---@param document su.Node
---@return table<su.Node, true>
local function find_recommendations(layout, document)
  local found = {}
  for _, heading in ipairs(document:select("h2, h3, h4, h5")) do
    local place = layout.first[heading]
    if place and layout:size(heading) > 0 and phrases.other_products(words.spaced(layout:text(place))) then
      local top, parent = heading, heading:parent()
      while parent and layout:size(parent) == layout:size(heading) and not found[parent] do
        top, parent = parent, parent:parent()
      end
      local section = top:next()
      if section and layout.first[section] and not layout:holds(section, layout.title) then
        found[section] = true
      end
    end
  end
  return found
end

---@param document su.Node
---@param layout su.Layout
---@param shown su.ShownAmount[]
---@return fun(node: su.Node?): su.Region
function regions.of(document, layout, shown)
  local cards = find_cards(layout, shown)
  local recommendations = find_recommendations(layout, document)
  local known, outermost = {}, {}
  local function region_of(node)
    if known[node] then
      return known[node]
    elseif not node or node:tag() == "body" or (layout:holds(node, layout.title) and layout:size(node) > 1) then
      return outermost
    end
    local outer = region_of(node:parent())
    if outer.in_card or cards[node] then
      known[node] = CARD
    elseif outer.aside then
      known[node] = outer
    else
      local own, size = marks.of(node), layout:size(node)
      local near = size <= NEAR_TEXTS
      known[node] = {
        price = outer.price or (own.price and size <= MAX_CARD_TEXTS),
        current = outer.current or (own.current and near),
        regular = outer.regular or (own.regular and near),
        former = (outer.former and not own.current) or (own.former and near),
        struck = outer.struck or (own.struck and near),
        other_amount = (outer.other_amount and not (own.price and own.current)) or (own.other_amount and near),
        aside = own.aside or recommendations[node],
        margin = outer.margin or own.margin,
        hidden = outer.hidden or own.hidden,
        in_link = outer.in_link or (node:tag() == "a" and node:matches(LINK)),
      }
    end
    return known[node]
  end
  return region_of
end

return regions
