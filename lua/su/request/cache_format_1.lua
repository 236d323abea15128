--- Reads the pages that a cache got in format 1. Their keys are digests of URLs as they were spelt. A digest cannot be
--- respelt, so their table stays as it is, and is asked second.
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local zstd = require "su.native.zstd"

local format_1 = {}

---@param database su.Database
---@param template su.Template
---@param subject? string
---@param oldest number
---@return any[]? row The compressed answer, and when it was stored.
function format_1.find(database, template, subject, oldest)
  local realm = template.settings.realm .. " "
  local row = database:run("SELECT answer, stored FROM answers WHERE key IN (?, ?) AND stored > ?",
    core.digest(realm .. identity.of_request(template, subject)),
    core.digest(("%s%s %s"):format(realm, template.identity, subject)), oldest)[1]
  local packed = row and zstd.unpack(row[1])
  -- The answer of a fail-over was kept under the first provider's request.
  if packed and json.decode(packed:match("^[^\n]*")).provider == template.settings.provider.name then
    return row
  end
end

return format_1
