--- One of the two files: reads it and its job into the ledger, and knows its columns.
local Columns = require "su.compare.columns"
local bookkeeping = require "su.compare.bookkeeping"
local cell = require "su.formats.input.cell"
local cells = require "su.compare.cells"
local core = require "su.core"
local identity = require "su.request.identity"
local json = require "su.json"
local names = require "su.formats.input.names"
local native = require "su.native.os"
local options = require "su.util.options"
local page_record = require "su.formats.page_record"
local place = require "su.job.place"
local rows = require "su.formats.rows"

---@class su.diff.Side
---@field path string
---@field is_new boolean
---@field columns su.compare.Columns
---@field good_rows integer
---@field empty_keys integer Among those.
---@field job_status? su.JobStatus If its job is beside it.
---@field key_columns (string|false)[] How this file spells each key, if it has it.
---@field url_column? string
---@field name_column? string
---@field private folder? string If it is a folder's index.
---@field private reads_bodies? boolean
---@field private spellings table<string, string> The names under which columns are compared, if not their own.
---@field private left_out table<string, true> The columns that are not compared.
---@field private ledger su.diff.Ledger
---@field private first integer The ids of its rows.
---@field private last integer
local Side = {}
Side.__index = Side

---@param path string
---@return string?
local function folder_of(path)
  if ("/" .. path):find("/index%.jsonl$") and not native.stat(path .. ".job") then
    return (path:gsub("index%.jsonl$", "."))
  end
  return native.stat(path) == "folder" and path or nil
end

--- The file that has an output's rows.
---@param path string
---@return string
function Side.file_of(path)
  return native.stat(path) == "folder" and path:gsub("/$", "") .. "/index.jsonl" or path
end

---@param path string
---@param sheet? string
---@return fun(): table?
---@return string[] columns
function Side.open_rows(path, sheet)
  return rows.open(Side.file_of(path), { sheet = sheet, typed = true, header = true })
end

--- A script writes no record for a page that fails, so only its job knows of it. Another user's job is private.
---@private
function Side:read_job()
  local output = self.folder or self.path
  local path = place.beside(output)
  if not (place.has_job(path) and native.may(path, "read")) then
    return
  end
  require("su.job.reader").with(output, path, function(reader)
    reader:enter_current_round()
    self.job_status = reader.store:status()
    reader.store:failures(function(failure)
      if failure.url then
        self.ledger:add_job_failure(self.is_new, identity.of_url(failure.url), failure)
      end
    end)
  end)
end

---@private
---@param row table
---@return table? error
function Side:failure_of(row)
  local err = bookkeeping.error_of(row)
  local failed = bookkeeping.is_failure(row)
  if (failed or err) and self.job_status and type(row.url) == "string" then
    failed = self.ledger:claim_job_failure(self.is_new, identity.of_url(row.url)) or failed
  end
  return failed and (err or {}) or nil
end

---@private
---@param given table
---@param keys table<string, true> By their folded names.
function Side:add(given, keys)
  local row = cells.flatten(given)
  for name, value in pairs(row) do
    self.columns:add(name)
    if value == "" or value == json.null then
      row[name] = nil
    end
  end
  local err = self:failure_of(row)
  local page_type
  if bookkeeping.is_of_fetch(row) then
    page_type = self.folder and tostring(row.content_type or "")
    bookkeeping.remove(row, keys)
  end
  self.good_rows = self.good_rows + (err and 0 or 1)
  self.ledger:add(row, err, page_type)
end

---@param ledger su.diff.Ledger
---@param path string
---@param is_new boolean
---@param wish su.diff.Wish
---@return su.diff.Side
function Side.read(ledger, path, is_new, wish)
  local self = setmetatable({
    ledger = ledger, path = path, is_new = is_new, columns = Columns.new(), good_rows = 0, empty_keys = 0,
    first = ledger.count + 1, folder = folder_of(path),
  }, Side)
  local next_row, header = Side.open_rows(path, wish.sheet)
  for _, name in ipairs(header) do
    self.columns:add(name)
  end
  self:read_job()
  local keys = {}
  for _, typed in ipairs(wish.keys) do
    keys[names.fold(typed)] = true
  end
  for row in next_row do
    self:add(row, keys)
  end
  ledger:unclaimed_job_failures(is_new, function(err)
    self.columns:add("url")
    ledger:add({ url = err.url }, { kind = err.kind, message = err.message })
  end)
  self.last = ledger.count
  self:find_columns(wish)
  return self
end

--- JSON has no header, so the names are looked up only when all rows have been read.
---@private
---@param wish su.diff.Wish
function Side:find_columns(wish)
  self.url_column, self.name_column = self.columns:find("url"), self.columns:find("name")
  self.key_columns, self.left_out = {}, { fetched_at = true }
  for index, typed in ipairs(wish.keys) do
    local name = self.columns:find(typed)
    self.key_columns[index] = name or false
    if name then
      names.column(self.path, self.columns.list, typed) -- raises if two fit
      self.left_out[name] = true
    end
  end
  for _, typed in ipairs(wish.ignored) do
    for _, name in ipairs(self.columns:find_with_fields(typed)) do
      self.left_out[name] = true
    end
  end
end

--- Brings its columns into line with the other file's. NEW's spelling wins. A folder's index has a `file` where other
--- formats have the `body`; two folders need only compare the files' names, which hold a digest.
---@param other su.diff.Side
function Side:meet(other)
  self.spellings = self.is_new and {} or self.columns:spellings_in(other.columns)
  if self.folder and other.columns.has.body and not other.columns.has.file then
    self.left_out.file = true
    self.reads_bodies = not other.left_out.body
  end
end

--- Puts in the body as a line of JSON would have it.
---@private
---@param data table
---@param entry su.diff.Entry
function Side:add_body(data, entry)
  local file = options.open(self.folder .. "/" .. entry.row.file:match("[^/]*$"), "rb", "cannot read")
  local record = { body = file:read("*a"), content_type = entry.page_type }
  file:close()
  local page = json.decode(page_record.line(entry.page_type and page_record.mark(record) or record))
  data.body, data.body_encoding = page.body ~= "" and page.body or nil, page.body_encoding
end

--- What is compared of a row.
---@param entry su.diff.Entry
---@return table<string, any>
function Side:data_of(entry)
  local row, data = entry.row, {}
  for name, value in pairs(row) do
    if not self.left_out[name] then
      data[self.spellings[name] or name] = value
    end
  end
  if self.reads_bodies and type(row.file) == "string" then
    self:add_body(data, entry)
  end
  return data
end

--- The text of each part of a row's key, unless all are empty.
---@param row table
---@return string[]?
function Side:key_of(row)
  local parts, is_empty = {}, true
  for index, name in ipairs(self.key_columns) do
    parts[index] = row[name] == nil and "" or cells.without_guard(cell.trim(cells.text(row[name])))
    is_empty = is_empty and parts[index] == ""
  end
  return not is_empty and parts or nil
end

--- A file with no column `url` may have its URLs as its key, under a name such as `link`.
---@param row table
---@return string?
function Side:url_of(row)
  local url = row.url or row[self.url_column] or row[self.key_columns[1]]
  return type(url) == "string" and (row.url or cell.is_url(url)) and url or nil
end

---@private
---@param row table
---@param key? string
---@return string
function Side:digest_of(row, key)
  local texts = {}
  for name, value in pairs(row) do
    texts[name] = not self.left_out[name] and cells.text(value) or nil
  end
  return core.digest((key or "") .. json.line(texts))
end

--- Tells the ledger what each row can be paired by.
function Side:label_rows()
  for id = self.first, self.last do
    local entry = self.ledger:get(id)
    local parts, url = self:key_of(entry.row), self:url_of(entry.row)
    local key = parts and json.encode(parts)
    if not key and not entry.error then
      self.empty_keys = self.empty_keys + 1
    end
    self.ledger:label(entry, self.is_new, key, url and identity.of_link(url), self:digest_of(entry.row, key))
  end
end

return Side
