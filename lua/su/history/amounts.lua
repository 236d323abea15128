--- Reads the values that are amounts: numbers, and prices as text.
local price = require "su.extract.price"
local set_of = require "su.util.set_of"

local amounts = {}

local LONGEST_PRICE = 40

--- Fields whose digits are a name.
amounts.CODES = set_of "id sku gtin ean upc isbn asin mpn"

---@param name string Of the field.
---@param value any
---@return number? amount
---@return string? currency
function amounts.of(name, value)
  if amounts.CODES[name] then
    return nil
  elseif type(value) == "number" then
    return value
  elseif type(value) ~= "string" or #value > LONGEST_PRICE or not value:find("%d") then
    return nil
  end
  local amount, currency = price.read(value)
  if currency or name:lower():find("price") or value:find("^[%d%s.,-]+$") and not value:find("%d%-") then
    return amount, currency
  end
end

--- By how many percent a field has moved. Amounts in two currencies have none.
---@param name string
---@param before table<string, any>
---@param after table<string, any>
---@return number?
function amounts.percent(name, before, after)
  local old, old_currency = amounts.of(name, before[name])
  local new, new_currency = amounts.of(name, after[name])
  old_currency, new_currency = old_currency or before.currency, new_currency or after.currency
  if old and new and old ~= 0 and (old_currency or new_currency) == (new_currency or old_currency) then
    return (new - old) / math.abs(old) * 100
  end
end

return amounts
