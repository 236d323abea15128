-- su.price gives a finite amount or nothing, whatever spaces the text has, and reads its own result back.
local amounts = require "su.extract.amounts"
local price = require "su.extract.price"

local function check_order(text)
  local free = 1
  for amount in amounts.each(text) do
    assert(amount.first >= free and amount.last >= amount.first and amount.last <= #text, "amounts overlap")
    free = amount.last + 1
  end
end

return function(text)
  local given = { decimal = ({ ".", "," })[#text % 4] }
  local amount, currency = price.read(text, given)
  assert(amount or not currency)
  check_order(amounts.plain(text))
  if utf8.len(text) then
    local spaced, its_currency = price.read("\n " .. text:gsub(" ", "\u{A0}\t") .. "\n", given)
    assert(spaced == amount and its_currency == currency, "spaces matter")
  end
  if amount then
    assert(math.abs(amount) < math.huge and tostring(amount) ~= "-0.0" and utf8.len(currency or ""))
    local written = ("%.2f"):format(amount)
    assert(math.abs(amount) >= 1e14 or price.read(written .. " EUR") == tonumber(written), written)
  end
end
