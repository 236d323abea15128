-- Chooses among a schema.org product's offers, and reads the price of one.
local declared_price = require "su.extract.declared_price"
local fields = require "su.extract.fields"
local items = require "su.extract.items"
local json_ld = require "su.html.json_ld"
local marks = require "su.extract.marks"

local offers = {}

local MAX_OFFERS, MAX_SPECIFICATIONS = 1000, 10
local FORMER_PRICES = { listprice = true, strikethroughprice = true, msrp = true, srp = true, regularprice = true }
local UNAVAILABLE = { OutOfStock = true, SoldOut = true, Discontinued = true }

---@class su.ProductOffer
---@field item su.Item
---@field product su.Item the product or variant that it is for
---@field price su.DeclaredPrice?
---@field availability string?

---@param item su.Item
---@param currency string?
---@return su.DeclaredPrice?
local function own_price(item, currency)
  currency = fields.currency(items.text(item, "pricecurrency", "currency", "hascurrency")) or currency
  for _, name in ipairs { "price", "lowprice", "minprice", "hascurrencyvalue" } do
    local value, node = items.value(item, name, marks.is_current)
    local shown = node and marks.price_text(node)
    local price = declared_price.read(node and not node:attr("content") and shown ~= "" and shown or value, currency)
    if price then
      price.other_reading = price.other_reading or (declared_price.read(shown) or {}).amount
      return price
    end
  end
end

---Leaves out list prices, members' prices, instalments, shipping and prices for a quantity.
---@param specification su.Item
---@return boolean
local function is_selling_price(specification)
  local has = specification.properties
  return not (FORMER_PRICES[json_ld.term(items.text(specification, "pricetype") or "")]
    or specification.types.deliverychargespecification
    or has.validformembertier or has.billingduration or has.pricecomponenttype)
end

---@param item su.Item
---@return su.DeclaredPrice?
local function price_of(item)
  local price, by_quantity = own_price(item), nil
  local currency = fields.currency(items.text(item, "pricecurrency"))
  for _, name in ipairs { "pricespecification", "haspricespecification", "price" } do
    local specifications = items.within(item, name)
    for index = 1, math.min(#specifications, MAX_SPECIFICATIONS) do
      local specification = specifications[index]
      local specified = is_selling_price(specification) and own_price(specification, currency) or nil
      if specification.properties.referencequantity then
        by_quantity = by_quantity or specified
      elseif price and specified then
        price.currency = price.currency or specified.currency
      else
        price = price or specified
      end
    end
  end
  return price or by_quantity
end

---@param product su.Item
---@param subject su.Subject
---@param found su.ProductOffer[]
---@param seen table<su.Item, true> references may form a loop
local function collect(product, subject, found, seen)
  local function add(item)
    if seen[item] or #found >= MAX_OFFERS then
      return
    end
    seen[item] = true
    if item ~= product and item.node and marks.is_aside(item.node, subject.around_heading) then
      return
    end
    local offer = { item = item, product = product, price = price_of(item) }
    offer.availability = fields.availability(items.text(item, "availability"))
    found[#found + 1] = (item ~= product or offer.price or offer.availability) and offer or nil
    for _, name in ipairs { "offers", "offer", "offerdetails" } do
      for _, inner in ipairs(items.within(item, name)) do
        add(inner)
      end
    end
  end
  add(product)
end

---Prefers an offer with a price; then one for the page's address, at the price that it shows, in stock, and new.
---@param offer su.ProductOffer
---@param subject su.Subject
---@param shown_price number?
---@return integer
local function rank(offer, subject, shown_price)
  local url = items.text(offer.item, "url") or items.text(offer.product, "url")
  local condition = json_ld.term(items.text(offer.item, "itemcondition") or "new")
  return (offer.price and 16 or 0)
    + (url and subject:is_exactly_at(url) and 8 or 0)
    + (offer.price and offer.price.amount == shown_price and 4 or 0)
    + (UNAVAILABLE[offer.availability] and 0 or 2)
    + (condition:find("^new") and 1 or 0)
end

---Returns the best offer of the products and their variants.
---@param products su.Item[] one product, as often as the page describes it
---@param subject su.Subject
---@param shown_price number?
---@return su.ProductOffer?
function offers.choose(products, subject, shown_price)
  local found, seen = {}, {}
  for _, product in ipairs(products) do
    collect(product, subject, found, seen)
    for _, variant in ipairs(items.within(product, "hasvariant")) do
      collect(variant, subject, found, seen)
    end
  end
  local best, best_rank = nil, -1
  for _, offer in ipairs(found) do
    local own_rank = rank(offer, subject, shown_price)
    if own_rank > best_rank then
      best, best_rank = offer, own_rank
    end
  end
  if best then
    best.availability = best.availability or found[1].availability -- that of the range that it is in
  end
  return best
end

return offers
