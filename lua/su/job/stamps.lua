--- What a job notes of each output that it has written, so that it knows its own, and never overwrites another.
local Output = require "su.formats.output"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"

--- How far the run that wrote an output had come. The records of failures do not count, since a retry replaces them.
---@class su.Stamp
---@field round integer
---@field pages integer
---@field records integer
---@field own_records integer Those of them that the script made outside its handlers.
---@field is_whole? boolean
---@field draft? string The name of the draft that it was made from.

--- The output that a job in a folder wrote last. While that grows it has no fingerprint, so it is known by its name.
---@class su.Latest
---@field stamp su.Stamp
---@field path string
---@field is_growing? boolean
---@field size? integer

local stamps = {}

---@param store su.Store
---@return su.Latest?
local function latest_of(store)
  return store.folder and json.decode(store:job_note("latest output") or "false") or nil
end

--- A job may be moved together with its output.
---@param path string
---@return string
local function name_of(path)
  return (native.real_path(path) or path):match("[^/]*$")
end

--- Counts the whole lines of a file, and cuts off one that a kill has torn.
---@param path string
---@return integer
local function mend(path)
  local file, lines, bytes = options.open(path, "r+b", "cannot write"), 0, 0
  for _, size in native.skim_line, file do
    lines, bytes = lines + 1, bytes + size
  end
  native.truncate(file, bytes)
  file:close()
  return lines
end

--- Whether a file of JSON Lines has lost its end, as after a power cut. No edit leaves it so.
---@param path string
---@param size_before? integer
---@return boolean
local function is_torn(path, size_before)
  local file, _, size = options.open(path, "rb", "cannot read"), native.stat(path)
  local last = native.read_at(file, size - 1, 1)
  file:close()
  return size < (size_before or 0) and last ~= "\n" and last ~= "}"
end

--- The stamp of a file that has content, or nil if the job has not written it as it is.
---@param store su.Store
---@param path string
---@param fingerprint string
---@param may_mend? boolean
---@return su.Stamp?
function stamps.find(store, path, fingerprint, may_mend)
  local latest, noted = latest_of(store), store:job_note("wrote " .. fingerprint)
  if noted then
    return json.decode(noted)
  elseif latest and name_of(latest.path) == name_of(path) and (latest.is_growing or is_torn(path, latest.size)) then
    return options.merge(latest.stamp, { records = may_mend and mend(path) or nil, is_whole = false })
  end
end

--- The file that has what was written to a draft: the draft itself, or the output that it became.
---@param store su.Store
---@param draft string
---@param output? string
---@return string?
function stamps.file_of_draft(store, draft, output)
  if native.stat(store.folder .. "/" .. draft) then
    return store.folder .. "/" .. draft
  end
  for _, path in ipairs { output or "", (latest_of(store) or {}).path } do
    local fingerprint = Output.fingerprint(path)
    if fingerprint and (stamps.find(store, path, fingerprint) or {}).draft == draft then
      return path
    end
  end
end

---@param store su.Store
---@param stamp su.Stamp
---@param path string
---@param fingerprint? string|false Nil while it grows, and false if it is empty.
---@param size? integer Of one that has grown.
function stamps.note(store, stamp, path, fingerprint, size)
  if fingerprint then
    store:swap_job_note("wrote " .. fingerprint, json.encode(stamp))
  end
  if store.folder then
    local latest = { stamp = stamp, path = path, is_growing = fingerprint == nil or nil, size = size }
    store:swap_job_note("latest output", json.encode(latest))
  end
end

return stamps
