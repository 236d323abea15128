--- Where records go: a stream, a file or a folder. Those for a file or a folder gather in a draft, as JSON Lines, and
--- `publish` puts them in the place of what was there, in one step.
local Journal = require "su.formats.journal"
local core = require "su.core"
local endings = require "su.formats.output.endings"
local json = require "su.json"
local native = require "su.native.os"
local options = require "su.util.options"
local page_record = require "su.formats.page_record"
local places = require "su.formats.output.places"

local SAMPLE_BYTES, COPY_BYTES = 65536, 1024 * 1024

--- Those that come first in a table. "*" stands for `url` and the input's.
---@alias su.Columns { first?: string[], input?: string[] }

---@class su.Output
---@field path? string As the user gave it. Nil for a stream.
---@field file? string The file that has its records: itself, or a folder's index.
---@field grows boolean It is JSON Lines, so once it is published, what is written goes straight to it.
---@field is_published? boolean
---@field private format? su.OutputFormat
---@field private folder? string
---@field target string That file itself, if it is a link.
---@field private draft su.Journal
---@field private old? su.Journal Holds the lock on the file that was there.
local Output = {}
Output.__index = Output

---@param path? string
---@return boolean
function Output.is_folder(path)
  return path ~= nil and (path:find("/$") ~= nil or native.stat(path) == "folder")
end

--- As in prices.previous.xlsx.
---@param file string
---@return string
function Output.previous_of(file)
  local stem, ending = file:match("^(.*[^/])(%.[Jj]%a+%.[Gg][Zz])$")
  if not stem then
    stem, ending = file:match("^(.*[^/])(%.%w+)$")
  end
  return (stem or file) .. ".previous" .. (ending or "")
end

--- Raises if there can be no such output. It touches no file.
---@param path? string
---@return su.Output
function Output.new(path)
  local self = setmetatable({ grows = true }, Output)
  path = path or "-"
  local scheme = path:match("^(%a[%w+.-]*)://")
  if scheme then
    options.misuse(("the output must be a file on this machine, and cannot be a %s:// address"):format(scheme))
  elseif path == "-" or path == "/dev/stdout" then
    self.draft = Journal.stream(io.stdout, "standard output")
    return self
  end
  self.folder = Output.is_folder(path) and path:gsub("(.)/+$", "%1") or nil
  self.format = not self.folder and endings.format_of(path) or nil
  self.grows = not self.format
  if native.stat(path) ~= "other" then
    self.path, self.file = path, self.folder and self.folder .. "/index.jsonl" or path
  elseif self.format then
    options.misuse(("%s is a pipe or a device, and those take only JSON Lines"):format(path))
  else
    self.draft = Journal.open(path, path)
  end
  return self
end

--- Begins the draft. Raises if the output cannot be written, or another run is writing it.
---@param draft_path? string By default beside the output.
function Output:open(draft_path)
  if not self.path then
    return
  end
  local is_new = not native.stat(self.file)
  self.old = Journal.open(self.file, self.path)
  self.target = native.real_path(self.file) --[[@as string]]
  if is_new and not self.grows then
    os.remove(self.target)
  end
  self.draft = Journal.open(draft_path or self.target .. ".job-new", self.path, true)
  self.draft:truncate(0)
end

--- A file's size and a digest of its two ends. SQLite counts its changes at the start, and zip and gzip have checksums
--- at the end. Nil if it has no content, or only the zeros that a power cut can leave.
---@param path string
---@return string?
function Output.fingerprint(path)
  local kind, size = native.stat(path)
  if kind ~= "file" then
    return nil
  end
  local file = options.open(path, "rb", "cannot read")
  local ends = assert(native.read_at(file, 0, SAMPLE_BYTES))
    .. assert(native.read_at(file, math.max(0, size - SAMPLE_BYTES), SAMPLE_BYTES))
  file:close()
  return ends:find("[^%z]") and ("%d %s"):format(size, core.digest(ends)) or nil
end

--- The line that `write` takes for a record. In a folder, the record's body goes to a file of its own at once.
---@param record any
---@return string
function Output:line(record)
  return page_record.line(self.folder and require("su.formats.folder").save(self.folder, record) or record)
end

--- Whether lines that `line` gave in an earlier run still lead to their bodies.
---@param lines string
---@return boolean
function Output:accepts(lines)
  return not self.folder or require("su.formats.folder").has_bodies(self.folder, lines)
end

--- Lines that were made for no output in particular, as `write` takes them.
---@param text string
---@return string[]
function Output:adapt(text)
  local lines = {}
  for line in places.lines(text, self.format and self.format.is_table) do
    local record = self.folder and json.decode(line)
    if type(record) == "table" then
      record.body = json.bytes(record, "body")
      line = self:line(record)
    end
    lines[#lines + 1] = line
  end
  return lines
end

--- The lines with their place, if this output keeps an order.
---@param place? string
---@param lines string[]
---@return string[]
function Output:placed(place, lines)
  return self.format and self.format.is_table and places.put(place, lines) or lines
end

---@param lines string[]
function Output:write(lines)
  self.draft:append(lines)
end

--- How many bytes have been written.
---@return integer
function Output:size()
  return self.draft.size
end

--- Gives a new file the mode of the one that it is to replace.
---@param new su.Journal
---@param path string
local function copy_mode(new, path)
  local old = io.open(path, "rb")
  if old then
    native.copy_mode(new.file, old)
    old:close()
  end
end

--- Replaces a file in one step, also from another file system.
---@param path string
---@param new_path string
local function move(path, new_path)
  if os.rename(path, new_path) then
    return
  end
  local file = options.open(path, "rb", "cannot read")
  Journal.replace(new_path, new_path .. ".job-part", function(part)
    native.copy_mode(part.file, file)
    for chunk in file:lines(COPY_BYTES) do
      part:append { chunk }
    end
  end)
  file:close()
  os.remove(path)
end

---@private
---@param before_replacing fun()
function Output:move_draft(before_replacing)
  local draft, target = self.draft, self.target
  copy_mode(draft, target)
  before_replacing()
  move(draft.path, target)
  draft:close()
  self.old:close()
  self.draft, self.old = Journal.open(target, self.path), nil
end

---@param columns? su.Columns
---@param before_replacing? fun(fingerprint?: string) Called when all is ready. One that grows has no fingerprint yet.
function Output:publish(columns, before_replacing)
  before_replacing = before_replacing or function() end
  if self.format then
    local target = self.target
    Journal.replace(target, target .. ".job-part", function(part)
      copy_mode(part, target)
      require("su.formats.output.render")(self.draft, self.format, columns or {}, part)
      before_replacing(Output.fingerprint(part.path))
    end, self.path)
  elseif self.path and not self.is_published then
    self:move_draft(before_replacing)
  end
  self.is_published = true
end

--- Gives the old file another name, just before it is replaced.
---@param path string
function Output:move_old(path)
  move(self.target, path)
end

--- Discards the draft, unless it has become the output.
---@param keeps_draft? boolean
function Output:close(keeps_draft)
  if self.draft and self.path and not (keeps_draft or self.grows and self.is_published) then
    os.remove(self.draft.path)
  end
  for _, journal in pairs { self.draft, self.old } do
    journal:close()
  end
end

return Output
