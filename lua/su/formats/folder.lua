--- Puts each record's body in a file of its own.
local Journal = require "su.formats.journal"
local core = require "su.core"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"

local folder = {}

local EXTENSIONS = {
  ["text/html"] = "html", ["text/plain"] = "txt", ["text/markdown"] = "md", ["application/json"] = "json",
  ["application/pdf"] = "pdf", ["image/png"] = "png", ["image/jpeg"] = "jpg", ["image/gif"] = "gif",
  ["image/webp"] = "webp", ["image/avif"] = "avif", ["image/svg+xml"] = "svg",
}

--- How the names that are made here end.
local OWN_NAME = "%-" .. ("%x"):rep(12) .. "%.%w+$"

--- How files start that are often labelled as the page which they were made from.
local SIGNATURES = { png = "^\137PNG\r\n", jpg = "^\255\216\255", pdf = "^%%PDF%-" }

---@param record table
---@return string?
local function extension_of(record)
  for extension, signature in pairs(SIGNATURES) do
    if record.body:find(signature) then
      return extension
    end
  end
  return EXTENSIONS[tostring(record.content_type):lower():match("^[^;%s]*")]
end

--- The name comes from the web, so only letters, digits, "-" and "_" are kept. The digest keeps different bodies
--- apart, and makes writing the same one twice harmless.
---@param record table
---@return string
local function name_for(record)
  local source = tostring(record.name or record.url or "body")
  local last = (record.name and source or source:match("^[^?#]*")):sub(-200):match("([^/]*)/*$")
  local stem, extension = last:match("^(.*)%.(%w%w%w?%w?)$")
  stem = (stem or last):gsub("[^A-Za-z0-9_]+", "-"):gsub("^%-+", ""):sub(1, 80)
  extension = extension_of(record) or extension and extension:lower() or "bin"
  return ("%s-%s.%s"):format(stem ~= "" and stem or "body", core.digest(source .. record.body):sub(1, 12), extension)
end

--- Returns the record with `file` in place of `body`.
---@param path string
---@param record any
---@return any
function folder.save(path, record)
  if type(record) ~= "table" or type(record.body) ~= "string" then
    return record
  end
  local name = name_for(record)
  Journal.replace(path .. "/" .. name, path .. "/.part", function(file)
    file:append { record.body }
  end)
  local entry = options.merge(record, { file = name })
  entry.body, entry.body_encoding = nil, nil
  return entry
end

--- The file that a line of an index names, if any.
---@param line string
---@return string?
local function file_in(line)
  local valid, record = pcall(json.decode, line)
  return valid and type(record) == "table" and type(record.file) == "string"
    and not record.file:find("/") and record.file
    or nil
end

---@param path string
---@param lines string
---@return boolean
function folder.has_bodies(path, lines)
  for line in lines:gmatch("[^\n]+") do
    local name = file_in(line)
    if name and name:find(OWN_NAME) and not native.stat(path .. "/" .. name) then
      return false
    end
  end
  return true
end

--- Visits the bodies that an index names.
---@param index string
---@param visit fun(name: string)
function folder.each_body(index, visit)
  for line in native.stat(index) and io.lines(index) or function() end do
    local name = file_in(line)
    if name and name:find(OWN_NAME) then
      visit(name)
    end
  end
end

return folder
