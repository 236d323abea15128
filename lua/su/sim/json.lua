-- cjson, with a way to write an empty list and to tell a list from an object.

local cjson = require("cjson").new()

local EMPTY_LIST = "\0empty list"
local EMPTY_LIST_ENCODED = cjson.encode(EMPTY_LIST)

local json = { null = cjson.null, TYPE = "application/json" }

---Marks a list that may be empty, which cjson would write as `{}`.
---@param items any[]
---@return any
function json.list(items)
  if items[1] == nil then return EMPTY_LIST end
  return items
end

---@param value any
---@return string
function json.encode(value)
  return (cjson.encode(value):gsub(EMPTY_LIST_ENCODED, "[]"))
end

local function decoder(opening)
  ---@param text string
  ---@return table?
  return function(text)
    local ok, value = pcall(cjson.decode, text)
    if ok and text:match("%S") == opening then return value end
    return nil
  end
end

json.decode_object = decoder("{")
json.decode_list = decoder("[")

return json
