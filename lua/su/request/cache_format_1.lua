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
---@return string? packed
function format_1.read(database, template, subject, oldest)
  local realm = template.settings.realm .. " "
  local compressed = database:value("SELECT answer FROM answers WHERE key IN (?, ?) AND stored > ?",
    core.digest(realm .. identity.of_request(template, subject)),
    core.digest(("%s%s %s"):format(realm, template.identity, subject)), oldest)
  local packed = compressed and zstd.unpack(compressed)
  -- The answer of a fail-over was kept under the first provider's request.
  if packed and json.decode(packed:match("^[^\n]*")).provider == template.settings.provider.name then
    return packed
  end
end

return format_1
