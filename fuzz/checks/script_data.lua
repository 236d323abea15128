-- What scripts hold is read without an error, and respelling JSON does not change what it says.
local html = require "su.html"
local json = require "su.json"
local literal = require "su.html.literal"

return function(source)
  if not utf8.len(source) then -- a page has no such text
    return
  end
  local mends = #source % 2 == 0
  local _, after = literal.read(source, 1, mends)
  assert(after > 1 or source == "", "reading does not move on")
  assert(after <= #source + 1, "reading goes past the end")

  local is_json, value = pcall(json.decode, "[" .. source .. "]")
  if is_json then
    local respelled = literal.read("[/**/" .. source .. "]", 1, mends)
    assert(respelled and json.encode(respelled) == json.encode(value), "respelling changes JSON")
  end

  local page = html.parse(
    '<script type="application/ld+json">' .. source .. "</script><script>data = " .. source .. "</script>")
  json.encode { page:script_json("data") or false, page:json_ld(), page:json_ld("Product") }
end
