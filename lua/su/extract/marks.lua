-- What an element's tag, classes and style say about the prices in it.
local Recent = require "su.util.recent"
local words = require "su.extract.words"

local marks = {}

local lists = {}

---@param list string
---@return fun(spaced: string): integer?
local function finder(list)
  lists[#lists + 1] = list
  return words.finder(list)
end

local PRICE = finder [[price*, pricing, preis*, prix, precio*, prezzo, preco, prijs, pris, cena, fiyat, harga, cost,
  amount, money]]
local STRUCK = finder "strike*, line through, linethrough, crossed*, barre, tachado"
local FORMER = finder [[old, was, before, prev*, original*, orig, compare*, list, retail, market, former, ancien, msrp,
  rrp, uvp, mrp, pseudo]]
local REGULAR = finder "regular*, normal, standard, base, excl*, ex, net, netto, without, unit, per, ppu"
local CURRENT = finder [[sale*, current, now, final, special, our*, actual, new, offer, promo, discounted, selling,
  deal*, main]]
local STATE = finder "has, with, no, not, is on, show"
local OTHER_AMOUNT = finder [[shipping, delivery, postage, freight, versand*, installment*, instalment*, financ*,
  monthly, emi, klarna, afterpay, affirm, parcel*, cuotas, credit, saving*, save, yousave, coupon*, voucher, warranty,
  insurance, protection, addon*, add on, reward*, loyalty, fee, deposit]]
local ASIDE = finder [[related*, recommend*, recs, similar*, upsell*, up sell*, crosssell*, cross sell*, xsell, also,
  recently, viewed, suggest*, bestseller*, best seller*, popular, trending, sponsored, accessories, bought, together,
  minicart, mini cart, minibasket, mini basket, cart drawer, cart total, cart summary, header cart, subtotal, filter*,
  facet*, megamenu, mega menu, newsletter, cookie*, breadcrumb*, comment*]]
local MARGIN = finder [[carousel, slider, swiper, slick, sidebar, footer, menu, nav*, banner, modal, popup, popover,
  tooltip, review*]]
---Most names have none of these words, and one search shows it.
local ANY = words.finder(table.concat(lists, ","))
local UNMARKED = {}

local TAGS = {
  del = "struck", s = "struck", strike = "struck", ins = "current", nav = "aside", footer = "margin", aside = "margin",
}
local HIDING_CLASSES = { hidden = true, hide = true, ["d-none"] = true, ["is-hidden"] = true }

---@class su.Marks
---@field price boolean?
---@field current boolean? the price to pay, as against another
---@field regular boolean? a price that gives way to another, if there is one
---@field former boolean? a former or list price
---@field struck boolean?
---@field other_amount boolean? such as shipping
---@field aside boolean? about other products
---@field margin boolean? seldom where the product's price is
---@field hidden boolean?

---@param name string one class, or an id
---@return su.Marks
local function read_name(name)
  local spaced = words.spaced(name:gsub("(%l)(%u)", "%1 %2"):gsub("(%l)(price)", "%1 %2"))
  if not ANY(spaced) then
    return UNMARKED
  end
  local is_price = PRICE(spaced) and true
  if STATE(spaced) then -- "has-old-price" is on what holds both prices
    return { price = is_price }
  end
  local qualifies = is_price or (not spaced:find("%S %S") and spaced ~= " list ") or nil
  return {
    price = is_price,
    struck = STRUCK(spaced) and true,
    former = qualifies and FORMER(spaced) and true,
    regular = is_price and REGULAR(spaced) and true,
    current = qualifies and CURRENT(spaced) and true,
    other_amount = OTHER_AMOUNT(spaced) and true,
    aside = ASIDE(spaced) and true,
    margin = MARGIN(spaced) and true,
  }
end

---A site repeats its classes, on a page and from page to page.
local known = Recent.new(2500)

---@param name string
---@return su.Marks
local function marks_of_name(name)
  local found = known:get(name)
  if not found then
    found = read_name(name)
    known:put(name, found)
  end
  return found
end

local NAMING_ATTRIBUTES = { "class", "id", "itemprop", "data-testid", "data-test" }

---@param node su.Node
---@return su.Marks
function marks.of(node)
  local style = (node:attr("style") or ""):sub(1, 500):lower()
  local found = {
    hidden = (node:attr("hidden") or style:find("display: ?none") or style:find("visibility: ?hidden")) and true,
    struck = style:find("line-through", 1, true) and true,
  }
  for _, attribute in ipairs(NAMING_ATTRIBUTES) do
    local names = node:attr(attribute)
    if names then
      names = names:sub(1, 500)
      for name in names:gmatch("%S+") do
        for mark in pairs(marks_of_name(name)) do
          found[mark] = true
        end
        -- "hidden md:block" and "d-none d-md-flex" are hidden only on small screens.
        found.hidden = found.hidden or (HIDING_CLASSES[name] and not names:find(":") and not names:find("d%-%a%a%-"))
      end
    end
  end
  if TAGS[node:tag()] then
    found[TAGS[node:tag()]] = true
  end
  return found
end

local NEAR_LEVELS = 3
local ASIDE_LEVELS = 8
local MAX_PRICE_NODES = 50

---Whether an element that declares a price is not marked as a former one.
---@param node su.Node
---@return boolean
function marks.is_current(node)
  local around = node ---@type su.Node?
  for _ = 1, NEAR_LEVELS do
    local own = around and marks.of(around)
    if own and (own.struck or own.former) then
      return false
    end
    around = around and around:parent()
  end
  return true
end

---Whether an element is in a part of the page about other products.
---@param node su.Node
---@param main table<su.Node, true> elements that hold the main part too
---@return boolean
function marks.is_aside(node, main)
  local around = node ---@type su.Node?
  for _ = 1, ASIDE_LEVELS do
    if not around or main[around] or around:tag() == "body" then
      return false
    elseif marks.of(around).aside then
      return true
    end
    around = around:parent()
  end
  return false
end

---The text of an element that holds a price, without former prices, and with raised cents set apart.
---@param node su.Node
---@return string
function marks.price_text(node)
  local parts, seen = {}, 0
  local function add(element)
    for _, child in ipairs(element:contents()) do
      seen = seen + 1
      if seen > MAX_PRICE_NODES then
        return
      elseif type(child) == "string" then
        local is_cents = parts[1] and child:find("^%d%d%f[%D]") and parts[#parts]:find("%d$")
        parts[#parts + 1] = is_cents and "." .. child or child:sub(1, 500)
      else
        local own = marks.of(child)
        if not (own.struck or own.former) then
          add(child)
        end
      end
    end
  end
  add(node)
  return table.concat(parts)
end

return marks
