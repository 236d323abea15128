--- Makes a file of any format but JSON Lines from a draft. Only at the end are its columns and its order known.
local in_order = require "su.formats.output.order"
local scheduler = require "su.runtime.scheduler"

local BATCH_BYTES = 65536

--- Returns a function that appends a text in batches, and one that ends the file.
---@param part su.Journal
---@param compressor? su.native.deflate.Compressor
---@return fun(text: string) append
---@return fun() finish
local function batched(part, compressor)
  local batch, bytes = {}, 0
  local function flush()
    part:append(compressor and { compressor:compress(table.concat(batch)) } or batch)
    batch, bytes = {}, 0
  end
  local function append(text)
    batch[#batch + 1], bytes = text, bytes + #text
    if bytes >= BATCH_BYTES then
      flush()
    end
  end
  return append, function()
    flush()
    part:append { compressor and compressor:compress() }
  end
end

---@param draft su.Journal
---@param format su.OutputFormat
---@param columns su.Columns
---@param part su.Journal An empty file.
return function(draft, format, columns, part)
  local append, finish = batched(part, format.compressor and format.compressor())
  local file = { name = part.name, path = part.path, ending = format.ending, append = append }
  local excess
  in_order(draft, function(each)
    excess = format.writer.write({ each = each, first_columns = columns.first, input_columns = columns.input }, file)
  end)
  finish()
  for _, sentence in ipairs(excess and excess:describe("a .csv or .db output would have it all") or {}) do
    scheduler.report(("%s: %s"):format(part.name:match("[^/]*$"), sentence))
  end
end
