-- Tells from its first bytes what a file is, and opens it as numbered entries.
local array = require "su.formats.input.array"
local gzip = require "su.util.gzip"
local problems = require "su.formats.input.problems"
local text = require "su.formats.input.text"

---@class su.input.Source
---@field name string for messages
---@field row_bytes integer
---@field path? string of a file that can be opened again
---@field sheet? string|integer
---@field exact? boolean keep the line ends inside cells

local HEAD_BYTES = 4096

local GZIP, ZIP, SQLITE, OFFICE = "\31\139\8", "PK\3\4", "SQLite format 3\0", "\xD0\xCF\x11\xE0"

local UNREADABLE = {
  [OFFICE] = "an .xls file, or a workbook with a password; save it as .xlsx without one, or as CSV",
  ["%PDF-"] = "a PDF; save the table as text or CSV",
  ["{\\rtf"] = "rich text; save it as plain text",
  ["\x89PNG"] = "an image, not text",
  ["PAR1\21"] = "a Parquet file; save it as CSV or JSON Lines",
  ["\x28\xB5\x2F\xFD"] = "compressed with zstd; unpack it first",
  ["\xFD7zXZ"] = "compressed with xz; unpack it first",
}

local SIGNATURES = { GZIP, ZIP, SQLITE }
for signature in pairs(UNREADABLE) do
  SIGNATURES[#SIGNATURES + 1] = signature
end

---@return string|false|nil signature false if `head` has none, and nil if it is too short to tell
local function signature_of(head)
  local verdict = false ---@type false?
  for _, signature in ipairs(SIGNATURES) do
    if head:sub(1, #signature) == signature then return signature end
    if signature:sub(1, #head) == head then verdict = nil end
  end
  return verdict
end

---Reads until `judge` gives a verdict, and no further, since a pipe may be slow. Returns it, and a `read` of all.
local function peek(read, judge)
  local head, ended, verdict = "", false, nil
  while verdict == nil and not ended and #head < HEAD_BYTES do
    local chunk = read()
    head, ended = head .. (chunk or ""), not chunk
    verdict = judge(head:sub(1, HEAD_BYTES))
  end
  local first = head ---@type string?
  return verdict, function()
    local chunk = first or not ended and read() or nil
    first, ended = nil, ended or not chunk
    return chunk
  end
end

local function unpacked(read, source)
  local next_piece = gzip.stream(read)
  return function()
    local piece, problem = next_piece()
    if problem then problems.refuse(source.name, "%s", problem) end
    return piece
  end
end

local function open_text(read, source)
  local is_array
  is_array, read = peek(text.without_bom(read), array.is_start)
  if is_array then return array.items(read, source) end
  local lines = text.lines(read, source)
  local opening = lines.get(1) or ""
  if opening:find("\0", 1, true) then
    problems.refuse(source.name, "this is binary, or UTF-16 without a byte-order mark; save it as UTF-8 text")
  elseif opening:find("^%s*<[?!]%a") or opening:lower():find("^%s*<html") then
    problems.refuse(source.name, "this is HTML or XML; save the table as .xlsx or CSV")
  elseif opening:find("^%s*{%s*$") then
    problems.refuse(source.name, "this is one JSON object, not an array or JSON Lines; take its rows out, "
      .. "as with jq .items")
  end
  return lines
end

---@generic T
---@param read fun(): string?
---@param source su.input.Source
---@param plan fun(lines: su.input.Lines): T? returns nil for an empty table, and may refuse it
---@return T?
return function(read, source, plan)
  local signature
  signature, read = peek(read, signature_of)
  if signature == GZIP then
    source.path = nil
    signature, read = peek(unpacked(read, source), signature_of)
  end
  if signature == ZIP then
    return require("su.formats.input.workbook").open(read, source, plan)
  elseif signature == SQLITE then
    return plan(require("su.formats.input.database").rows(source))
  elseif signature then
    problems.refuse(source.name, "this is %s", UNREADABLE[signature] or "packed twice; unpack it first")
  elseif source.sheet then
    problems.refuse(source.name, "this is not a workbook, so it has no sheet to choose")
  end
  return plan(open_text(read, source))
end
