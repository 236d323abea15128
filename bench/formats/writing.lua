-- Times the sorting and writing of an output, as at the end of a job.
local measure = require "bench.measure"
local places = require "su.formats.output.places"
local system = require "spec.support.system"

-- Prices, of which each comes up to 400 rows from its place.
local RECORD = '{"url":"https://shop.test/p/%d","ok":true,"currency":"EUR","name":"Kettle, model %d","price":%d.99,'
  .. '"sku":"%07d","status":200}\n'

return function(ending, rows)
  local journal = system.path()
  local file = assert(io.open(journal, "wb"))
  for index = 0, rows - 1 do
    local row = index - index % 400 + index * 173 % 400
    file:write(table.concat(places.put(places.new(1, row), { RECORD:format(row, row, row % 500, row) })))
  end
  file:close()
  measure.remove_output()
  return measure.time { system.bin, system.root .. "/bench/formats/render.lua", "out" .. ending, journal }
end
