--- Records that hold a whole page, as those of `fetch` do. In a line, such a page is its text, as `page:text()` gives
--- it, unless it is binary. The encoder checks for UTF-8 anyway, so most pages cost nothing more.
local json = require "su.json"
local options = require "su.util.options"

local page_record = {}

local MARK = {}

local DECLARATION_BYTES = 1024

--- Marks a record whose `body` and `content_type` are those of a page.
---@param record table
---@return table
function page_record.mark(record)
  return setmetatable(record, MARK)
end

---@param record any
---@return boolean
function page_record.is(record)
  return getmetatable(record) == MARK
end

--- What may pass for UTF-8 and yet not be the text: a byte order mark, UTF-16 or ISO-2022-JP.
---@param record table
---@return boolean
local function may_only_seem_text(record)
  local first, second = record.body:byte(1, 2)
  return first == 0xEF or first == 0 or second == 0 or (record.content_type or ""):find("2022", 1, true) ~= nil
    or record.body:find("\27", 1, true) ~= nil and record.body:sub(1, DECLARATION_BYTES):find("2022", 1, true) ~= nil
end

--- The line of any record.
---@param record any
---@return string
function page_record.line(record)
  local line, has_base64 = json.checked_line(record)
  local body = page_record.is(record) and record.body
  if not body or not (has_base64 or may_only_seem_text(record))
    or require("su.html.sniff").is_binary(body, record.content_type) then
    return line
  end
  return json.line(options.merge(record, { body = (require("su.html.charset").to_utf8(body, record.content_type)) }))
end

return page_record
