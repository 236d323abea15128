--- Pages that come from no request: from a string, a file or a record.
local answers = require "su.request.answer"
local dates = require "su.util.feed_dates"
local gzip = require "su.util.gzip"
local options = require "su.util.options"

local saved = {}

local MOST_MEGABYTES = 64

--- No header of such a page is an API's.
local NO_PROVIDER = { name = "saved", headers = {}, rules = {} }

local CONTENT_TYPES = { html = "text/html", htm = "text/html", json = "application/json", xml = "application/xml" }

---@class su.SavedPage
---@field body? string
---@field status? integer
---@field content_type? string
---@field final_url? string
---@field headers? table<string, string>
---@field route? string
---@field credits? number
---@field attempts? integer

---@param facts su.SavedPage
---@return su.Result
function saved.result(facts)
  local head = {}
  for name, value in pairs(facts.headers or {}) do
    head[#head + 1] = ("%s: %s\r\n"):format(name, value)
  end
  local answer = {
    body = facts.body,
    status = facts.status or 200,
    head = table.concat(head),
    content_type = facts.content_type,
    final_url = facts.final_url,
    route = facts.route,
    credits = facts.credits or 0,
  }
  return { answer = answer, source = NO_PROVIDER, attempts = facts.attempts or 1 }
end

--- The page in a record of `fetch`, which has its text as UTF-8, whatever the page says of itself.
---@param record table With the bytes of its `body`.
---@return su.Result
function saved.result_of_record(record)
  local result = saved.result(options.merge(record, { headers = false }))
  local answer, content_type = result.answer, (record.content_type or "text/html"):lower()
  answer.fetched = type(record.fetched_at) == "string" and dates.span(record.fetched_at) or nil
  answer.cost, answer.request_id, answer.cached = record.cost, record.request_id, record.cached
  if not (record.body_encoding or record.file or content_type:find("utf-8", 1, true))
    and record.body:find("[\128-\255]") then
    answer.content_type = content_type:match("^[^;]*") .. "; charset=utf-8"
  end
  return result
end

--- The file may be gzipped.
---@param path string
---@return su.SavedPage
function saved.read(path)
  local file = options.open(path, "rb", "cannot read")
  local bytes, problem = file:read("*a")
  file:close()
  if bytes then
    bytes, problem = gzip.unpack(bytes, MOST_MEGABYTES)
  end
  if not bytes then
    options.misuse(("cannot read %s: %s"):format(path, problem))
  end
  return { body = bytes, content_type = CONTENT_TYPES[path:lower():gsub("%.gz$", ""):match("%.(%l+)$")] }
end

--- The answer as a page, even if it is a failure.
---@param result su.Result
---@param url string
---@return su.Page
function saved.page(result, url)
  local answer = options.merge({ params = {}, body = "" }, result.answer)
  local no_template = {} ---@type any
  return answers.page(options.merge(result, { answer = answer }), url, no_template)
end

return saved
