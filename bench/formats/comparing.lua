-- Times `su-lua diff` on the outputs of two days. With `keys`, the rows share that many keys.
local measure = require "bench.measure"
local system = require "spec.support.system"

-- Rows as `fetch --extract product` writes them. On day 2 they come in another order, and of each hundred, ten have a
-- new price, one has failed and one has given way to another product.
local RECIPE = [[
  local su = require "su"
  local count, day, keys = tonumber(arg[1]), tonumber(arg[2]), tonumber(arg[3])
  for place = 1, count do
    local item = day == 1 and place or place * 7919 % count + 1
    local fate = day == 2 and item % 100 or -1
    local id = fate == 1 and item + count or item
    local url = "https://shop.test/p/" .. id
    su.emit(fate == 2 and { url = url, ok = false, attempts = 3, error = { kind = "blocked", message = "403" } } or {
      url = url, ok = true, status = 200, attempts = day, request_id = day .. "-" .. place, name = "Oak Lamp " .. id,
      sku = ("%07d"):format(id % keys), price = (id % 9000 + (fate >= 90 and 50 or 0)) / 100, currency = "EUR",
    })
  end
]]

return function(ending, rows, keys)
  local old, new, recipe = "old" .. ending, "new" .. ending, system.write("rows.lua", RECIPE)
  for day, name in ipairs { old, new } do
    system.check { system.bin, "-q", "--fresh", "-o", name, recipe, rows, day, keys or 10 ^ 7, limit = 3600 }
  end
  local run = measure.time { system.bin, "diff", old, new, "--key", "sku" }
  assert(run.process:err():find(("%d failed, "):format(rows // 100)), run.process:err())
  return run
end
