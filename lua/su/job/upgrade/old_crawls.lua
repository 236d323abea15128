--- What jobs of formats 1 and 3 noted of their crawls, in SQLite and in Redis alike, and what that is today.
local Links = require "su.crawl.links"
local errors = require "su.errors"
local identity = require "su.request.identity"
local json = require "su.json"
local kept = require "su.store.kept"
local options = require "su.util.options"

local old_crawls = {}

--- Format 1 did not note whether a failure was billed. These kinds are or may be billed.
local BILLED_KINDS = {
  not_found = true, target_down = true, target_status = true, no_content = true, step_failed = true,
}

--- Format 1 noted only a crawl's parameters, and not which of them were the command line's. They serve as its base.
---@param job { note: fun(self: any, name: string): string? }
---@param number integer
---@return table
function old_crawls.note(job, number)
  local params = job:note("params " .. number) or "{}"
  local note = json.decode(job:note("crawl " .. number) or "false")
  return note or { params = params, base = { params = json.decode(params) } }
end

--- The note of su.job.parameters.
---@param notes table[]
---@return string
function old_crawls.parameters(notes)
  local sets, seen = json.array(), {}
  for _, note in ipairs(notes) do
    local is_as_begun = note.params == note.first_params and not note.has_old_keys
    local set = { name = note.name, params = note.params, base = note.base, command = note.command }
    set.wish = is_as_begun and identity.of_wish({}, note.base) or nil
    sets[#sets + 1], seen[json.encode(set)] = not seen[json.encode(set)] and set or nil, true
  end
  return json.encode(sets)
end

--- Which fields `fetch` selected was not noted.
---@param writer? string
---@return string?
function old_crawls.recipe(writer)
  return (writer == "fetch" or writer == "a script") and json.encode { writer } or nil
end

--- Format 1 wrote bytes that are not UTF-8 as base64.
---@param spec string
---@return su.Link
function old_crawls.link(spec)
  local link = Links.decode(spec) ---@type table
  link.url, link.body = json.bytes(link, "url"), json.bytes(link, "body")
  link.url_encoding, link.body_encoding, link.never_buy = nil, nil, nil
  return link
end

--- Format 1 kept no answer for a failure, and one that is not there would be bought again.
---@param key string
---@param brief string What the job noted of the failure.
---@param records string
---@return su.KeptAnswer
function old_crawls.failure(key, brief, records)
  local noted, valid, record = json.decode(brief), pcall(json.decode, records)
  record = valid and type(record) == "table" and type(record.error) == "table" and record.error.kind == noted.kind
    and record or {}
  local is_billed = noted.billed == true or noted.billed == nil and BILLED_KINDS[noted.kind] == true
  local err = errors.copy(options.merge({ billed = is_billed }, record.error, noted))
  local answer = { kind = err.kind, body = err.body, sent = true }
  local result = { answer = answer, source = kept.NO_PROVIDER, attempts = record.attempts or 1, err = err }
  return { key = key, failure = is_billed and "billed" or "lasting", result = result }
end

return old_crawls
